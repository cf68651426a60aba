"""Stores a chunk of messages in one transaction, leaving out the rows that the database refuses."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import tee
from typing import Any

from headrace.steps.core.errors import BadMessage, StepError
from headrace.steps.sql.session import SAVEPOINT, Conflict, Refused, Session, rule_for, safe_to_repeat
from headrace.steps.sql.table import Problems, Rows, Table

_LACKS_A_VALUE = re.compile(r"not.null constraint|doesn't have a default value", re.IGNORECASE)
_UPDATE_REMEDY = (
    "`onConflict: Update` needs a value for each NOT NULL column with no default, even in a row that exists: "
    "add the field, or change single columns with UPDATE in a `sql` step"
)


@dataclass
class WriteResult:
    problems: Problems = field(default_factory=dict)
    ignored: int = 0  # rows that were not new


async def store(
    session: Session, table: Table, conflict: Conflict | None, messages: list[Any]
) -> WriteResult:
    """Reports bad rows only after the commit, so that an outage makes no bad message."""
    stored = WriteResult()
    # Batches are converted lazily, so the database stores one while the next is converted.
    to_load, converted = tee(table.rows(messages, stored.problems))
    with safe_to_repeat():
        new = await _load(session, table, conflict, to_load) if table.can_roll_back else None
    batches, refused = list(converted), Refused()
    if sum(map(len, batches)) + len(stored.problems) != len(messages):  # An error has cut converting short.
        raise StepError.plain("some messages could not be turned into rows, so none of their chunk is stored")
    # A commit that got no answer may have happened. To repeat it is harmless only where keys catch the rows.
    keyed = conflict is not None and all(set(conflict.key) <= set(rows.names) for rows in batches)
    if new is None:
        with safe_to_repeat(keyed or table.can_roll_back):
            new = await _insert_valid(session, table, conflict, batches, refused)
    with safe_to_repeat(keyed):
        await _commit(session)
        for row, error in refused:
            cause = await session.explain_refusal(table, row, error)
            stored.problems[row.indexes[0]] = _with_remedy(cause, rule_for(table, row, conflict))
    stored.ignored = sum(map(len, batches)) - len(refused) - new
    return stored


async def _load(
    session: Session, table: Table, conflict: Conflict | None, batches: Iterable[Rows]
) -> int | None:
    """How many rows were new. None if a row was refused, and then nothing is written."""
    await session.begin()
    try:
        return await session.load(table, batches, conflict)
    except BadMessage:
        await session.command("ROLLBACK")
        return None


async def _insert_valid(
    session: Session, table: Table, conflict: Conflict | None, batches: list[Rows], refused: Refused
) -> int:
    if not table.can_roll_back:
        batches = [rows.pick([place]) for rows in batches for place in range(len(rows))]
    await session.begin()
    await session.command(SAVEPOINT)
    return sum(
        [
            await session.insert_valid(table, rows, rule_for(table, rows, conflict), refused)
            for rows in batches
        ]
    )


async def _commit(session: Session) -> None:
    try:
        await session.command("COMMIT")
    except BadMessage as error:
        raise StepError(str(error), summary="a deferred constraint refused the rows") from None


def _with_remedy(error: str, conflict: Conflict | None) -> str:
    is_partial = conflict and conflict.update and _LACKS_A_VALUE.search(error)
    return f"{error}; {_UPDATE_REMEDY}" if is_partial else error
