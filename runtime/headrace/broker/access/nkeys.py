"""Ed25519 keys in the text form that NATS gives them."""

import binascii
from base64 import b32decode, b32encode, urlsafe_b64encode
from contextlib import suppress
from enum import IntEnum
from typing import Self

from nacl.signing import SigningKey

_SEED_MARK = 18 << 3  # reads as "S"


class KeyKind(IntEnum):
    """The first byte of a public key, which base32 shows as O, A or U."""

    OPERATOR = 14 << 3
    ACCOUNT = 0
    USER = 20 << 3


class KeyPair:
    def __init__(self, kind: KeyKind, secret: bytes) -> None:
        self._kind = kind
        self._key = SigningKey(secret)

    @classmethod
    def from_seed(cls, seed: str) -> Self:
        """A user's key, from the text that `seed` gives."""
        with suppress(ValueError):
            key = cls(KeyKind.USER, b32decode(seed + "=" * (-len(seed) % 8))[2:-2])
            if key.seed == seed:
                return key
        raise ValueError("the NATS login's seed is not a user's: that has 58 characters, and begins with SU")

    @property
    def public(self) -> str:
        return _with_checksum(bytes([self._kind]) + bytes(self._key.verify_key))

    @property
    def seed(self) -> str:
        prefix = bytes([_SEED_MARK | self._kind >> 5, (self._kind & 31) << 3])
        return _with_checksum(prefix + bytes(self._key))

    def sign(self, text: str) -> str:
        """The signature as a JWT carries it, and as a server wants its nonce answered."""
        return base64url(self._key.sign(text.encode()).signature)


def base64url(data: bytes) -> str:
    return urlsafe_b64encode(data).decode().rstrip("=")


def _with_checksum(raw: bytes) -> str:
    return b32encode(raw + binascii.crc_hqx(raw, 0).to_bytes(2, "little")).decode().rstrip("=")
