"""Keeps the values of Secrets, and of fields that are named like credentials, out of what a run reports."""

import json
import re
from functools import lru_cache
from typing import Any
from urllib.parse import quote, quote_plus

from headrace.language.errors import brief

MASK = "***"
_SHORTEST = 4  # Masking anything shorter would garble all text, and so give the value away.
_SHORTEST_FOUND = 8  # A shorter value of a field is hidden in that field only, as it may be an ordinary word.
MAX_FOUND = 100  # Each value costs a search of all text.

# Matched against the end of a name, in lower case and with nothing but its letters.
_CREDENTIAL = re.compile(
    r"((password|passphrase|secret|credential|cookie)s?|passwd|pwd|token|jwt|bearer|authorization"
    r"|(api|access|auth|private|secret|signing|encryption|subscription)key)"
    r"(value|string|hash|confirm|confirmation)?$"
)
_PAGING_TOKEN = re.compile(
    r"(next|prev|previous|page|paging|pagination|continuation|scroll|sync|delta)token$"
)
# A field inside text, such as a reply that an error quotes. Its end may have been cut off.
_FIELDS_IN_TEXT = [
    re.compile(pattern)
    for pattern in (
        r"""(["'])(?P<name>[\w .-]{3,64})\1\s?:\s?(["'])(?P<value>(?:(?!\3)[^\\]|\\.)++)""",  # JSON
        r"""(?<![\w.-])(?P<name>[\w.-]{3,64}+)=(?P<value>[^\s&;,"'=`?][^\s&;,"'`?]*+)""",  # a form or a query
        r"""(?<![\w.-])(?P<name>[\w.-]{3,64}+)=(["'])(?P<value>[^"']++)""",  # an attribute of XML
        r"<(?P<name>[\w:.-]{3,64}+)(?:\s[^<>]*+)?>(?P<value>[^<]++)(?=</|$)",  # an element of XML
        r"\b(?P<name>Bearer) (?P<value>[\w.~+/=-]{16,}+)",
    )
]
_PASSWORD_IN_URL = re.compile(r"(://[^\s/:@]{0,256}+:)[^\s/@]{1,256}+@")
_ENDS_IN_PASS = re.compile(r"(_pass|_PASS|[a-z]Pass)$")
_MAY_HOLD_FIELDS = re.compile(r"""["'=>]|Bearer""")


@lru_cache(maxsize=4096)
def _is_credential(name: str) -> bool:
    letters = re.sub("[^a-z]", "", name[-64:].lower())
    is_named_so = _CREDENTIAL.search(letters) or _ENDS_IN_PASS.search(name[-64:])
    return bool(is_named_so) and not _PAGING_TOKEN.search(letters)


def _meaning(name: Any, fields: dict[Any, Any]) -> str:
    """In a pair such as `{"name": "Authorization", "value": "…"}`, the value goes by the other field."""
    if name not in ("value", "Value"):
        return str(name)
    return next(
        (fields[key] for key in ("name", "Name", "key", "Key") if isinstance(fields.get(key), str)), ""
    )


def credentials_in(value: Any) -> set[str]:
    """The texts in fields that are named like credentials, to be hidden wherever else they appear."""
    found: set[str] = set()
    pending = [value]
    while pending and len(found) < MAX_FOUND:
        part = pending.pop()
        if isinstance(part, list):
            pending += part
        elif isinstance(part, dict):
            for name, item in part.items():
                if not isinstance(item, str):
                    pending.append(item)
                elif len(item) >= _SHORTEST_FOUND and _is_credential(_meaning(name, part)):
                    found |= {item, item.removeprefix("Bearer ").removeprefix("Basic ")}
    return found


@lru_cache(maxsize=64)
def _encodings(secrets: frozenset[str]) -> list[str]:
    """Each secret as it is, and as a URL, JSON or an error would write it. The longest come first."""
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
            if (excerpt := brief(secret)).endswith("…"):
                spellings.add(excerpt[1:])
    return sorted(spellings, key=len, reverse=True)


def redact(value: Any, secrets: frozenset[str]) -> Any:
    """A copy of a JSON value in which no secret and no credential is left."""
    found = None if isinstance(value, str) else credentials_in(value)
    return _clean(value, _encodings(secrets | found if found else secrets))


def _clean(value: Any, spellings: list[str]) -> Any:
    if isinstance(value, str):
        for secret in spellings:
            value = value.replace(secret, MASK)
        return _mask_fields_in_text(value)
    if isinstance(value, dict):
        return {
            _clean(name, spellings): MASK if _hides(_meaning(name, value), item) else _clean(item, spellings)
            for name, item in value.items()
        }
    return [_clean(item, spellings) for item in value] if isinstance(value, list) else value


def _hides(name: str, item: Any) -> bool:
    """A missing or empty credential stays visible, as that is often the very fault."""
    return bool(item) and item is not True and _is_credential(name)


def _mask_fields_in_text(text: str) -> str:
    for pattern in _FIELDS_IN_TEXT if _MAY_HOLD_FIELDS.search(text) else ():
        text = pattern.sub(_mask_field, text)
    return _PASSWORD_IN_URL.sub(rf"\1{MASK}@", text) if "@" in text else text


def _mask_field(field: re.Match[str]) -> str:
    if not _is_credential(field["name"]):
        return field[0]
    return field.string[field.start() : field.start("value")] + MASK
