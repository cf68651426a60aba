"""A connection to MySQL or MariaDB."""

import asyncio
import logging
import socket
import ssl
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import Any, Self
from urllib.parse import parse_qsl, unquote, urlsplit

import asyncmy
from asyncmy.cursors import SSCursor

from headrace.spec.query import Query
from headrace.steps.core.chunk import CHUNK_SIZE
from headrace.steps.core.errors import BadMessage, StepError
from headrace.steps.sql import session
from headrace.steps.sql.address import Address
from headrace.steps.sql.mysql import catalog
from headrace.steps.sql.mysql.errors import TWO_ROWS, translated
from headrace.steps.sql.mysql.values import decoded, parameter
from headrace.steps.sql.session import Conflict, Found, Session, Values
from headrace.steps.sql.table import Rows, Table

logging.getLogger("asyncmy").setLevel(logging.ERROR)  # It logs the server's warnings, which quote data.

# Strict, so that a value is refused and never cut. The server waits while slow steps hold up a read.
_SETTINGS = (
    "SET time_zone = '+00:00', net_write_timeout = 86400, "
    "sql_mode = CONCAT(REPLACE(@@sql_mode, 'NO_BACKSLASH_ESCAPES', ''), ',TRADITIONAL,NO_AUTO_VALUE_ON_ZERO')"
)

_RECEIVE_BYTES = 256 << 10


class Driver(Session):
    mysql_syntax = True

    def __init__(self, connection: Any, address: Address) -> None:
        self._connection = connection
        self._address = address
        self._abandoned = False

    @classmethod
    async def open(cls, address: Address) -> Self:
        url = urlsplit(address.url)
        with translated(connected=False):
            connection: Any = await asyncmy.connect(
                host=url.hostname,
                port=url.port or 3306,
                user=address.username or unquote(url.username or ""),
                password=(address.password or unquote(url.password or "")).encode(),
                database=unquote(url.path[1:]) or None,
                ssl=_tls(address),
                allow_public_key_retrieval=True,
                connect_timeout=session.CONNECT_TIMEOUT,
                init_command=_SETTINGS,
                autocommit=True,
                program_name="headrace",
            )
        # asyncmy turns all that one read brings into rows at once, which take ten times the memory.
        link = connection._transport.get_extra_info("socket")
        link.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BYTES)
        return cls(connection, address)

    async def close(self) -> None:
        self._connection.close()
        if self._abandoned:  # The server would run the statement to its end, and commit it.
            with suppress(StepError, TimeoutError):
                async with asyncio.timeout(session.CLOSE_TIMEOUT):
                    other = await self.open(self._address)
                    try:
                        await other.command(f"KILL {self._connection.thread_id()}")
                    finally:
                        await other.close()

    @property
    def alive(self) -> bool:
        return not self._connection._stream_broken

    def quote(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def as_time(self, value: str) -> str:
        """MariaDB reads no offset, so it is taken apart: +01:30 becomes 13000, the time 01:30:00."""
        local = f"CAST(REGEXP_SUBSTR({value}, '^[0-9-]{{10}}([T ][0-9:.]+)?') AS DATETIME(6))"
        offset = f"COALESCE(REGEXP_SUBSTR(SUBSTRING({value}, 12), '[+-][0-9:]+$'), '')"
        span = f"CAST(RPAD(REPLACE({offset}, ':', ''), 7, '0') AS SIGNED)"
        return f"({local} - INTERVAL TIME_TO_SEC({span}) SECOND)"

    async def command(self, sql: str) -> None:
        with translated():
            await self._connection.query(sql)

    async def execute(self, query: Query, values: Values, limit: int) -> Found:
        with translated():
            cursor = await self._start(query, values)
            found = decoded(cursor.description, await cursor.fetchmany(limit) if cursor.description else [])
            await cursor.close()
        return found

    async def stream(self, query: Query, values: Values) -> AsyncGenerator[Found, None]:
        with translated():
            await self._connection.query("START TRANSACTION READ ONLY")
            cursor = await self._start(query, values)
            transport = self._connection._transport
            while cursor.description and (rows := await cursor.fetchmany(CHUNK_SIZE)):
                # Else asyncmy would take in the whole result while the steps below are busy.
                transport.pause_reading()
                yield decoded(cursor.description, rows)
                transport.resume_reading()
            await cursor.close()
            await self._connection.commit()

    async def _start(self, query: Query, values: Values) -> Any:
        cursor = self._connection.cursor(SSCursor)
        statement = query.render(lambda _: "%s", _keeping_percent)
        try:
            statement = cursor.mogrify(statement, [parameter(values[name]) for name in query.names])
        except asyncmy.ProgrammingError as error:
            raise BadMessage(f"a parameter is refused: {error}") from None
        try:
            await cursor.execute(statement)
        except asyncio.CancelledError:
            self._abandoned = True
            raise
        return cursor

    async def describe(self, table: str) -> Table:
        with translated():
            return await catalog.describe(self._connection, table, self.qualified(table))

    async def insert(self, table: Table, rows: Rows, conflict: Conflict | None) -> int:
        start = _keeping_percent(f"INSERT INTO {table.quoted} ({self.listed(rows.names)})")
        others = [key for key in table.unique_keys if conflict and set(key) != set(conflict.key)]
        end = self._on_duplicate(rows, conflict, guarded=bool(others)) if conflict else ""
        with translated():
            try:
                async with self._connection.cursor() as cursor:
                    marks = ", ".join(["%s"] * len(rows.columns))
                    return int(await cursor.executemany(f"{start} VALUES ({marks}) {end}", rows.tuples()))
            except asyncmy.OperationalError as error:
                if error.args[0] != TWO_ROWS or not others:
                    raise
                keys = " or ".join(f"({', '.join(key)})" for key in others)
                raise BadMessage(f"another row has the same {keys}, which must be unique") from None

    def _on_duplicate(self, rows: Rows, conflict: Conflict, *, guarded: bool) -> str:
        """MySQL takes this path for a clash on any unique index, and INSERT IGNORE would hide bad values too.

        The guard raises an error, by a subquery of two rows, unless the row that it met has the same key.
        """
        key = [self.quote(name) for name in conflict.key]
        same = " AND ".join(f"{name} = VALUES({name})" for name in key)
        guard = f"IF(IF({same}, 1, (SELECT 1 UNION ALL SELECT 2)), {key[0]}, NULL)"
        changed = [self.quote(name) for name in rows.names if conflict.update and name not in conflict.key]
        changes = [
            f"{key[0]} = {guard if guarded else key[0]}",
            *(f"{name} = VALUES({name})" for name in changed),
        ]
        return f"ON DUPLICATE KEY UPDATE {', '.join(changes)}"


def _tls(address: Address) -> ssl.SSLContext | None:
    options = dict(parse_qsl(urlsplit(address.url).query))
    mode = options.pop("ssl-mode", "VERIFY_IDENTITY" if address.ca else "DISABLED").upper()
    if options.get("charset") == "utf8mb4":
        del options["charset"]
    if options or mode not in ("DISABLED", "REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY"):
        raise StepError.plain(
            "a MySQL address has one option: ssl-mode=DISABLED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY"
        )
    if mode == "DISABLED":
        return None
    if mode == "VERIFY_IDENTITY":
        return address.trust or ssl.create_default_context()
    # With no name to check, the system's authorities beside `ca.crt` would let any public server in.
    context = ssl.create_default_context(cadata=address.ca)
    context.check_hostname = False
    if mode == "REQUIRED":
        context.verify_mode = ssl.CERT_NONE
    return context


def _keeping_percent(sql: str) -> str:
    return sql.replace("%", "%%")
