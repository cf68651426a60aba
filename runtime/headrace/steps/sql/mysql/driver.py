"""A session with MySQL or MariaDB."""

import asyncio
import logging
import re
from collections.abc import AsyncGenerator, Awaitable
from contextlib import suppress
from typing import Any, Self, TypeVar
from urllib.parse import urlsplit

import asyncmy
from asyncmy.cursors import SSCursor

from headrace.language.errors import brief
from headrace.spec.query import Query
from headrace.steps.core.chunk import CHUNK_SIZE
from headrace.steps.core.errors import BadMessage, StepError, Transient
from headrace.steps.sql import lists, session
from headrace.steps.sql.address import Address
from headrace.steps.sql.mysql import catalog, prepared
from headrace.steps.sql.mysql.connection import Connection
from headrace.steps.sql.mysql.errors import TWO_ROWS, translated
from headrace.steps.sql.mysql.values import EXACT_READS, Description, decoded, parameter
from headrace.steps.sql.result import Result
from headrace.steps.sql.session import Conflict, Session, Values
from headrace.steps.sql.table import Rows, Table

logging.getLogger("asyncmy").setLevel(logging.ERROR)  # It logs the server's warnings, which quote data.

T = TypeVar("T")

_WRITING = ("call", "insert", "replace", "update", "delete")  # and may give rows too
# Text that starts like a number or a list. A word is let through, as for `id = :search OR name = :search`.
_MISREAD = re.compile(r"Truncated incorrect (?:DOUBLE|DECIMAL|INTEGER) value: '(\s*[-+.\d[].*)'", re.DOTALL)


class Driver(Session):
    mysql_syntax = True

    def __init__(self, connection: Connection, address: Address) -> None:
        url = urlsplit(address.url)
        self.location = f"{url.hostname}:{url.port or 3306}{url.path}"
        self._connection: Any = connection
        self._address = address
        self._abandoned = False
        self._is_exact: set[Query] = set()  # look-ups whose columns needed no cast when they last ran

    @classmethod
    async def open(cls, address: Address) -> Self:
        connection = Connection(address)
        with translated(connected=False):
            await connection.open()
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
        return bool(self._connection.alive)

    @property
    def in_transaction(self) -> bool:
        return bool(self._connection.get_transaction_status())

    def quote(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def as_time(self, value: str) -> str:
        """MariaDB reads no offset, so it is taken apart: +01:30 becomes 13000, the time 01:30:00."""
        local = f"CAST(REGEXP_SUBSTR({value}, '^[0-9-]{{10}}([T ][0-9:.]+)?') AS DATETIME(6))"
        offset = f"COALESCE(REGEXP_SUBSTR(SUBSTRING({value}, 12), '[+-][0-9:]+$'), '')"
        span = f"CAST(RPAD(REPLACE({offset}, ':', ''), 7, '0') AS SIGNED)"
        return f"COALESCE({local} - INTERVAL TIME_TO_SEC({span}) SECOND, {local})"  # as for 2027-00-00

    def as_bound(self, value: str, sample: Any) -> str | None:
        """A FLOAT equals only its exact double. An ENUM sorts by number, but compares with text as text."""
        if isinstance(sample, str):
            return f"NULLIF({value} + 0, CONCAT({value}) + 0)"
        return f"({value} + 0e0)" if isinstance(sample, float) else None

    async def command(self, sql: str) -> None:
        with translated():
            await self._connection.query(sql)

    async def execute(self, query: Query, values: Values, limit: int) -> Result:
        found = await self._execute(query, values, limit)
        await self._refuse_misread(query, values)
        return found

    async def _execute(self, query: Query, values: Values, limit: int) -> Result:
        with translated():
            statement, columns = self._bind(query, values), None
            if limit and query.verb in _WRITING:
                return await self._fetch_whole(statement)
            if limit and query not in self._is_exact:
                if _needs_casts(columns := await self._columns_of(query, statement)):
                    if (with_casts := await self._with_casts(query, statement, columns)) is None:
                        return await self._fetch_whole(statement)
                    statement = with_casts
                else:
                    columns = None
                    self._is_exact.add(query)
            cursor = await self._start(statement)
            description = cursor.description or ()
            found = decoded(columns or description, await cursor.fetchmany(limit) if description else [])
            await cursor.close()
            if limit and query.can_be_subquery and _needs_casts(description):  # The table has changed.
                self._is_exact.discard(query)
                return await self._fetch_whole(statement)
        return found

    async def stream(self, query: Query, values: Values) -> AsyncGenerator[Result, None]:
        with translated():
            await self._connection.query("START TRANSACTION READ ONLY")
            statement = self._bind(query, values)
            columns = await self._columns_of(query, statement)
            with_casts = await self._with_casts(query, statement, columns) if _needs_casts(columns) else None
            cursor = await self._start(with_casts or statement)
            if _needs_casts(cursor.description or ()):
                await cursor.close()
                whole = await self._fetch_whole(statement)
                await self._refuse_misread(query, values)
                if whole.rows:
                    yield whole
            else:
                description, rows = columns if with_casts else cursor.description, []
                while description and len(rows := await cursor.fetchmany(CHUNK_SIZE)) == CHUNK_SIZE:
                    with self._connection.paused():
                        yield decoded(description, rows)
                await cursor.close()
                await self._refuse_misread(query, values)
                if rows:
                    yield decoded(description, rows)
            await self._connection.commit()

    async def _refuse_misread(self, query: Query, values: Values) -> None:
        """In a query, the server takes the text `3x` for the number 3, and only warns."""
        if not (values and query.reads_only and self._connection.has_warnings):
            return
        with translated():
            warnings = await self._connection.show_warnings()
        misread = {found[1] for *_, warning in warnings if (found := _MISREAD.fullmatch(warning))}
        for name, value in values.items():
            for item in [value, *value] if isinstance(value, list) else [value]:
                if (sent := parameter(item)) in misread:
                    raise BadMessage(
                        f"parameter :{name}: {brief(sent)} is not a number, which the query needs"
                    )

    def _bind(self, query: Query, values: Values) -> str:
        query, values = lists.expand(query, values)
        try:
            return query.render(lambda name: self._connection.literal(parameter(values[name])))
        except asyncmy.ProgrammingError as error:
            raise BadMessage(f"a parameter is refused: {error}") from None

    async def _columns_of(self, query: Query, statement: str) -> Description:
        """Empty if the statement is no query, or has a mistake, which running it will report."""
        try:
            with translated():
                return await prepared.columns_of(self._connection, statement) if query.can_be_subquery else ()
        except Transient:
            raise
        except (StepError, BadMessage):
            return ()

    async def _with_casts(self, query: Query, statement: str, columns: Description) -> str | None:
        """The statement inside one that applies EXACT_READS. None if it cannot be a subquery."""
        words = set(query.outer_words)
        if "order" in words and words.isdisjoint(["limit", "offset", "fetch", "for", "lock"]):
            statement += f"\nLIMIT {2**64 - 1}"  # With no LIMIT, a subquery's order may be dropped.
        selected = ", ".join(
            EXACT_READS.get(type, "{}").format(self.quote(name)) for name, type, *_ in columns
        )
        wrapped = f"SELECT {selected} FROM ({statement}\n) AS q"
        return wrapped if await self._columns_of(query, wrapped) else None

    async def _start(self, statement: str) -> Any:
        cursor = self._connection.cursor(SSCursor)
        await self._running(cursor.execute(statement))
        return cursor

    async def _fetch_whole(self, statement: str) -> Result:
        return await self._running(prepared.fetch(self._connection, statement))

    async def _running(self, statement: Awaitable[T]) -> T:
        try:
            return await statement
        except asyncio.CancelledError:
            self._abandoned = True
            raise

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
                    return int(
                        await cursor.executemany(f"{start} VALUES ({marks}) {end}", rows.tuples()) or 0
                    )
            except asyncmy.OperationalError as error:
                if error.args[0] != TWO_ROWS or not others:
                    raise
                keys = " or ".join(f"({', '.join(key)})" for key in others)
                raise BadMessage(f"another row has the same {keys}, which must be unique") from None

    def _on_duplicate(self, rows: Rows, conflict: Conflict, *, guarded: bool) -> str:
        """MySQL takes this path for a clash on any unique index, and INSERT IGNORE would hide bad values too.

        The guard raises an error, by a subquery of two rows, unless the row that it met has the same key.
        """
        same = " AND ".join(f"{name} = VALUES({name})" for name in map(self.quote, conflict.key))
        unchanged = self.quote(rows.names[0])  # The key may be generated, and then cannot be assigned.
        guard = f"IF(IF({same}, 1, (SELECT 1 UNION ALL SELECT 2)), {unchanged}, NULL)"
        changed = map(self.quote, conflict.changes(rows))
        changes = [
            f"{unchanged} = {guard if guarded else unchanged}",
            *(f"{name} = VALUES({name})" for name in changed),
        ]
        return f"ON DUPLICATE KEY UPDATE {', '.join(changes)}"


def _needs_casts(columns: Description) -> bool:
    return any(column[1] in EXACT_READS for column in columns)


def _keeping_percent(sql: str) -> str:
    return sql.replace("%", "%%")
