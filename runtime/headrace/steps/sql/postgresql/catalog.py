"""What PostgreSQL says of a table, and of a statement's parameters."""

import re

import asyncpg

from headrace.steps.sql import session
from headrace.steps.sql.postgresql.values import kind_of
from headrace.steps.sql.table import Column, Table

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


async def parameter_types(connection: asyncpg.Connection, sql: str) -> list[str]:
    """In `:a IS NULL OR x = :a` the server would give up at the first use, so that one is left out."""
    prepared = await connection.prepare(re.sub(r"(?i)\$\d+(?=\s+IS\s+(NOT\s+)?NULL)", "NULL", sql))
    oids = [each.oid for each in prepared.get_parameters()]
    return list(await connection.fetchval(_BASE_TYPES, oids))


async def describe(connection: asyncpg.Connection, table: str, quoted: str) -> Table:
    found = await connection.fetchrow(_TABLE, quoted, quoted.lower())
    if found is None:
        raise session.no_such_table(table)
    columns = await connection.fetch(_COLUMNS, found["oid"])
    keys = await connection.fetch(_KEYS, found["oid"])
    return Table(
        table,
        found["quoted"],
        {name: Column(name, kind_of(cast), type, cast, generated) for name, type, generated, cast in columns},
        primary_key=next((names for primary, names in keys if primary), []),
        unique_keys=[names for _, names in keys],
        can_copy=found["can_copy"],
    )
