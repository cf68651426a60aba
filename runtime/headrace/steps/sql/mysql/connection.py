"""Connects to MySQL or MariaDB. Only this module and `prepared` rely on asyncmy's internals."""

import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import asyncmy
from asyncmy.constants import CLIENT

from headrace.steps.core.errors import StepError
from headrace.steps.core.tls import client_context
from headrace.steps.sql import session
from headrace.steps.sql.address import Address, is_loopback

# Strict, so that a value is refused and never cut. Whether zero dates are valid is left to the server.
# The server must wait while slow steps hold up a read.
_SETTINGS = (
    "SET time_zone = '+00:00', net_write_timeout = 86400, sql_mode = CONCAT("
    "REPLACE(@@sql_mode, 'NO_BACKSLASH_ESCAPES', ''), "
    "',STRICT_ALL_TABLES,ERROR_FOR_DIVISION_BY_ZERO,NO_ENGINE_SUBSTITUTION,NO_AUTO_VALUE_ON_ZERO')"
)
_MODES = ("DISABLED", "PREFERRED", "REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY")
_WITH_AUTHORITY = {"PREFERRED": "VERIFY_IDENTITY", "REQUIRED": "VERIFY_CA"}
_RECEIVE_BYTES = 256 << 10


class Connection(asyncmy.Connection):
    server_capabilities: int
    _stream_broken: bool
    _transport: Any
    _ssl_context: Any
    _client_flag: int
    _result: Any

    def __init__(self, address: Address) -> None:
        url = urlsplit(address.url)
        self._mode = _ssl_mode(address)
        super().__init__(  # type: ignore[no-untyped-call]
            host=url.hostname,
            port=url.port or 3306,
            user=address.username or unquote(url.username or ""),
            password=(address.password or unquote(url.password or "")).encode(),
            database=unquote(url.path[1:]) or None,
            ssl=_tls(self._mode, address),
            # With no TLS, whoever sends the key can read the password that is encrypted with it.
            allow_public_key_retrieval=self._mode == "DISABLED" or is_loopback(url.hostname or "localhost"),
            connect_timeout=session.CONNECT_TIMEOUT,
            init_command=_SETTINGS,
            autocommit=True,
            program_name="headrace",
        )

    async def open(self) -> None:
        await self.connect()
        # asyncmy turns all that one read brings into rows at once, which take ten times the memory.
        self._transport.get_extra_info("socket").setsockopt(
            socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BYTES
        )

    async def _get_server_information(self) -> None:
        """asyncmy would start TLS even if the server's greeting does not offer it."""
        await super()._get_server_information()  # type: ignore[misc]
        if self._ssl_context and not self.server_capabilities & CLIENT.SSL:
            if self._mode != "PREFERRED":
                raise session.no_tls("allow a plain connection with `ssl-mode=DISABLED`")
            self._ssl_context = None
            self._client_flag &= ~CLIENT.SSL

    @property
    def alive(self) -> bool:
        return not self._stream_broken

    @property
    def has_warnings(self) -> bool:
        return bool(self._result and self._result.warning_count)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stops reading, since asyncmy would take in a whole result. After an error, close the connection."""
        self._transport.pause_reading()
        yield
        self._transport.resume_reading()


def _ssl_mode(address: Address) -> str:
    mode = "PREFERRED"
    for name, value in parse_qsl(urlsplit(address.url).query):
        if name.lower() in ("ssl-mode", "ssl_mode", "sslmode") and value.upper() in _MODES:
            mode = value.upper()
        elif (name, value) != ("charset", "utf8mb4"):
            raise StepError.plain(f"a MySQL address has one option: ssl-mode={', '.join(_MODES)}")
    return _WITH_AUTHORITY.get(mode, mode) if address.ca else mode


def _tls(mode: str, address: Address) -> ssl.SSLContext | None:
    if mode == "DISABLED":
        return None
    if mode == "VERIFY_IDENTITY":
        return address.trust or client_context()
    if mode == "VERIFY_CA":
        # With no name to check, the system's authorities would let any public server in.
        if not address.ca:
            raise StepError.plain("`ssl-mode=VERIFY_CA` needs an authority; put it in the Secret's `ca.crt`")
        context = client_context(address.ca)
        context.check_hostname = False
        return context
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return context
