"""A connection to PostgreSQL."""

import ssl
from collections.abc import AsyncGenerator, Iterable
from contextlib import suppress
from functools import lru_cache
from itertools import chain, groupby, repeat, tee
from operator import attrgetter
from pathlib import Path
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit

import asyncpg

from headrace.spec.query import Query
from headrace.steps.core.chunk import CHUNK_SIZE
from headrace.steps.core.errors import BadMessage, StepError
from headrace.steps.sql import kinds, session
from headrace.steps.sql.address import Address
from headrace.steps.sql.postgresql import catalog
from headrace.steps.sql.postgresql.errors import translated
from headrace.steps.sql.postgresql.values import DECODERS, copy_text, kind_of, texts
from headrace.steps.sql.session import Conflict, Found, Session, Values
from headrace.steps.sql.table import Rows, Table

_SETTINGS = {
    "application_name": "headrace",
    "TimeZone": "UTC",
    "DateStyle": "ISO",
    "IntervalStyle": "iso_8601",
}
_FILE_OPTIONS = ("sslrootcert", "sslcert", "sslkey", "sslcrl")
_WORTH_COPYING = 50  # rows
_SEND_AT_BYTES = 4096


class Driver(Session):
    begin = "BEGIN; SET CONSTRAINTS ALL IMMEDIATE"

    def __init__(self, connection: asyncpg.Connection) -> None:
        self._connection = connection
        self._typed: dict[Query, tuple[str, dict[str, str]]] = {}
        self._met_conflict = False

    @classmethod
    async def open(cls, address: Address) -> Self:
        _check_files(address.url)
        with translated(connected=False):
            try:
                connection = await asyncpg.connect(
                    address.url,
                    user=address.username,
                    password=address.password,
                    ssl=address.trust,
                    timeout=session.CONNECT_TIMEOUT,
                    server_settings=_SETTINGS,
                )
            except ssl.SSLCertVerificationError as error:
                raise session.untrusted(error) from None
            except ValueError as error:
                raise StepError(f"the address is wrong: {error}", summary="the address is wrong") from None
            for name, decoder in DECODERS.items():
                await connection.set_type_codec(name, schema="pg_catalog", encoder=str, decoder=decoder)
        # uvloop holds back up to the limit until the loop's next turn, and a COPY gives it none.
        connection._transport.set_write_buffer_limits(_SEND_AT_BYTES)
        # Else a COPY that waits for room in the socket would never hear that the server has hung up.
        connection.add_termination_listener(lambda closed: closed._protocol.resume_writing())
        return cls(connection)

    async def close(self) -> None:
        with suppress(Exception):
            await self._connection.close(timeout=session.CLOSE_TIMEOUT)

    @property
    def alive(self) -> bool:
        return not self._connection.is_closed()

    def as_time(self, value: str) -> str:
        return f"CAST(NULLIF({value}, '') AS timestamptz)"

    async def command(self, sql: str) -> None:
        with translated():
            await self._connection.execute(sql)

    async def execute(self, query: Query, values: Values, limit: int) -> Found:
        if limit and query.reads_only:
            query = _limited(query, limit)
        with translated():
            arguments = await self._bind(query, values)
            if limit:
                return _found(await self._connection.fetch(*arguments))
            await self._connection.execute(*arguments)
        return _found([])

    async def stream(self, query: Query, values: Values) -> AsyncGenerator[Found, None]:
        with translated(reading=True):
            arguments = await self._bind(query, values)
            transaction = self._connection.transaction(readonly=True)
            await transaction.start()
            cursor = await self._connection.cursor(*arguments)
            while records := await cursor.fetch(CHUNK_SIZE):
                yield _found(records)
            await transaction.commit()

    async def _bind(self, query: Query, values: Values) -> list[Any]:
        """The statement and its arguments."""
        if query not in self._typed:
            self._typed[query] = await self._with_casts(query)
        statement, types = self._typed[query]
        arguments = []
        for name, type in types.items():
            try:
                arguments.append(kind_of(type).value(values[name]))
            except ValueError as error:
                refusal = kinds.refusal(values[name], error)
                raise BadMessage(f"parameter :{name} ({type}): {refusal}") from None
        return [statement, *texts(arguments)]

    async def _with_casts(self, query: Query) -> tuple[str, dict[str, str]]:
        """The statement, and the type that the server says each parameter must have."""
        numbers = {name: f"${number}" for number, name in enumerate(dict.fromkeys(query.names), 1)}
        sql = query.render(numbers.__getitem__)
        inferred = await catalog.parameter_types(self._connection, sql) if numbers else []
        types = dict(zip(numbers, chain(inferred, repeat("text")), strict=False))
        return query.render(lambda name: f"({numbers[name]}::text::{types[name]})"), types

    async def describe(self, table: str) -> Table:
        with translated():
            return await catalog.describe(self._connection, table, self.qualified(table))

    async def load(self, table: Table, batches: Iterable[Rows], conflict: Conflict | None) -> int:
        """COPY is twice as fast as INSERT but knows no ON CONFLICT, so it serves until a key is met again."""
        if self._met_conflict or not table.can_copy:
            return await super().load(table, batches, conflict)
        new = 0
        for names, alike in groupby(batches, attrgetter("names")):
            ahead, run = tee(alike)
            if len(next(ahead)) < _WORTH_COPYING:
                new += await super().load(table, run, conflict)
            else:
                new += await self._copy(f"{table.quoted} ({self.listed(names)})", run)
        return new

    async def _copy(self, target: str, batches: Iterable[Rows]) -> int:
        """The server stores each batch while the next is made."""
        sizes = []

        async def data() -> AsyncGenerator[bytes, None]:
            for rows in batches:
                sizes.append(len(rows))
                yield copy_text(rows)

        with translated():
            try:
                await self._connection._copy_in(f"COPY {target} FROM STDIN", data(), None)
            except asyncpg.UniqueViolationError:
                self._met_conflict = True
                raise
            except RuntimeError:  # uvloop's answer to a write on a closed socket
                if self.alive:
                    raise
                raise session.outage("the connection broke", maybe_done=True) from None
        return sum(sizes)

    async def insert(self, table: Table, rows: Rows, conflict: Conflict | None) -> int:
        if conflict and conflict.update:
            rows = _last_of_each_key(rows, conflict.key)
        numbers = range(1, len(rows.columns) + 1)
        casts = ", ".join(f"c{n}::{column.cast}" for n, column in zip(numbers, rows.columns, strict=True))
        statement = (
            f"INSERT INTO {table.quoted} ({self.listed(rows.names)}) OVERRIDING SYSTEM VALUE SELECT {casts} "
            f"FROM unnest({', '.join(f'${n}::text[]' for n in numbers)}) "
            f"AS r ({', '.join(f'c{n}' for n in numbers)}) {self.on_conflict(rows, conflict)}"
        )
        with translated():
            status = await self._connection.execute(statement, *map(texts, rows.values))
        return int(status.split()[-1])

    async def column_at_fault(self, row: Rows) -> str | None:
        """Has the server read each value alone, as its column's type."""
        for column, values in zip(row.columns, row.values, strict=True):
            probe = f"SELECT FROM json_to_record(json_build_object('v', $1::text)) AS r (v {column.type})"
            try:
                with translated():
                    await self._connection.execute(probe, *texts(values))
            except BadMessage as error:
                return f"column {column.name!r} ({column.type}): {error}"
        return None


def _check_files(url: str) -> None:
    """The driver's error for a missing file names none, and looks like that for a server that is down."""
    for option, path in parse_qsl(urlsplit(url).query):
        if option in _FILE_OPTIONS and not Path(path).is_file():
            raise StepError.plain(
                f"the file that `{option}` of the address names is missing; mount it, or correct the path. "
                "An authority can go in the Secret's `ca.crt` instead"
            )


@lru_cache(maxsize=256)
def _limited(query: Query, limit: int) -> Query:
    return query.inside(Query.parse("SELECT * FROM"), Query.parse(f"AS q LIMIT {limit}"))


def _last_of_each_key(rows: Rows, key: list[str]) -> Rows:
    """One statement may not update a row twice. A key with a NULL in it never conflicts."""
    if not set(key) <= set(rows.names):
        return rows
    keys = zip(*(rows.values[rows.names.index(name)] for name in key), strict=True)
    last = {place if None in value else value: place for place, value in enumerate(keys)}
    return rows if len(last) == len(rows) else rows.pick(sorted(last.values()))


def _found(records: list[asyncpg.Record]) -> Found:
    return Found(list(records[0].keys()) if records else [], records)
