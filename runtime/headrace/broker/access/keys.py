"""Every key and token is a function of the root seed, so none is stored and all processes agree on them."""

import hmac
import secrets

from nacl.secret import SecretBox

from headrace.broker.access.nkeys import KeyKind, KeyPair

_SEED_LENGTH = 64


def new_seed() -> str:
    return secrets.token_hex(_SEED_LENGTH // 2)


class Keys:
    def __init__(self, seed: str) -> None:
        self._seed = seed.strip().encode()
        if len(self._seed) < _SEED_LENGTH:
            raise ValueError(
                f"the root seed must have {_SEED_LENGTH} characters or more; "
                "restore the Secret headrace-seed from a backup"
            )

    def derive(self, *labels: str) -> bytes:
        return hmac.digest(self._seed, "\0".join(labels).encode(), "sha256")

    def pair(self, kind: KeyKind, *labels: str) -> KeyPair:
        return KeyPair(kind, self.derive("nkey", kind.name, *labels))

    def seal(self, secret: bytes) -> bytes:
        """Encrypts a value for storing. Equal values seal alike, so an unchanged one is never rewritten."""
        nonce = self.derive("nonce", secret.hex())[: SecretBox.NONCE_SIZE]
        return bytes(SecretBox(self.derive("seal")).encrypt(secret, nonce))

    def unseal(self, sealed: bytes) -> bytes:
        return SecretBox(self.derive("seal")).decrypt(sealed)
