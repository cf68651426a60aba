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


def client_context(authority: str | None = None) -> ssl.SSLContext:
    """Trusts `authority` alone, or else the system's authorities.

    Python 3.13 would refuse an authority with no keyUsage, such as MySQL's own, which other clients accept.
    """
    context = ssl.create_default_context(cadata=authority)
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


@lru_cache(maxsize=16)
def _trusting(authority: str) -> ssl.SSLContext:
    context = client_context()
    context.load_verify_locations(cadata=authority)
    return context
