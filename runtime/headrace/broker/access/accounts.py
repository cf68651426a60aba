"""NATS accounts and their users, as signed JWTs. Nothing here does I/O."""

import hashlib
from base64 import b32encode
from typing import Any

import msgspec

from headrace.broker.access.keys import Keys
from headrace.broker.access.nkeys import KeyKind, KeyPair, base64url

SYSTEM = "system"  # the server's own account: takes account updates and reports on the disk
CONTROL = "control"  # holds the directory of tenants

_ISSUED_AT = 1_700_000_000  # fixed, so that a JWT is the same on every pass and no Secret is rewritten
_HEADER = base64url(msgspec.json.encode({"typ": "JWT", "alg": "ed25519-nkey"}))
_USER_LIMITS = dict.fromkeys(("subs", "data", "payload"), -1)  # a limit left out is zero
_ACCOUNT_LIMITS = _USER_LIMITS | {"conn": -1}
_JETSTREAM_LIMITS = dict.fromkeys(("disk_storage", "mem_storage", "streams", "consumer"), -1)


def server_config(keys: Keys) -> str:
    """What nats-server must include to trust these keys. It also needs a `resolver` of type `full`."""
    operator = keys.pair(KeyKind.OPERATOR)
    system = account_id(keys, SYSTEM)
    claims = {"type": "operator", "system_account": system}
    return (
        f"operator: {_jwt(operator, operator, 'headrace', claims)}\n"
        f"system_account: {system}\n"
        "resolver_preload: {\n"
        f"  {system}: {account_jwt(keys, SYSTEM)}\n"
        f"  {account_id(keys, CONTROL)}: {account_jwt(keys, CONTROL)}\n"
        "}\n"
    )


def account_id(keys: Keys, account: str) -> str:
    return keys.pair(KeyKind.ACCOUNT, account).public


def account_jwt(keys: Keys, account: str, holder: str | None = None) -> str:
    """An account that admits the workers of the namespace whose UID is `holder`, and no other's."""
    claims = {
        "type": "account",
        "limits": _ACCOUNT_LIMITS if account == SYSTEM else _ACCOUNT_LIMITS | _JETSTREAM_LIMITS,
        "signing_keys": [_worker_signer(keys, account, holder).public] if holder else [],
    }
    return _jwt(keys.pair(KeyKind.OPERATOR), keys.pair(KeyKind.ACCOUNT, account), account, claims)


def service_user(keys: Keys, account: str) -> tuple[str, str]:
    """The JWT and seed with which operator and gateway enter an account."""
    user = keys.pair(KeyKind.USER, "service", account)
    claims = {"type": "user"} | _USER_LIMITS
    return _jwt(keys.pair(KeyKind.ACCOUNT, account), user, "service", claims), user.seed


def worker_user(keys: Keys, account: str, holder: str) -> tuple[str, str]:
    """The JWT and seed of a namespace's workers. They lapse when the account gets another holder."""
    user = keys.pair(KeyKind.USER, "worker", account, holder)
    claims = {"type": "user", "issuer_account": account_id(keys, account)} | _USER_LIMITS
    return _jwt(_worker_signer(keys, account, holder), user, "worker", claims), user.seed


def _worker_signer(keys: Keys, account: str, holder: str) -> KeyPair:
    return keys.pair(KeyKind.ACCOUNT, account, "signer", holder)


def _jwt(issuer: KeyPair, subject: KeyPair, name: str, nats: dict[str, Any]) -> str:
    claims = {
        "iat": _ISSUED_AT,
        "iss": issuer.public,
        "sub": subject.public,
        "name": name,
        "nats": nats | {"version": 2},
    }
    # The server ignores an update whose id it already has, so the id follows the content.
    claims["jti"] = b32encode(hashlib.sha256(msgspec.json.encode(claims)).digest()).decode().rstrip("=")
    signed = f"{_HEADER}.{base64url(msgspec.json.encode(claims))}"
    return f"{signed}.{issuer.sign(signed)}"
