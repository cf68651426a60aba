from dataclasses import dataclass
from typing import Any

from headrace.spec.steps import sql
from headrace.steps.core.base import AsyncStep, Chunks
from headrace.steps.core.chunk import Chunk
from headrace.steps.core.context import Context
from headrace.steps.core.errors import BadMessage, StepError, Transient
from headrace.steps.sql.address import Address, resolve
from headrace.steps.sql.base import DatabaseStep
from headrace.steps.sql.session import Conflict, safe_to_repeat
from headrace.steps.sql.store import WriteResult, store
from headrace.steps.sql.table import Table


@dataclass
class _RunCache:
    """Each run describes the table again, so that a change to it applies at once."""

    described: tuple[Address, Table] | None = None


class WriteSql(DatabaseStep[sql.WriteSql], AsyncStep[sql.WriteSql]):
    async def process(self, chunk: Chunk, context: Context) -> Chunks:
        stored = WriteResult() if context.dry_run else await self._write(chunk.messages, context)
        if self.spec.on_conflict == "Ignore":
            context.tally("ignored", stored.ignored)
        for index, problem in sorted(stored.problems.items()):
            context.reject(chunk.messages[index], BadMessage(problem), chunk.origin(index))
        if stored.problems:
            chunk = chunk.pick(index for index in range(len(chunk.messages)) if index not in stored.problems)
        if context.dry_run:
            for message in chunk.messages:
                context.show({"table": self.spec.table, "row": message})
        yield chunk

    async def _write(self, messages: list[Any], context: Context) -> WriteResult:
        """Never repeats rows that may be stored, even under `retry`: they would conflict with themselves."""

        async def attempt() -> WriteResult | Transient:
            try:
                return await self._store(messages, context)
            except Transient as error:
                if error.maybe_done:
                    return error
                raise

        outcome = await context.retry(attempt)
        if isinstance(outcome, Transient):
            raise outcome
        return outcome

    async def _store(self, messages: list[Any], context: Context) -> WriteResult:
        address, run = resolve(self.spec.url, context), context.local(_RunCache)
        async with self._pool.session(address) as session:
            if run.described is None or run.described[0] != address:
                with safe_to_repeat():
                    run.described = address, await session.describe(self.spec.table)
            table = run.described[1]
            return await store(session, table, self._conflict(table), messages)

    def _conflict(self, table: Table) -> Conflict | None:
        key = table.key(self.spec.key)
        if not key and self.spec.on_conflict == "Update":
            raise StepError.plain(
                f"`onConflict: Update` needs a key, but the table {table.name!r} has no primary key; "
                "add one, or name the columns of a unique index in `key`"
            )
        if not key or self.spec.on_conflict == "Fail":
            return None
        return Conflict(key, update=self.spec.on_conflict == "Update")
