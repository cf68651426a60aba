"""What MySQL says of a table."""

import re
from typing import Any

import asyncmy

from headrace.steps.sql import session
from headrace.steps.sql.mysql.errors import NO_SUCH_TABLE
from headrace.steps.sql.mysql.values import kind_of
from headrace.steps.sql.table import Column, Table

_GENERATED = re.compile("(VIRTUAL|STORED) GENERATED")
_CANNOT_ROLL_BACK = """
    SELECT 1 FROM information_schema.tables JOIN information_schema.engines USING (engine)
    WHERE table_schema = coalesce(%s, database()) AND table_name = %s AND savepoints = 'NO'
"""


async def describe(connection: Any, table: str, quoted: str) -> Table:
    try:
        columns = await _fetch(connection, f"SHOW COLUMNS FROM {quoted}")
    except asyncmy.ProgrammingError as error:
        if error.args[0] == NO_SUCH_TABLE:
            raise session.no_such_table(table) from None
        raise
    keys: dict[str, list[str]] = {}
    for _, repeats, index, _, name, *_ in await _fetch(connection, f"SHOW INDEX FROM {quoted}"):
        if not int(repeats):
            keys.setdefault(index, []).append(name or "an expression")
    return Table(
        table,
        quoted,
        {name: _column(name, type, default, extra) for name, type, _, _, default, extra in columns},
        primary_key=keys.get("PRIMARY", []),
        unique_keys=list(keys.values()),
        can_roll_back=not await _fetch(
            connection, _CANNOT_ROLL_BACK, [None, *session.name_parts(table)][-2:]
        ),
    )


def _column(name: str, type: str, default: object, extra: str) -> Column:
    return Column(
        name,
        kind_of(type),
        type,
        generated=bool(_GENERATED.search(extra)),
        has_default=default is not None,
        numbered="auto_increment" in extra or str(default).startswith("nextval("),
    )


async def _fetch(connection: Any, sql: str, arguments: list[Any] | None = None) -> Any:
    async with connection.cursor() as cursor:
        await cursor.execute(sql, arguments)
        return await cursor.fetchall()
