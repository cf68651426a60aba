"""Whose certificates a connection trusts."""

import ssl
from functools import lru_cache

from headrace.steps.core.connection import Connection
from headrace.steps.core.errors import StepError


def trust_of(connection: Connection | None) -> ssl.SSLContext | None:
    """The system's authorities and the Secret's `ca.crt`; None if it has none."""
    if connection is None or not (authority := connection.values.get("ca.crt")):
        return None
    try:
        return _trusting(authority)
    except (ssl.SSLError, TypeError):
        raise StepError.plain(
            f"`ca.crt` of the Secret {connection.name!r} is not a PEM certificate"
        ) from None


@lru_cache(maxsize=16)
def _trusting(authority: str) -> ssl.SSLContext:
    context = ssl.create_default_context()
    context.load_verify_locations(cadata=authority)
    return context
