"""An address and its credentials, from a Secret."""

import re
from base64 import b64encode
from collections.abc import Mapping
from functools import cached_property
from urllib.parse import unquote, urlsplit

from headrace.steps.core.errors import BadMessage, StepError

_DEFAULT_PORTS = {"http": 80, "https": 443, "sftp": 22}
_CREDENTIALS = ("token", "password", "clientSecret", "accessKeyId", "secretAccessKey", "privateKey")
_UNDECODED = re.compile("[\udc80-\udcff]")  # what `surrogateescape` leaves of bytes that are not UTF-8
_FOREIGN_FILE = re.compile(
    r"(?!header\.).*\.(?!crt$|key$|json$)\w+"
)  # such as keystore.p12, which no step reads
_SHORTEST_TOKEN = 8
_WORDS = re.compile(r"[-_.a-z]{1,19}|[-0-9]{1,10}")  # such as `purchase-orders` or `2027-01-31`


class Connection:
    """A step gets the same object until the Secret changes, so it can serve as the key of a pool."""

    def __init__(self, name: str, values: Mapping[str, str]) -> None:
        self.name = name
        for key, value in values.items():
            if _UNDECODED.search(value) and not _FOREIGN_FILE.fullmatch(key):
                raise StepError.plain(f"`{key}` of the Secret {name!r} is not UTF-8 text; save it as UTF-8")
        # A Secret made from a file often ends in a line break that is no part of the value.
        self.values = {key: value.rstrip("\r\n") for key, value in values.items()}
        self.url = self.values.get("url") or self.values.get("uri")

    def __repr__(self) -> str:
        return f"Connection({self.name!r})"

    def require(self, key: str) -> str:
        value = self.url if key == "url" else self.values.get(key)
        if not value:
            raise StepError.plain(f"the Secret {self.name!r} has no key {key!r}; add it")
        return value

    def covers(self, url: str) -> bool:
        """Whether the credentials may go to `url`: it has the scheme, host and port of the Secret's own."""
        try:
            return self.url is not None and _origin(url) == _origin(self.url)
        except ValueError:
            return False

    def address(self, tail: str | None) -> str:
        """The Secret's `url` with a step's `url` or `path` after it. It cannot lead to another host."""
        base = self.require("url")
        if not tail:
            return base
        if "://" in tail.partition("?")[0]:
            if not self.covers(tail):
                raise StepError.plain(
                    f"the address is on another host than the `url` of the Secret {self.name!r}, "
                    "whose credentials go to that host only; write the part that follows that `url`"
                )
            return tail
        if ".." in unquote(tail.partition("?")[0]).split("/"):
            raise BadMessage(f"{tail!r} climbs out of the `url` of the Secret {self.name!r}")
        stem, _, query = base.partition("?")
        joined = stem + tail if tail.startswith("?") else f"{stem.rstrip('/')}/{tail.lstrip('/')}"
        return f"{joined}{'&' if '?' in tail else '?'}{query}" if query else joined

    @cached_property
    def secrets(self) -> set[str]:
        """The values to keep out of all output."""
        values = self.values
        found = {value for key, value in values.items() if key in _CREDENTIALS or key.startswith("header.")}
        if authorization := values.get("header.Authorization"):
            found.add(authorization.partition(" ")[2])  # without `Bearer` or the like
        for user, password in [("username", "password"), ("clientId", "clientSecret")]:
            if password in values:
                found.add(basic_login(values.get(user, ""), values[password]))
        if self.url and (self.url.rstrip("/").count("/") > 2 or "?" in self.url or "@" in self.url):
            # A path or a query can be a credential too, as in a chat's webhook.
            found |= {self.url, self.url.partition("?")[2], *secrets_in(self.url), *_tokens_in(self.url)}
        return found


def secrets_in(url: str) -> set[str]:
    """The password of a URL, in each form. It also reads malformed URLs, since errors quote those."""
    user, _, password = url.partition("://")[2].rpartition("@")[0].partition(":")
    return {password, unquote(password), basic_login(unquote(user), unquote(password))} if password else set()


def _tokens_in(url: str) -> set[str]:
    """The parts of a web address that may be keys. A reply may echo them without the rest."""
    scheme, _, rest = url.partition("://")
    if scheme.lower() not in ("http", "https"):
        return set()
    stem, _, query = rest.partition("?")
    authority, *folders = stem.split("/")
    parts = {authority.rpartition("@")[0], *(pair.partition("=")[2] for pair in query.split("&"))}
    parts |= {folder for folder in folders if not _WORDS.fullmatch(folder)}
    return {form for part in parts if len(part) >= _SHORTEST_TOKEN for form in (part, unquote(part))}


def basic_login(user: str, password: str) -> str:
    return b64encode(f"{user}:{password}".encode()).decode()


def _origin(url: str) -> tuple[str, str | None, int | None]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname, parts.port or _DEFAULT_PORTS.get(parts.scheme)
