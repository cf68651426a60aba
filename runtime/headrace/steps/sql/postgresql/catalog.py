"""What PostgreSQL says of a table or a type."""

from typing import Any

from headrace.language.json import loads
from headrace.steps.sql import session
from headrace.steps.sql.postgresql import arrays
from headrace.steps.sql.postgresql.connection import Connection
from headrace.steps.sql.postgresql.values import COMMON_TYPES, Type, kind_of, rows_of
from headrace.steps.sql.table import Column, Table

# Goes down through domains, and through one level of array. An array of arrays keeps its own name.
_TYPES = """
    WITH RECURSIVE layers (given, oid, is_array, depth) AS (
        SELECT oid, oid, false, 0 FROM unnest($1::text::oid[]) AS given (oid)
        UNION ALL
        SELECT given, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END,
               is_array OR typtype <> 'd', depth + 1
        FROM layers JOIN pg_type USING (oid)
        WHERE typtype = 'd' OR (typinput = 'array_in'::regproc AND NOT is_array)
    )
    SELECT DISTINCT ON (given) given,
           CASE WHEN typinput = 'array_in'::regproc THEN format_type(given, -1)
                ELSE format_type(oid, -1) || repeat('[]', is_array::int) END,
           CASE WHEN typtype IN ('b', 'p') THEN typname ELSE '' END, is_array, typdelim,
           EXISTS (SELECT FROM pg_enum WHERE enumtypid = layers.oid AND enumlabel = '')
    FROM layers JOIN pg_type USING (oid) ORDER BY given, depth DESC
"""
_TABLE = """
    SELECT c.oid, c.oid::regclass, c.relkind IN ('r', 'p') AND NOT c.relrowsecurity AND NOT c.relhasrules
    FROM pg_class c WHERE c.oid = coalesce(to_regclass($1::text), to_regclass($2::text))
"""
_COLUMNS = r"""
    SELECT atttypid, attname, format_type(atttypid, atttypmod), attgenerated <> '', atthasdef, attidentity,
           CASE WHEN attidentity <> '' THEN pg_get_serial_sequence(attrelid::regclass::text, attname)
                ELSE substring(pg_get_expr(adbin, adrelid) FROM 'nextval\(+''([^'']+)') END,
           attnotnull
    FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
    WHERE attrelid = $1::text::oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""
_KEYS = """
    SELECT (
        SELECT json_agg(attname) FROM pg_attribute
        WHERE attrelid = i.indrelid AND attnum = ANY (i.indkey[0 : i.indnkeyatts - 1])
    ), i.indisprimary, NOT i.indimmediate
    FROM pg_index i
    WHERE i.indrelid = $1::text::oid AND i.indisunique AND i.indpred IS NULL AND i.indexprs IS NULL
"""


class Catalog:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._types = dict(COMMON_TYPES)

    async def types(self, oids: list[int]) -> list[Type]:
        if unknown := [oid for oid in set(oids) if oid not in self._types]:
            for oid, *fields in await self._fetch(_TYPES, arrays.literal(unknown)):
                self._types[oid] = Type(*fields)
        return [self._types[oid] for oid in oids]

    async def table(self, table: str, quoted: str) -> Table:
        found = await self._fetch(_TABLE, quoted, quoted.lower())
        if not found:
            raise session.no_such_table(table)
        oid, quoted, can_copy = found[0]
        described = await self._fetch(_COLUMNS, str(oid))
        types = await self.types([row[0] for row in described])
        columns = [_column(type, *row[1:]) for type, row in zip(types, described, strict=True)]
        keys = [(loads(names), *flags) for names, *flags in await self._fetch(_KEYS, str(oid))]
        return Table(
            table,
            quoted,
            {column.name: column for column in columns},
            primary_key=next((names for names, primary, _ in keys if primary), []),
            unique_keys=[names for names, *_ in keys],
            deferrable_keys=[names for names, _, deferrable in keys if deferrable],
            can_copy=can_copy and all(type.cast == type.sql for type in types),
        )

    async def _fetch(self, sql: str, *arguments: str) -> list[tuple[Any, ...]]:
        return rows_of(await self._connection.execute(sql, arguments))


def _column(
    type: Type,
    name: str,
    declared: str,
    generated: bool,
    has_default: bool,
    identity: str,
    sequence: str | None,
    not_null: bool,
) -> Column:
    return Column(
        name,
        kind_of(type),
        declared,
        type.cast,
        generated=generated,
        has_default=has_default,
        numbered=sequence is not None and not_null,
        sequence=sequence,
        updatable=identity != "a",  # GENERATED ALWAYS
    )
