"""SQLite, with a thread for each connection."""

import asyncio
import re
import sqlite3
from collections.abc import AsyncGenerator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from decimal import Decimal
from functools import lru_cache, partial
from itertools import chain
from operator import length_hint
from pathlib import Path
from typing import Any, Self, TypeVar

from headrace.language.json import JsonError, loads
from headrace.spec.query import Query
from headrace.steps.core.chunk import CHUNK_SIZE
from headrace.steps.core.errors import BadMessage, StepError
from headrace.steps.sql import kinds, lists, session
from headrace.steps.sql.address import Address
from headrace.steps.sql.kinds import Kind
from headrace.steps.sql.originals import Original
from headrace.steps.sql.result import Result, as_json
from headrace.steps.sql.session import SAVEPOINT, Conflict, Refused, Session, Values
from headrace.steps.sql.table import Column, Rows, Table

T = TypeVar("T")
Description = tuple[Any, ...]  # of a result's columns, as in the DB-API
Execute = Callable[[Query, Values, int], Result]

_LOCK_WAIT_SECONDS = 5
_STEPS_BETWEEN_CHECKS = 1_000_000
_BAD_VALUE = {sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_MISMATCH, sqlite3.SQLITE_TOOBIG}
_TRY_LATER = {sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR}
_INTEGERS = range(-(2**63), 2**63)


def _integer(value: Any) -> int:
    if (whole := kinds.integer(value)) not in _INTEGERS:
        raise ValueError("does not fit in 64 bits")
    return whole


def _real(value: Any) -> float:
    if (real := float(kinds.number(value))) != real:
        raise ValueError("would be stored as NULL, since SQLite has no NaN")
    return real


def _numeric(scale: int | None, value: Any) -> str | float:
    """SQLite keeps a 64-bit integer or a double. It may round only past the column's decimal places."""
    if (written := kinds.number(value))[-1] not in "0123456789.":
        return _real(written)
    exact = Decimal(written)
    if exact.adjusted() < 19 and exact == int(exact) and int(exact) in _INTEGERS:
        return str(int(exact))
    lost = abs(Decimal(repr(real := float(written))) - exact) if abs(exact.adjusted()) < 999 else 1
    if lost > (0 if scale is None else Decimal("0.5").scaleb(-scale)):
        raise ValueError("has more digits than SQLite keeps; round it, or declare the column TEXT")
    return real


def _untyped(value: Any) -> Any:
    """A number that SQLite's own types would change goes as text."""
    if isinstance(value, Decimal):
        return float(value) if Decimal(str(float(value))) == value else str(value)
    if isinstance(value, int) and value not in _INTEGERS:
        return str(value)
    return value if isinstance(value, bytes) else session.simple(as_json(value))


@lru_cache(maxsize=16)
def _in_utc(value: str) -> str:
    """One spelling for all times. Anything else stays as it is."""
    try:
        return kinds.moment(value).removesuffix("Z")
    except ValueError:
        return value


def _compare_times(left: str, right: str) -> int:
    left, right = _in_utc(left), _in_utc(right)
    return (left > right) - (left < right)


def _connect(file: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(file, timeout=_LOCK_WAIT_SECONDS, isolation_level=None)
    connection.set_authorizer(_stay_in_the_file)
    connection.execute("PRAGMA foreign_keys = ON")
    connection.create_function("headrace_utc", 1, _in_utc, deterministic=True)
    connection.create_collation("headrace_time", _compare_times)
    return connection


# By the first pattern found in the declared type. SQLite itself would store anything in any column.
_KINDS = {
    "INT": Kind(_integer, kinds.INTEGER.plain),
    "CHAR|CLOB|TEXT": kinds.TEXT,
    "BLOB": kinds.BINARY,
    "REAL|FLOA|DOUB": Kind(_real),
    "BOOL": kinds.BOOLEAN,
    "DATETIME|TIMESTAMP": Kind(kinds.moment),
    "DATE": Kind(kinds.day),
    "JSON": kinds.JSON,
    "": Kind(_untyped, blank_is_null=False, original="blob"),
}
_SHORT_NUMBER = r"-?(?=[0-9.]{1,15}+\n)[0-9]++(?:\.[0-9]++)?+"


class Driver(Session):
    def __init__(self, connection: sqlite3.Connection, thread: ThreadPoolExecutor, file: Path) -> None:
        self.location = str(file.resolve())
        self._connection = connection
        self._thread = thread
        self._file = file
        self._opened = file.stat()
        self._closing = False
        self._known_types: dict[tuple[Query, Description], list[str]] = {}

    @classmethod
    async def open(cls, address: Address) -> Self:
        file = address.file
        assert file is not None
        needed = file.parent if address.create else file
        if not needed.exists():
            raise StepError.plain(f"there is no {needed}; create it, or correct the address")
        thread = ThreadPoolExecutor(1, "sqlite")
        with _translated():
            driver = cls(await asyncio.wrap_future(thread.submit(_connect, file)), thread, file)
        # An interrupt is lost if it comes between two statements of `in_thread`.
        await driver._call(
            driver._connection.set_progress_handler, lambda: driver._closing, _STEPS_BETWEEN_CHECKS
        )
        return driver

    async def close(self) -> None:
        self._closing = True
        self._connection.interrupt()
        closed = self._thread.submit(self._connection.close)
        self._thread.shutdown(wait=False)
        await asyncio.shield(asyncio.wrap_future(closed))

    async def _call(self, work: Callable[..., T], *arguments: Any) -> T:
        with _translated():
            return await asyncio.get_running_loop().run_in_executor(self._thread, work, *arguments)

    async def _fetch(self, sql: str, *arguments: Any) -> list[Any]:
        return await self._call(lambda: self._connection.execute(sql, arguments).fetchall())

    @property
    def in_transaction(self) -> bool:
        return self._connection.in_transaction

    @property
    def alive(self) -> bool:
        """False once another file has taken this one's place."""
        return self._file.exists() and self._file.stat().st_ino == self._opened.st_ino

    def as_time(self, value: str) -> str:
        """SQLite's own parser is quicker than ours, but takes neither +0100 nor +01."""
        quick, thorough = (
            f"strftime('%Y-%m-%dT%H:%M:%f', {each})" for each in (value, f"headrace_utc({value})")
        )
        return f"CASE length({value}) WHEN 10 THEN {value} ELSE coalesce({quick}, {thorough}) END"

    async def command(self, sql: str) -> None:
        await self._fetch(sql)

    async def begin(self) -> None:
        await self.command("BEGIN IMMEDIATE")

    async def execute(self, query: Query, values: Values, limit: int) -> Result:
        return await self.in_thread(lambda execute: execute(query, values, limit))

    async def in_thread(self, work: Callable[[Execute], T]) -> T:
        """Runs `work` with a blocking `execute`. The trip to the thread costs more than most statements."""
        return await self._call(work, self._execute)

    def _execute(self, query: Query, values: Values, limit: int) -> Result:
        with _translated():
            with closing(self._connection.execute(*_bind(query, values))) as cursor:
                columns, rows = cursor.description or (), cursor.fetchmany(limit or 1)
            return _result(columns, rows, self._types(query, values, columns) if limit else [])

    def _types(self, query: Query, values: Values, columns: Description) -> list[str]:
        if (types := self._known_types.get((query, columns))) is None:
            types = self._known_types[query, columns] = _declared_types(self._connection, query, values)
        return types

    async def stream(self, query: Query, values: Values) -> AsyncGenerator[Result, None]:
        """Reads from a copy in a temporary file: an open read would lock out the flow's own writes."""
        if not query.reads_only:
            raise session.failure("the query is no SELECT", "SQLITE_READONLY", session.WriteRefused)
        sql, arguments = _bind(query, values)
        types = await self._call(_declared_types, self._connection, query, values)
        await self._fetch(f"CREATE TEMP TABLE headrace_rows AS {sql}", *arguments)
        cursor = await self._call(self._connection.execute, "SELECT * FROM temp.headrace_rows")
        while rows := await self._call(cursor.fetchmany, CHUNK_SIZE):
            yield _result(cursor.description, rows, types)
        await self.command("DROP TABLE temp.headrace_rows")

    async def describe(self, table: str) -> Table:
        name = session.name_parts(table)[-1]
        columns = await self._fetch(
            "SELECT name, type, pk, hidden, dflt_value FROM pragma_table_xinfo(?)", name
        )
        indexed = await self._fetch(
            "SELECT i.name, c.name FROM pragma_index_list(?) i, pragma_index_info(i.name) c "
            'WHERE i."unique" AND NOT i.partial',
            name,
        )
        if not columns:
            raise session.no_such_table(table)
        keys: dict[str, list[str]] = {}
        for index, column in indexed:
            keys.setdefault(index, []).append(column)
        primary_key = [column for column, _, in_key, *_ in columns if in_key]
        # A primary key with no index is the rowid.
        rowid = primary_key if set(primary_key) not in map(set, keys.values()) else []
        return Table(
            table,
            self.quote(name),
            {
                each: Column(
                    each,
                    _kind(type),
                    type,
                    generated=hidden > 1,
                    has_default=default is not None,
                    numbered=each in rowid,
                )
                for each, type, _, hidden, default in columns
            },
            primary_key,
            unique_keys=[primary_key, *keys.values()],
        )

    async def insert(self, table: Table, rows: Rows, conflict: Conflict | None) -> int:
        statement = self._insertion(table, rows, conflict)
        return await self._call(lambda: self._connection.executemany(statement, rows.tuples()).rowcount)

    async def insert_valid(
        self, table: Table, rows: Rows, conflict: Conflict | None, refused: Refused
    ) -> int:
        """Needs no halving: the rows that `executemany` has not taken show which one it stopped at."""
        insert = partial(self._connection.executemany, self._insertion(table, rows, conflict))
        command, tuples = self._connection.execute, rows.tuples()

        def work() -> int:
            new = start = 0
            while start < len(tuples):
                rest, stop = iter(tuples[start:]), len(tuples)
                try:
                    with _translated():
                        new += insert(rest).rowcount
                except BadMessage as error:
                    command(f"ROLLBACK TO {SAVEPOINT}")
                    stop -= length_hint(rest) + 1
                    refused.append((rows.pick([stop]), str(error)))
                    new += insert(tuples[start:stop]).rowcount
                command(f"RELEASE {SAVEPOINT}")
                command(SAVEPOINT)
                start = stop + 1
            return new

        return await self._call(work)

    def _insertion(self, table: Table, rows: Rows, conflict: Conflict | None) -> str:
        marks = ", ".join("?" * len(rows.columns))
        into = f"{table.quoted} ({self.listed(rows.names)})"
        return f"INSERT OR ABORT INTO {into} VALUES ({marks}) {self.on_conflict(rows, conflict)}"


def _stay_in_the_file(action: int, file: str | None, *_: str | None) -> int:
    """ATTACH and VACUUM INTO would reach files outside the queue's volumes. Plain VACUUM attaches ''."""
    return sqlite3.SQLITE_DENY if action == sqlite3.SQLITE_ATTACH and file != "" else sqlite3.SQLITE_OK


def _kind(type: str) -> Kind:
    if decimal := re.search(r"(?:NUM|DEC)[^,]*(?:,\s*(\d+))?", type.upper()):
        return Kind(partial(_numeric, int(decimal[1]) if decimal[1] else None), _SHORT_NUMBER)
    return next(kind for pattern, kind in _KINDS.items() if re.search(pattern, type.upper()))


def _bind(query: Query, values: Values) -> tuple[str, list[Any]]:
    """A time is compared as a time, since a column may spell it with a space, a T or an offset."""
    query, values = lists.expand(query, values)
    sql = query.render(
        lambda name: "(? COLLATE headrace_time)" if isinstance(values[name], datetime) else "?"
    )
    return sql, [_untyped(values[name]) for name in query.names]


def _declared_types(connection: sqlite3.Connection, query: Query, values: Values) -> list[str]:
    """Of the result's columns. Python's driver does not tell them, but a view does."""
    sql = lists.expand(query, values)[0].render(lambda _: "NULL")
    try:
        connection.execute(f"CREATE TEMP VIEW headrace_columns AS {sql}")
        return [row[2].upper() for row in connection.execute("PRAGMA temp.table_info(headrace_columns)")]
    except sqlite3.OperationalError:  # Not every query can be a view. A wrong one fails when it is run.
        return []
    finally:
        connection.execute("DROP VIEW IF EXISTS temp.headrace_columns")


def _result(columns: Description, rows: list[Any], types: list[str]) -> Result:
    names = [column[0] for column in columns]
    has_blobs = bytes in map(type, chain.from_iterable(rows))
    decoders = dict.fromkeys(range(len(names)), _decode_blob) if has_blobs else {}
    decoders |= {place: _decode_json for place, declared in enumerate(types) if "JSON" in declared}
    times = [names[place] for place, declared in enumerate(types) if declared.startswith(("DATE", "TIME"))]
    return Result.decode(names, rows, decoders, times)


def _decode_json(value: Any) -> Any:
    """Another JSON column would take the text `null`, `true` or `"a"` for a string."""
    if type(value) is str and not kinds.looks_like_json(value):
        with suppress(JsonError):
            loads(value)
            return Original(value, "json", value)
    return _decode_blob(value)


def _decode_blob(value: Any) -> Any:
    """A column with no type would store the message's base64 text as text."""
    return Original(value, "blob", value) if type(value) is bytes else value


@contextmanager
def _translated() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF
        if code in _BAD_VALUE:
            raise BadMessage(str(error)) from None
        if code in _TRY_LATER:
            raise session.outage(error) from None
        raise session.failure(str(error), getattr(error, "sqlite_errorname", "SQLITE_ERROR")) from None
    except UnicodeError as error:
        raise BadMessage(str(error)) from None
