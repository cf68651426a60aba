"""A session with PostgreSQL, directly or through a pooler such as PgBouncer."""

import re
from collections.abc import AsyncGenerator, AsyncIterator, Iterable
from contextlib import asynccontextmanager
from functools import lru_cache
from itertools import chain, groupby, repeat, tee
from operator import attrgetter
from typing import Self

from psycopg.pq.abc import PGresult
from psycopg.sql import quote as literal

from headrace.spec.query import Query
from headrace.steps.core.chunk import CHUNK_SIZE
from headrace.steps.core.errors import BadMessage, StepError
from headrace.steps.sql import kinds, lists
from headrace.steps.sql.address import Address
from headrace.steps.sql.postgresql import arrays
from headrace.steps.sql.postgresql.catalog import Catalog
from headrace.steps.sql.postgresql.connection import Connection
from headrace.steps.sql.postgresql.errors import ServerError, translated
from headrace.steps.sql.postgresql.options import server_settings
from headrace.steps.sql.postgresql.values import Type, copy_text, decoder_of, kind_of, rows_of, texts
from headrace.steps.sql.result import Result
from headrace.steps.sql.session import Conflict, Session, Values, safe_to_repeat
from headrace.steps.sql.table import Rows, Table

_SETTINGS = {
    "TimeZone": "UTC",
    "DateStyle": "ISO",
    "IntervalStyle": "iso_8601",
    "extra_float_digits": "3",
    "bytea_output": "hex",
    "cursor_tuple_fraction": "1",
}
_NULL_TEST = r"\s+IS\s+(NOT\s+)?NULL"
_WORTH_COPYING = 50  # rows
_MOST_TYPED = 100  # statements whose parameter types are remembered
_POOLED_IDLE_SECONDS = 1.0  # In session mode an idle client holds a backend, for which other steps wait.
_UNIQUE_VIOLATION = "23505"
_NEEDS_NO_TRANSACTION = ("25001", "2D000")  # such as VACUUM, or a procedure that commits


class Driver(Session):
    """A pooler may give each transaction to another backend, which other clients use too.

    So behind one, no statement is kept prepared, and each transaction makes the settings for itself alone.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._catalog = Catalog(connection)
        self._local_settings = ""  # behind a pooler, what follows each BEGIN
        self._money_scale = 0
        self._typed: dict[Query, tuple[str, dict[str, Type]]] = {}
        self._met_conflict = False

    @classmethod
    async def open(cls, address: Address) -> Self:
        driver = cls(await Connection.open(address))
        try:
            with safe_to_repeat(), translated():
                await driver._configure(server_settings(address) | _SETTINGS)
        except BaseException as error:
            await driver.close()
            if isinstance(error, BadMessage):
                raise StepError(f"the address is wrong: {error}", summary="the address is wrong") from None
            raise
        return driver

    async def _configure(self, settings: dict[str, str]) -> None:
        connection = self._connection
        [(backend,)] = rows_of(await connection.run("SELECT pg_backend_pid()"))
        if backend == connection.info.backend_pid:  # A pooler announces a number of its own.
            connection.prepares = True
            await connection.run(_set_config(settings, local=False))
        else:
            self.idle_seconds = _POOLED_IDLE_SECONDS
            settings = {
                name.replace("default_transaction", "transaction"): settings[name] for name in settings
            }
            self._local_settings = f"; {_set_config(settings, local=True)}"
        async with self._with_settings():
            facts = await connection.run("SELECT current_schemas(false), scale(0::money::numeric)")
        [(schemas, self._money_scale)] = rows_of(facts)
        self.location = f"{connection.server}/{connection.info.dbname}/{schemas}"

    @asynccontextmanager
    async def _with_settings(self) -> AsyncIterator[None]:
        if not self._local_settings or self.in_transaction:
            yield
            return
        await self._connection.run(f"BEGIN{self._local_settings}")
        try:
            yield
        except (ServerError, BadMessage):
            await self._connection.run("ROLLBACK")
            raise
        await self._connection.run("COMMIT")

    async def close(self) -> None:
        await self._connection.close()

    @property
    def alive(self) -> bool:
        return self._connection.alive

    @property
    def in_transaction(self) -> bool:
        return self._connection.in_transaction

    def as_time(self, value: str) -> str:
        return f"CAST(NULLIF({value}, '') AS timestamptz)"

    async def command(self, sql: str) -> None:
        with translated():
            await self._connection.run(sql)

    async def begin(self) -> None:
        await self.command(f"BEGIN; SET CONSTRAINTS ALL IMMEDIATE{self._local_settings}")

    async def execute(self, query: Query, values: Values, limit: int) -> Result:
        if limit and query.reads_only:
            query = _limited(query, limit)
        with translated():
            statement, arguments = await self._bind(query, values)
            try:
                async with self._with_settings():
                    result = await self._connection.execute(statement, arguments)
            except ServerError as error:
                if not (self._local_settings and error.state in _NEEDS_NO_TRANSACTION):
                    raise
                result = await self._connection.execute(statement, arguments)
            return await self._decode(result) if limit else Result([], [])

    async def stream(self, query: Query, values: Values) -> AsyncGenerator[Result, None]:
        connection = self._connection
        with translated(reading=True):
            await connection.run(f"BEGIN READ ONLY{self._local_settings}")
            statement, arguments = await self._bind(query, values)
            if query.can_be_subquery:
                await connection.execute(
                    f"DECLARE headrace NO SCROLL CURSOR FOR {statement}", arguments, reuse=False
                )
                while (result := await connection.run(f"FETCH {CHUNK_SIZE} FROM headrace")).ntuples:
                    yield await self._decode(result)
                    if result.ntuples < CHUNK_SIZE:
                        break
            elif (result := await connection.execute(statement, arguments, reuse=False)).ntuples:
                yield await self._decode(result)
            await connection.run("COMMIT")

    async def _decode(self, result: PGresult) -> Result:
        places = range(result.nfields)
        types = await self._catalog.types(list(map(result.ftype, places)))
        decoders = {n: decode for n in places if (decode := decoder_of(types[n], self._money_scale))}
        names = [(result.fname(n) or b"").decode() for n in places]
        times = [names[n] for n in places if types[n].is_time]
        return Result.decode(names, rows_of(result), decoders, times)

    async def _bind(self, query: Query, values: Values) -> tuple[str, list[str | None]]:
        """The statement and its arguments."""
        query, values = lists.expand(query, values, arrays=True)
        if (typed := self._typed.get(query)) is None:
            if len(self._typed) == _MOST_TYPED:
                self._typed.clear()
            typed = self._typed[query] = await self._with_casts(query)
        statement, types = typed
        arguments = []
        for name, type in types.items():
            try:
                arguments.append(kind_of(type).value(values[name]))
            except ValueError as error:
                refusal = kinds.refusal(values[name], error)
                raise BadMessage(f"parameter :{name} ({type.sql}): {refusal}") from None
        return statement, texts(arguments)

    async def _with_casts(self, query: Query) -> tuple[str, dict[str, Type]]:
        """The statement, and the type that the server infers for each parameter."""
        tested_only = set(query.names) - {
            name
            for name, after in zip(query.names, query.pieces[1:], strict=True)
            if not _is_null_test(after)
        }
        names = sorted(dict.fromkeys(query.names), key=tested_only.__contains__)
        numbers = {name: f"${number}" for number, name in enumerate(names, 1)}
        inferred = []
        if names:
            # In `:a IS NULL OR x = :a` the server would give up at the first use, so that one is left out.
            sql = re.sub(
                rf"\$\d+(?={_NULL_TEST})", "NULL", query.render(numbers.__getitem__), flags=re.IGNORECASE
            )
            async with self._with_settings():
                inferred = await self._catalog.types(await self._connection.parameter_types(sql))
        types = dict(zip(names, chain(inferred, repeat(Type("text", "text"))), strict=False))
        marks = {}
        for name, type in types.items():
            if name.endswith(lists.ARRAY_MARK) and not type.is_array:
                types[name] = type._replace(sql=f"{type.sql}[]", is_array=True)
                marks[name] = f"SELECT unnest({_cast(numbers[name], types[name])})"
            else:
                marks[name] = _cast(numbers[name], type)
        return query.render(marks.__getitem__), types

    async def describe(self, table: str) -> Table:
        with translated():
            async with self._with_settings():
                return await self._catalog.table(table, self.qualified(table))

    async def load(self, table: Table, batches: Iterable[Rows], conflict: Conflict | None) -> int:
        """COPY is twice as fast as INSERT but has no ON CONFLICT, so it is used until a key is taken."""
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
        with translated():
            try:
                return await self._connection.copy(f"COPY {target} FROM STDIN", map(copy_text, batches))
            except ServerError as error:
                self._met_conflict |= error.state == _UNIQUE_VIOLATION
                raise

    async def insert(self, table: Table, rows: Rows, conflict: Conflict | None) -> int:
        if conflict and conflict.update:
            rows = _last_of_each_key(rows, conflict.key)
        numbers = range(1, len(rows.columns) + 1)
        casts = ", ".join(
            f"c{n}::{column.cast} AS {self.quote(column.name)}"
            for n, column in zip(numbers, rows.columns, strict=True)
        )
        given = (
            f"SELECT {casts} FROM unnest({', '.join(f'${n}::text::text[]' for n in numbers)}) "
            f"AS r ({', '.join(f'c{n}' for n in numbers)})"
        )
        insert = f"INSERT INTO {table.quoted} ({self.listed(rows.names)}) OVERRIDING SYSTEM VALUE"
        if conflict and set(conflict.key) in map(set, table.deferrable_keys):
            statement = self._upsert_by_join(table, rows, conflict, insert, given)
        else:
            statement = f"{insert} {given} {self.on_conflict(rows, conflict)}"
        with translated():
            result = await self._connection.execute(statement, list(map(arrays.literal, rows.values)))
        return result.command_tuples or 0

    def _upsert_by_join(self, table: Table, rows: Rows, conflict: Conflict, insert: str, given: str) -> str:
        """ON CONFLICT cannot use a DEFERRABLE key. Rows that share a key fail this, and are retried apart."""
        if missing := [name for name in conflict.key if name not in rows.names]:
            raise BadMessage(
                f"the key is DEFERRABLE, so the message needs a field for its column {missing[0]!r}"
            )
        same = " AND ".join(f"stored.{name} = given.{name}" for name in map(self.quote, conflict.key))
        changes = ", ".join(f"{name} = given.{name}" for name in map(self.quote, conflict.changes(rows)))
        # UPDATE would take any one of several rows with a key. The subquery fails instead.
        twins = f"SELECT true FROM given GROUP BY {self.listed(conflict.key)} HAVING count(*) > 1"
        update = (
            f", updated AS (UPDATE {table.quoted} AS stored SET {changes} FROM given "
            f"WHERE {same} AND (({twins}) UNION ALL SELECT true))"
        )
        return (
            f"WITH given AS ({given}){update if changes else ''} {insert} "
            f"SELECT * FROM given WHERE NOT EXISTS (SELECT FROM {table.quoted} AS stored WHERE {same})"
        )

    async def explain_refusal(self, table: Table, row: Rows, error: str) -> str:
        key = re.search(r"\((.+?)\)=\(", error)  # as in "Key (id)=(1) already exists"
        for name in key[1].replace('"', "").split(", ") if key else ():
            column = table.columns.get(name)
            if column and column.sequence and name not in row.names:
                return (
                    f"{error}; the sequence {column.sequence} lags behind the rows of the table. Move it: "
                    f"SELECT setval({literal(column.sequence)}, max({self.quote(name)})) FROM {table.quoted}"
                )
        return await self._column_at_fault(row) or error

    async def _column_at_fault(self, row: Rows) -> str | None:
        """Has the server read each value alone, as its column's type."""
        for column, values in zip(row.columns, row.values, strict=True):
            probe = f"SELECT FROM json_to_record(json_build_object('v', $1::text)) AS r (v {column.type})"
            try:
                with translated():
                    async with self._with_settings():
                        await self._connection.execute(probe, texts(values))
            except BadMessage as error:
                return f"column {column.name!r} ({column.type}): {error}"
        return None


def _is_null_test(text: str) -> bool:
    return bool(re.match(_NULL_TEST, text, re.IGNORECASE))


def _cast(parameter: str, type: Type) -> str:
    return f"({parameter}::text::{type.cast}::{type.sql})"


def _set_config(settings: dict[str, str], *, local: bool) -> str:
    calls = (f"set_config({literal(name)}, {literal(value)}, {local})" for name, value in settings.items())
    return f"SELECT {', '.join(calls)}"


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
