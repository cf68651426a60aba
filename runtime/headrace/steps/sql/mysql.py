"""MySQL and MariaDB, through asyncmy."""

import asyncio
import logging
import re
import socket
import ssl
from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import Any, Self
from urllib.parse import parse_qsl, unquote, urlsplit

import asyncmy
from asyncmy.constants import FIELD_TYPE
from asyncmy.cursors import SSCursor

from headrace.language.json import JsonError, loads
from headrace.spec.query import Query
from headrace.steps.chunk import CHUNK_SIZE
from headrace.steps.errors import BadMessage, StepError
from headrace.steps.sql import kinds, session
from headrace.steps.sql.address import Address
from headrace.steps.sql.kinds import Kind
from headrace.steps.sql.session import Conflict, Found, Session, Values
from headrace.steps.sql.table import Column, Rows, Table

logging.getLogger("asyncmy").setLevel(logging.ERROR)  # It logs the server's warnings, which quote data.

# Strict, so that a value is refused and never cut. The server waits while slow steps hold up a read.
_SETTINGS = (
    "SET time_zone = '+00:00', net_write_timeout = 86400, "
    "sql_mode = CONCAT(REPLACE(@@sql_mode, 'NO_BACKSLASH_ESCAPES', ''), ',TRADITIONAL,NO_AUTO_VALUE_ON_ZERO')"
)

_RECEIVE_BYTES = 256 << 10

_BAD_VALUE_STATES = ("22", "23", "45")
_BAD_VALUE = {1265, 1364, 1366, 1411, 1525, 1526, 3140, 3819}
_AMBIGUOUS_COLUMN = 1052  # has the state of a bad value
_CONNECTION_LOST = {0, 1053, 1152, 1158, 1159, 1160, 1161, 1927, 2006, 2013, 2014, 2055, 4031}
_TRY_LATER = {1021, 1040, 1047, 1114, 1203, 1205, 1213, 1226, 1290, 1317, 1836, 1969, 2002, 2003, 3024}
_LOGIN_REFUSED = {1044, 1045, 1130, 1698}
_READ_ONLY = 1792
_NO_SUCH_TABLE = 1146
_TWO_ROWS = 1242

_KINDS = {
    **dict.fromkeys(["tinyint", "smallint", "mediumint", "int", "bigint", "year"], kinds.INTEGER),
    **dict.fromkeys(["decimal", "float", "double"], kinds.NUMBER),
    **dict.fromkeys(["char", "varchar", "tinytext", "text", "mediumtext", "longtext", "set"], kinds.TEXT),
    **dict.fromkeys(["binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob"], kinds.BINARY),
    **dict.fromkeys(["datetime", "timestamp"], kinds.MOMENT_UNMARKED),
    "date": kinds.DAY,
    "time": kinds.TIME_OF_DAY,
    "json": kinds.JSON,
    "bit": Kind(kinds.integer),
}


def _flag(value: Any) -> int:
    """BOOLEAN is another name for TINYINT(1)."""
    try:
        return kinds.boolean(value)
    except ValueError:
        return kinds.integer(value)


def _clock(span: timedelta) -> str:
    minutes, seconds = divmod(abs(span) // timedelta(seconds=1), 60)
    fraction = f".{abs(span).microseconds:06}" if span.microseconds else ""
    return f"{'-' * (span < timedelta())}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}{fraction}"


_DECODERS: dict[int, Callable[[Any], Any]] = {
    FIELD_TYPE.BIT: int.from_bytes,
    FIELD_TYPE.JSON: loads,
    FIELD_TYPE.TIME: _clock,
    FIELD_TYPE.TIMESTAMP: lambda at: at.replace(tzinfo=UTC) if isinstance(at, datetime) else at,
}


class Driver(Session):
    mysql_syntax = True

    def __init__(self, connection: Any, address: Address) -> None:
        self._connection = connection
        self._address = address
        self._abandoned = False

    @classmethod
    async def open(cls, address: Address) -> Self:
        url = urlsplit(address.url)
        with _translated(connected=False):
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
        with _translated():
            await self._connection.query(sql)

    async def execute(self, query: Query, values: Values, limit: int) -> Found:
        with _translated():
            cursor = await self._start(query, values)
            found = _found(cursor.description, await cursor.fetchmany(limit) if cursor.description else [])
            await cursor.close()
        return found

    async def stream(self, query: Query, values: Values) -> AsyncGenerator[Found, None]:
        with _translated():
            await self._connection.query("START TRANSACTION READ ONLY")
            cursor = await self._start(query, values)
            transport = self._connection._transport
            while cursor.description and (rows := await cursor.fetchmany(CHUNK_SIZE)):
                # Else asyncmy would take in the whole result while the steps below are busy.
                transport.pause_reading()
                yield _found(cursor.description, rows)
                transport.resume_reading()
            await cursor.close()
            await self._connection.commit()

    async def _start(self, query: Query, values: Values) -> Any:
        cursor = self._connection.cursor(SSCursor)
        statement = query.render(lambda _: "%s", _keeping_percent)
        try:
            statement = cursor.mogrify(statement, [_parameter(values[name]) for name in query.names])
        except asyncmy.ProgrammingError as error:
            raise BadMessage(f"a parameter is refused: {error}") from None
        try:
            await cursor.execute(statement)
        except asyncio.CancelledError:
            self._abandoned = True
            raise
        return cursor

    async def describe(self, table: str) -> Table:
        parts = session.name_parts(table)
        quoted = ".".join(map(self.quote, parts))
        with _translated():
            try:
                columns = await self._fetch(f"SHOW COLUMNS FROM {quoted}")
            except asyncmy.ProgrammingError as error:
                if error.args[0] == _NO_SUCH_TABLE:
                    raise session.no_such_table(table) from None
                raise
            indexes = await self._fetch(f"SHOW INDEX FROM {quoted}")
            cannot_roll_back = await self._fetch(
                "SELECT 1 FROM information_schema.tables JOIN information_schema.engines USING (engine) "
                "WHERE table_schema = coalesce(%s, database()) AND table_name = %s AND savepoints = 'NO'",
                [None, *parts][-2:],
            )
        keys: dict[str, list[str]] = {}
        for _, repeats, index, _, name, *_ in indexes:
            if not int(repeats):
                keys.setdefault(index, []).append(name or "an expression")
        return Table(
            table,
            quoted,
            {name: _column(name, type, extra) for name, type, *_, extra in columns},
            primary_key=keys.get("PRIMARY", []),
            unique_keys=list(keys.values()),
            can_roll_back=not cannot_roll_back,
        )

    async def _fetch(self, sql: str, arguments: list[Any] | None = None) -> Any:
        async with self._connection.cursor() as cursor:
            await cursor.execute(sql, arguments)
            return await cursor.fetchall()

    async def insert(self, table: Table, rows: Rows, conflict: Conflict | None) -> int:
        start = _keeping_percent(f"INSERT INTO {table.quoted} ({self.listed(rows.names)})")
        others = [key for key in table.unique_keys if conflict and set(key) != set(conflict.key)]
        end = self._on_duplicate(rows, conflict, guarded=bool(others)) if conflict else ""
        with _translated():
            try:
                async with self._connection.cursor() as cursor:
                    marks = ", ".join(["%s"] * len(rows.columns))
                    return int(await cursor.executemany(f"{start} VALUES ({marks}) {end}", rows.tuples()))
            except asyncmy.OperationalError as error:
                if error.args[0] != _TWO_ROWS or not others:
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


def _column(name: str, type: str, extra: str) -> Column:
    kind = Kind(_flag, "[01]") if type == "tinyint(1)" else _KINDS.get(re.split(r"\W", type)[0], kinds.OTHER)
    return Column(name, kind, type, generated=bool(re.search("(VIRTUAL|STORED) GENERATED", extra)))


def _keeping_percent(sql: str) -> str:
    return sql.replace("%", "%%")


def _parameter(value: Any) -> Any:
    return kinds.MOMENT_UNMARKED.convert(value) if isinstance(value, datetime) else session.simple(value)


def _found(description: Sequence[Any] | None, rows: Sequence[Any]) -> Found:
    described = description or ()
    decoders = {place: _DECODERS[type] for place, (_, type, *_) in enumerate(described) if type in _DECODERS}
    if decoders:
        rows = [list(row) for row in rows]
        for place, decode in decoders.items():
            for row in rows:
                if row[place] is not None:
                    row[place] = decode(row[place])
    return Found([name for name, *_ in described], rows)


@contextmanager
def _translated(*, connected: bool = True) -> Iterator[None]:
    try:
        yield
    except asyncmy.MySQLError as error:
        code, cause = error.args if len(error.args) == 2 else (0, str(error))
        state = getattr(error, "sqlstate", None) or ""
        if isinstance(error.__cause__, ssl.SSLCertVerificationError):
            raise session.untrusted(error.__cause__) from None
        if code in _BAD_VALUE or (state.startswith(_BAD_VALUE_STATES) and code != _AMBIGUOUS_COLUMN):
            raise BadMessage(cause) from None
        if code in _CONNECTION_LOST or code in _TRY_LATER:
            raise session.outage(cause, maybe_done=connected and code in _CONNECTION_LOST) from None
        if code in _LOGIN_REFUSED:
            raise session.login_refused() from None
        raise session.failure(
            cause, code, session.WriteRefused if code == _READ_ONLY else StepError
        ) from None
    except (UnicodeError, JsonError) as error:
        raise BadMessage(str(error)) from None
    except OSError as error:
        raise session.outage(error, maybe_done=connected) from None
