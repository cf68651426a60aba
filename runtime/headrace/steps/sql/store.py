"""Stores a chunk of messages in one transaction, leaving out the rows that the database refuses."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import tee
from typing import Any

from headrace.steps.errors import BadMessage, StepError
from headrace.steps.sql.session import Conflict, Session, safe_to_repeat
from headrace.steps.sql.table import Problems, Rows, Table

_LACKS_A_VALUE = re.compile(r"not.null constraint|doesn't have a default value", re.IGNORECASE)
_UPDATE_REMEDY = (
    "`onConflict: Update` needs a value for each NOT NULL column with no default, even in a row that exists: "
    "add the field, or change single columns with UPDATE in a `sql` step"
)


@dataclass
class Stored:
    problems: Problems = field(default_factory=dict)
    ignored: int = 0  # rows that were not new


async def store(session: Session, table: Table, conflict: Conflict | None, messages: list[Any]) -> Stored:
    """Nothing is reported until the commit, so an outage can make no bad message."""
    stored = Stored()
    writer = _Writer(session, table, conflict)
    # Each batch is converted when it is first asked for, so the database can store the one before meanwhile.
    to_load, converted = tee(table.rows(messages, stored.problems))
    with safe_to_repeat():
        new = await writer.load(to_load) if table.can_roll_back else None
    batches = list(converted)
    # A commit that got no answer may have happened. To repeat it is harmless only where keys catch the rows.
    keyed = conflict is not None and all(set(conflict.key) <= set(rows.names) for rows in batches)
    if new is None:
        with safe_to_repeat(keyed or table.can_roll_back):
            new = await writer.sift(batches)
    with safe_to_repeat(keyed):
        await writer.commit()
        for row, error in writer.refused:
            stored.problems[row.indexes[0]] = await session.column_at_fault(row) or error
    stored.ignored = sum(map(len, batches)) - len(writer.refused) - new
    return stored


class _Writer:
    def __init__(self, session: Session, table: Table, conflict: Conflict | None) -> None:
        self._session = session
        self._table = table
        self._conflict = conflict
        self.refused: list[tuple[Rows, str]] = []

    async def load(self, batches: Iterable[Rows]) -> int | None:
        """How many rows were new. None if a row was refused, and then nothing is written."""
        await self._session.command(self._session.begin)
        try:
            return await self._session.load(self._table, batches, self._conflict)
        except BadMessage:
            await self._session.command("ROLLBACK")
            return None

    async def sift(self, batches: list[Rows]) -> int:
        """Writes the rows that are not refused, and returns how many were new."""
        if not self._table.can_roll_back:
            batches = [rows.pick([place]) for rows in batches for place in range(len(rows))]
        await self._session.command(self._session.begin)
        await self._session.command("SAVEPOINT headrace")
        return sum([await self._sift(rows) for rows in batches])

    async def _sift(self, rows: Rows) -> int:
        """Halves the rows until those that are refused stand alone. The savepoint follows the good ones."""
        try:
            new = await self._session.insert(self._table, rows, self._conflict)
        except BadMessage as error:
            await self._session.command("ROLLBACK TO SAVEPOINT headrace")
            if len(rows) > 1:
                return sum([await self._sift(half) for half in rows.halves()])
            is_partial = self._conflict and self._conflict.update and _LACKS_A_VALUE.search(str(error))
            self.refused.append((rows, f"{error}; {_UPDATE_REMEDY}" if is_partial else str(error)))
            return 0
        await self._session.command("RELEASE SAVEPOINT headrace")
        await self._session.command("SAVEPOINT headrace")
        return new

    async def commit(self) -> None:
        try:
            await self._session.command("COMMIT")
        except BadMessage as error:
            raise StepError(str(error), summary="a deferred constraint refused the rows") from None
