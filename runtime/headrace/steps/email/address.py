"""Reads mail addresses strictly. Python's parsers mend a malformed one, which may give somebody else's."""

import re
from email.headerregistry import Address
from typing import Any

import idna

from headrace.steps.core.errors import BadMessage

MAX_RECIPIENTS = 100
_MAX_ADDRESS_BYTES = 254
_MAX_ENTRY_LENGTH = 900  # A header's line has at most 998 characters.
_ADDRESS = r"(?P<local>[^\s@<>()\[\],;:\\\"]+)@(?P<domain>[^\s@<>(),;\\\"]+)"
_NAME = r'"(?P<quoted>(?:[^"\\]|\\.)*)"\s*|(?P<name>[^<>@]*|[^\s<>,;]+\s*)'
_FORMS = (
    re.compile(rf"(?:{_NAME})<\s*{_ADDRESS}\s*>"),
    re.compile(rf"{_ADDRESS}(?:\s+\((?P<name>[^()]*)\))?"),
)
_DOMAIN = re.compile(r"[\w-]{1,63}(\.[\w-]{1,63})*|\[(IPv6:)?[0-9a-f:.]+\]", re.ASCII | re.IGNORECASE)


def parse(entry: Any) -> Address | None:
    """Reads `a@b`, `Name <a@b>` or `a@b (Name)`. The domain becomes ASCII, so that every server takes it."""
    # The mail library would decode `=?…?=`, which can spell any character.
    if (
        not isinstance(entry, str)
        or not entry.isprintable()
        or "=?" in entry
        or len(entry) > _MAX_ENTRY_LENGTH
    ):
        return None
    found = next(filter(None, (form.fullmatch(entry.strip()) for form in _FORMS)), None)
    if not found:
        return None
    parts = found.groupdict("")
    local, domain = parts["local"], parts["domain"]
    try:
        domain = domain if domain.isascii() else idna.encode(domain, uts46=True).decode()
    except UnicodeError:
        return None
    if not _DOMAIN.fullmatch(domain) or len(f"{local}@{domain}".encode()) > _MAX_ADDRESS_BYTES:
        return None
    name = parts["name"] or re.sub(r"\\(.)", r"\1", parts.get("quoted", ""))
    return Address(name.strip(), local, domain)


def recipients(rendered: list[Any]) -> list[Address]:
    """Each entry is one address or a list of them, so a comma in a value cannot add a recipient."""
    entries = [one for entry in rendered for one in (entry if isinstance(entry, list) else [entry])]
    if not 0 < len(entries) <= MAX_RECIPIENTS:
        raise BadMessage(f"a mail needs 1 to {MAX_RECIPIENTS} recipients, not {len(entries)}")
    addresses = []
    for entry in entries:
        if (address := parse(entry)) is None:
            raise BadMessage(f"{entry!r} is not one mail address")
        addresses.append(address)
    return addresses
