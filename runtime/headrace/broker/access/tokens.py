"""Bearer tokens. A token's key is its name in the Secret: a role, or `webhook.<flow>`."""

import hmac
from enum import StrEnum
from functools import lru_cache

from headrace.broker.access.keys import Keys
from headrace.broker.access.nkeys import base64url
from headrace.broker.access.tenant import Tenant

ACCESS_SECRET = "headrace-access"
VIEW_SECRET = "headrace-view"
WEBHOOK_PREFIX = "webhook."


class Role(StrEnum):
    PUBLISH = "publish"  # may only add jobs
    VIEW = "view"  # may only read
    MANAGE = "manage"  # may do everything in its namespace


def webhook_key(flow: str) -> str:
    return WEBHOOK_PREFIX + flow


def issue(keys: Keys, tenant: Tenant, key: str) -> str:
    """The current token of a key."""
    return _token(keys, tenant.uid, key, tenant.rotation(key).generation)


def is_good(keys: Keys, tenant: Tenant, key: str, token: str, now: float) -> bool:
    rotation = tenant.rotation(key)
    good = [rotation.generation]
    if now < rotation.grace_until:
        good.append(rotation.generation - 1)
    return token.isascii() and any(
        hmac.compare_digest(token, _token(keys, tenant.uid, key, generation)) for generation in good
    )


def claimed_role(token: str) -> Role | None:
    """The role that a token says it has, which proves nothing yet."""
    return next((role for role in Role if token.startswith(_prefix(role))), None)


@lru_cache(maxsize=4096)
def _token(keys: Keys, uid: str, key: str, generation: int) -> str:
    return _prefix(key) + base64url(keys.derive("token", uid, key, str(generation)))


def _prefix(key: str) -> str:
    """Lets a person, or a scanner for leaked secrets, tell what a token is."""
    return f"hr_{key.partition('.')[0]}_"
