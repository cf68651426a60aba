"""Keeps the values of Secrets out of what a run reports."""

from collections.abc import Collection
from typing import Any

MASK = "***"
_SHORTEST = 4  # Masking anything shorter would garble all text, and so give the value away.


def redact(value: Any, secrets: Collection[str]) -> Any:
    """A copy of a JSON value in whose text no secret is left."""
    longest_first = sorted((secret for secret in secrets if len(secret) >= _SHORTEST), key=len, reverse=True)

    def clean(part: Any) -> Any:
        if isinstance(part, str):
            for secret in longest_first:
                part = part.replace(secret, MASK)
            return part
        if isinstance(part, dict):
            return {clean(key): clean(item) for key, item in part.items()}
        return [clean(item) for item in part] if isinstance(part, list) else part

    return clean(value) if longest_first else value
