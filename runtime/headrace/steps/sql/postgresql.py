"""PostgreSQL, through asyncpg.

Every value travels as text and is cast by the server, so any type can be written, an extension's too.
"""

import re
import ssl
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import date, datetime, time
from decimal import Decimal
from functools import lru_cache, partial
from itertools import chain, repeat
from pathlib import Path
from typing import Any, Self
from urllib.parse import parse_qsl, urlsplit

import asyncpg

from headrace.language.json import JsonError, loads
from headrace.spec.query import Query
from headrace.steps.chunk import CHUNK_SIZE
from headrace.steps.errors import BadMessage, StepError
from headrace.steps.sql import kinds, session
from headrace.steps.sql.address import Address
from headrace.steps.sql.kinds import Kind
from headrace.steps.sql.session import Conflict, Found, Session, Values
from headrace.steps.sql.table import Column, Rows, Table

_SETTINGS = {
    "application_name": "headrace",
    "TimeZone": "UTC",
    "DateStyle": "ISO",
    "IntervalStyle": "iso_8601",
}
_FILE_OPTIONS = ("sslrootcert", "sslcert", "sslkey", "sslcrl")

# By the start of the SQLSTATE.
_BAD_VALUE = ("21000", "22", "23", "44", "54000", "P0001")
_CONNECTION_LOST = ("08", "57P01", "57P02", "57P05", "40003", "25P03")
_TRY_LATER = ("40", "53", "55P03", "57014", "57P03", "58")
_READ_ONLY = "25006"


def _or_infinity(kind: Kind) -> Kind:
    return replace(
        kind, convert=lambda value: value if value in ("infinity", "-infinity") else kind.convert(value)
    )


_KINDS = {
    **dict.fromkeys(["smallint", "integer", "bigint"], kinds.INTEGER),
    **dict.fromkeys(["numeric", "real", "double precision", "money"], kinds.NUMBER),
    **dict.fromkeys(["text", "character varying", "bpchar", "name", "citext"], kinds.TEXT),
    **dict.fromkeys(["timestamp without time zone", "timestamp with time zone"], _or_infinity(kinds.MOMENT)),
    **dict.fromkeys(["time without time zone", "time with time zone"], kinds.TIME_OF_DAY),
    **dict.fromkeys(["json", "jsonb"], kinds.JSON),
    "boolean": kinds.BOOLEAN,
    "date": _or_infinity(kinds.DAY),
    "bytea": Kind(lambda value: "\\x" + kinds.BINARY.convert(value).hex()),
}


def _numeric(text: str) -> Decimal | float:
    return Decimal(text) if text[-1].isdigit() else float(text)


def _or_text(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    """What Python has no value for stays in the server's words: infinity, 24:00:00, a year BC."""

    def decode(text: str) -> Any:
        try:
            return parse(text)
        except ValueError:
            return text

    return decode


# The types for which asyncpg's own reading loses something: digits, months, a JSON value's structure.
_DECODERS = {
    "numeric": _numeric,
    "float4": float,
    "interval": str,
    **dict.fromkeys(["json", "jsonb"], loads),
    **dict.fromkeys(["timestamp", "timestamptz"], _or_text(datetime.fromisoformat)),
    **dict.fromkeys(["time", "timetz"], _or_text(time.fromisoformat)),
    "date": _or_text(date.fromisoformat),
}

# The name of the type `given.oid`, with no domain or length in it: a cast to either would cut text short.
_BASE_TYPE = """(
    WITH RECURSIVE layers (oid, brackets, depth) AS (
        SELECT given.oid, '', 0
        UNION ALL
        SELECT CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END,
               CASE typtype WHEN 'd' THEN brackets ELSE '[]' END, depth + 1
        FROM layers JOIN pg_type USING (oid) WHERE typtype = 'd' OR typinput = 'array_in'::regproc
    )
    SELECT format_type(oid, -1) || brackets FROM layers ORDER BY depth DESC LIMIT 1
)"""
_BASE_TYPES = f"SELECT ARRAY(SELECT {_BASE_TYPE} FROM unnest($1::oid[]) AS given (oid))"
_TABLE = """
    SELECT c.oid, c.oid::regclass::text AS quoted,
           c.relkind IN ('r', 'p') AND NOT c.relrowsecurity AND NOT c.relhasrules AS can_copy
    FROM pg_class c WHERE c.oid = coalesce(to_regclass($1), to_regclass($2))
"""
_COLUMNS = f"""
    SELECT a.attname, format_type(a.atttypid, a.atttypmod) AS type, a.attgenerated <> '' AS generated,
           {_BASE_TYPE} AS cast
    FROM pg_attribute a JOIN pg_type given ON given.oid = a.atttypid
    WHERE a.attrelid = $1 AND a.attnum > 0 AND NOT a.attisdropped ORDER BY a.attnum
"""
_KEYS = """
    SELECT i.indisprimary, ARRAY(
        SELECT attname::text FROM pg_attribute
        WHERE attrelid = i.indrelid AND attnum = ANY (i.indkey[0 : i.indnkeyatts - 1])
    ) AS names
    FROM pg_index i WHERE i.indrelid = $1 AND i.indisunique AND i.indpred IS NULL AND i.indexprs IS NULL
"""

_WORTH_COPYING = 50  # rows
_ARRAY_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"'})
_COPY_ESCAPES = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"})


class Driver(Session):
    begin = "BEGIN; SET CONSTRAINTS ALL IMMEDIATE"

    def __init__(self, connection: asyncpg.Connection) -> None:
        self._connection = connection
        self._typed: dict[Query, tuple[str, dict[str, str]]] = {}
        self._met_conflict = False

    @classmethod
    async def open(cls, address: Address) -> Self:
        _check_files(address.url)
        with _translated(connected=False):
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
            for name, decoder in _DECODERS.items():
                await connection.set_type_codec(name, schema="pg_catalog", encoder=str, decoder=decoder)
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
        with _translated():
            await self._connection.execute(sql)

    async def execute(self, query: Query, values: Values, limit: int) -> Found:
        if limit and query.reads_only:
            query = _limited(query, limit)
        with _translated():
            arguments = await self._bind(query, values)
            if limit:
                return _found(await self._connection.fetch(*arguments))
            await self._connection.execute(*arguments)
        return _found([])

    async def stream(self, query: Query, values: Values) -> AsyncGenerator[Found, None]:
        with _translated(reading=True):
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
                arguments.append(_kind(type).value(values[name]))
            except ValueError as error:
                refusal = kinds.refusal(values[name], error)
                raise BadMessage(f"parameter :{name} ({type}): {refusal}") from None
        return [statement, *_texts(arguments)]

    async def _with_casts(self, query: Query) -> tuple[str, dict[str, str]]:
        """The statement, and the type that the server says each parameter must have."""
        numbers = {name: f"${number}" for number, name in enumerate(dict.fromkeys(query.names), 1)}
        inferred = await self._infer_types(query.render(numbers.__getitem__)) if numbers else []
        types = dict(zip(numbers, chain(inferred, repeat("text")), strict=False))
        return query.render(lambda name: f"({numbers[name]}::text::{types[name]})"), types

    async def _infer_types(self, sql: str) -> list[str]:
        """In `:a IS NULL OR x = :a` the server would give up at the first use, so that one is left out."""
        prepared = await self._connection.prepare(re.sub(r"(?i)\$\d+(?=\s+IS\s+(NOT\s+)?NULL)", "NULL", sql))
        oids = [each.oid for each in prepared.get_parameters()]
        return list(await self._connection.fetchval(_BASE_TYPES, oids))

    async def describe(self, table: str) -> Table:
        exact = ".".join(map(self.quote, session.name_parts(table)))
        with _translated():
            found = await self._connection.fetchrow(_TABLE, exact, exact.lower())
            if found is None:
                raise session.no_such_table(table)
            columns = await self._connection.fetch(_COLUMNS, found["oid"])
            keys = await self._connection.fetch(_KEYS, found["oid"])
        return Table(
            table,
            found["quoted"],
            {
                name: Column(name, _kind(cast), type, cast, generated)
                for name, type, generated, cast in columns
            },
            primary_key=next((names for primary, names in keys if primary), []),
            unique_keys=[names for _, names in keys],
            can_copy=found["can_copy"],
        )

    async def load(self, table: Table, rows: Rows, conflict: Conflict | None) -> int:
        """COPY is twice as fast as INSERT but knows no ON CONFLICT, so it serves until a key is met again."""
        if self._met_conflict or not table.can_copy or len(rows) < _WORTH_COPYING:
            return await self.insert(table, rows, conflict)
        with _translated():
            statement = f"COPY {table.quoted} ({self.listed(rows.names)}) FROM STDIN"
            try:
                await self._connection._copy_in(statement, _copy_data(rows), None)
            except asyncpg.UniqueViolationError:
                self._met_conflict = True
                raise
        return len(rows)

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
        with _translated():
            status = await self._connection.execute(statement, *map(_texts, rows.values))
        return int(status.split()[-1])

    async def column_at_fault(self, row: Rows) -> str | None:
        """Has the server read each value alone, as its column's type."""
        for column, values in zip(row.columns, row.values, strict=True):
            probe = f"SELECT FROM json_to_record(json_build_object('v', $1::text)) AS r (v {column.type})"
            try:
                with _translated():
                    await self._connection.execute(probe, *_texts(values))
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


def _kind(type: str) -> Kind:
    if type.endswith("[]"):
        return Kind(partial(_array, _kind(type.removesuffix("[]"))))
    return _KINDS.get(type, kinds.OTHER)


def _array(element: Kind, value: Any) -> str:
    if not isinstance(value, list):
        raise ValueError("is not a list")

    def literal(item: Any) -> str:
        if isinstance(item, list) and element is not kinds.JSON:
            return _array(element, item)
        converted = element.value(item)
        return "NULL" if converted is None else f'"{str(converted).translate(_ARRAY_ESCAPES)}"'

    return "{" + ",".join(map(literal, value)) + "}"


def _texts(values: list[Any]) -> list[Any]:
    return [None if value is None else str(value) for value in values]


async def _copy_data(rows: Rows) -> AsyncGenerator[bytes, None]:
    """In pieces, so that the server stores one while the next is made. It refuses broken text itself."""
    for start in range(0, len(rows), CHUNK_SIZE):
        columns = (_for_copy(values[start : start + CHUNK_SIZE]) for values in rows.values)
        lines = "\n".join(map("\t".join, zip(*columns, strict=True))) + "\n"
        yield lines.encode(errors="surrogatepass")


def _for_copy(values: list[Any]) -> list[str]:
    if set(map(type, values)) == {str}:
        whole = "".join(values)
        if not any(special in whole for special in "\\\t\n\r"):
            return values
    return ["\\N" if value is None else str(value).translate(_COPY_ESCAPES) for value in values]


def _last_of_each_key(rows: Rows, key: list[str]) -> Rows:
    """One statement may not update a row twice. A key with a NULL in it never conflicts."""
    if not set(key) <= set(rows.names):
        return rows
    keys = zip(*(rows.values[rows.names.index(name)] for name in key), strict=True)
    last = {place if None in value else value: place for place, value in enumerate(keys)}
    return rows if len(last) == len(rows) else rows.pick(sorted(last.values()))


def _found(records: list[asyncpg.Record]) -> Found:
    return Found(list(records[0].keys()) if records else [], records)


@contextmanager
def _translated(*, connected: bool = True, reading: bool = False) -> Iterator[None]:
    try:
        yield
    except asyncpg.PostgresError as error:
        state = error.sqlstate or ""
        cause = "; ".join(filter(None, [error.message or str(error), _detail(error), error.hint]))
        if state.startswith(_BAD_VALUE) and connected:
            raise BadMessage(cause) from None
        if state.startswith(_CONNECTION_LOST):
            raise session.outage(cause, maybe_done=connected) from None
        if state == _READ_ONLY and reading:
            raise session.failure(cause, state, session.WriteRefused) from None
        if state.startswith((*_TRY_LATER, _READ_ONLY)):  # During a failover the address leads to a standby.
            raise session.outage(cause) from None
        raise (session.login_refused() if state.startswith("28") else session.failure(cause, state)) from None
    except (UnicodeError, JsonError) as error:
        raise BadMessage(str(error)) from None
    except asyncpg.UnsupportedClientFeatureError as error:
        raise StepError.plain(f"{error.args[0]}; cast that column to text") from None
    except (OSError, asyncpg.InterfaceError, asyncpg.InternalClientError) as error:
        raise session.outage(str(error) or "timed out", maybe_done=connected) from None


def _detail(error: asyncpg.PostgresError) -> str | None:
    """That of a key names the columns; the others repeat the whole row."""
    if isinstance(error, asyncpg.IndeterminateDatatypeError):
        return "give it one, as in :name::text"
    return error.detail if error.sqlstate in ("23503", "23505", "23P01") else None
