"""Which database a step talks to, and as whom."""

import re
import ssl
from dataclasses import dataclass, field
from functools import lru_cache
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import unquote, urlsplit

from headrace.spec.steps.sql import SCHEME_RULE, driver_for
from headrace.steps.core.connection import Connection, secrets_in
from headrace.steps.core.context import Context
from headrace.steps.core.errors import StepError
from headrace.steps.core.paths import confine
from headrace.steps.core.tls import trust_of


@dataclass(frozen=True)
class Address:
    driver: str
    url: str = field(repr=False)
    username: str | None = field(default=None, repr=False)
    password: str | None = field(default=None, repr=False)
    ca: str | None = field(default=None, repr=False)
    trust: ssl.SSLContext | None = field(default=None, compare=False)  # shared: do not change it
    file: Path | None = None  # SQLite's
    create: bool = False  # whether to create a missing `file`


def resolve(url: str | None, context: Context, *, create: bool = False) -> Address:
    """From the step's `url` and the current values of its Secret."""
    connection = context.connection()
    if connection and (connection.url or not url):
        url = connection.address(url)
    assert url is not None
    for secret in _secrets_in(url):
        context.conceal(secret)
    driver, rest = driver_for(url), url.partition("://")[2]
    if driver is None:
        raise StepError.plain(SCHEME_RULE)
    if driver == "sqlite":
        return Address(driver, url, file=confine(_sqlite_path(rest), context.roots), create=create)
    return _server(driver, f"{driver}://{rest}", connection)


def is_loopback(host: str) -> bool:
    """Whether traffic to `host` stays on this machine. A path is that of a Unix socket."""
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost" or host.startswith("/")


@lru_cache(maxsize=64)  # `sql` resolves its address for each message.
def _secrets_in(url: str) -> set[str]:
    options = re.findall(r"[?&](?:ssl)?password=([^&]+)", url)
    return {*secrets_in(url), *options, *map(unquote, options)}


@lru_cache(maxsize=64)
def _server(driver: str, url: str, connection: Connection | None) -> Address:
    _check_server(url)
    values = connection.values if connection else {}
    username, password, ca = map(values.get, ("username", "password", "ca.crt"))
    return Address(driver, url, username, password, ca, trust_of(connection))


def _sqlite_path(rest: str) -> str:
    path = unquote(rest[1:])
    if not rest.startswith("/") or path in ("", ":memory:") or "?" in rest or "\0" in path:
        raise StepError.plain(
            "a SQLite address names a file, with no options: sqlite:///relative.db or sqlite:////absolute.db"
        )
    return path


def _check_server(url: str) -> None:
    """A password with a bare `/` or `#` would be taken for a host, and quoted as one in a driver's error."""
    try:
        parts = urlsplit(url)
        sound = "@" not in parts.path + parts.fragment and ("," in parts.netloc or parts.port != 0)
    except ValueError:
        sound = False
    if not sound:
        raise StepError.plain(
            "the address is not of the form scheme://user:password@host:port/database; "
            "percent-encode the password, or put it in the Secret's key `password`"
        )
