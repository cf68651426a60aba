"""Keeps the values of Secrets out of what a run reports."""

import json
from functools import lru_cache
from typing import Any
from urllib.parse import quote, quote_plus

MASK = "***"
_SHORTEST = 4  # Masking anything shorter would garble all text, and so give the value away.


@lru_cache(maxsize=64)
def _encodings(secrets: frozenset[str]) -> list[str]:
    """Each secret as it is, and as a URL, JSON or Python would escape it. The longest come first."""
    spellings: set[str] = set()
    for secret in secrets:
        if len(secret) >= _SHORTEST:
            raw = secret.encode(errors="surrogateescape")
            quoted = [repr(secret), json.dumps(secret), json.dumps(secret, ensure_ascii=False)]
            spellings |= {
                secret,
                quote(raw),
                quote(raw, safe=""),
                quote_plus(raw),
                secret.replace("/", r"\/"),
            }
            spellings |= {text[1:-1] for text in quoted}
    return sorted(spellings, key=len, reverse=True)


def redact(value: Any, secrets: frozenset[str]) -> Any:
    """A copy of a JSON value in whose text no secret is left."""
    longest_first = _encodings(secrets)

    def clean(part: Any) -> Any:
        if isinstance(part, str):
            for secret in longest_first:
                part = part.replace(secret, MASK)
            return part
        if isinstance(part, dict):
            return {clean(key): clean(item) for key, item in part.items()}
        return [clean(item) for item in part] if isinstance(part, list) else part

    return clean(value) if longest_first else value
