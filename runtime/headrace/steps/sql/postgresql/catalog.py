"""What PostgreSQL says of a table, and of a statement's parameters."""

import re

import asyncpg

from headrace.steps.sql import session
from headrace.steps.sql.postgresql.values import kind_of
from headrace.steps.sql.table import Column, Table

# The name of each type, with no domain or length in it: a cast to either would cut text short.
_BASE_TYPES = """
    WITH RECURSIVE layers (given, oid, brackets, depth) AS (
        SELECT DISTINCT oid, oid, '', 0 FROM unnest($1::oid[]) AS given (oid)
        UNION ALL
        SELECT given, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END,
               CASE typtype WHEN 'd' THEN brackets ELSE '[]' END, depth + 1
        FROM layers JOIN pg_type USING (oid) WHERE typtype = 'd' OR typinput = 'array_in'::regproc
    )
    SELECT DISTINCT ON (given) given, format_type(oid, -1) || brackets FROM layers ORDER BY given, depth DESC
"""
_TABLE = """
    SELECT c.oid, c.oid::regclass::text AS quoted,
           c.relkind IN ('r', 'p') AND NOT c.relrowsecurity AND NOT c.relhasrules AS can_copy
    FROM pg_class c WHERE c.oid = coalesce(to_regclass($1), to_regclass($2))
"""
_COLUMNS = """
    SELECT attname, format_type(atttypid, atttypmod), attgenerated <> '', atttypid
    FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""
_KEYS = """
    SELECT i.indisprimary, ARRAY(
        SELECT attname::text FROM pg_attribute
        WHERE attrelid = i.indrelid AND attnum = ANY (i.indkey[0 : i.indnkeyatts - 1])
    ) AS names
    FROM pg_index i WHERE i.indrelid = $1 AND i.indisunique AND i.indpred IS NULL AND i.indexprs IS NULL
"""


async def parameter_types(connection: asyncpg.Connection, sql: str) -> list[str]:
    """In `:a IS NULL OR x = :a` the server would give up at the first use, so that one is left out."""
    prepared = await connection.prepare(re.sub(r"(?i)\$\d+(?=\s+IS\s+(NOT\s+)?NULL)", "NULL", sql))
    return await _base_types(connection, [each.oid for each in prepared.get_parameters()])


async def describe(connection: asyncpg.Connection, table: str, quoted: str) -> Table:
    found = await connection.fetchrow(_TABLE, quoted, quoted.lower())
    if found is None:
        raise session.no_such_table(table)
    columns = await connection.fetch(_COLUMNS, found["oid"])
    casts = await _base_types(connection, [column["atttypid"] for column in columns])
    keys = await connection.fetch(_KEYS, found["oid"])
    return Table(
        table,
        found["quoted"],
        {
            name: Column(name, kind_of(cast), type, cast, generated)
            for (name, type, generated, _), cast in zip(columns, casts, strict=True)
        },
        primary_key=next((names for primary, names in keys if primary), []),
        unique_keys=[names for _, names in keys],
        can_copy=found["can_copy"],
    )


async def _base_types(connection: asyncpg.Connection, oids: list[int]) -> list[str]:
    names = dict(await connection.fetch(_BASE_TYPES, oids))
    return [names[oid] for oid in oids]
