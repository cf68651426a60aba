from contextlib import aclosing, suppress
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING, Any, cast

from headrace.spec.query import Query
from headrace.spec.steps import sql
from headrace.steps.core.base import BAD_MESSAGE, Chunks, EachMessage
from headrace.steps.core.chunk import Chunk
from headrace.steps.core.context import Context, Scope
from headrace.steps.core.errors import BadMessage, StepError
from headrace.steps.sql.address import Address, resolve
from headrace.steps.sql.base import QueryStep
from headrace.steps.sql.result import Result
from headrace.steps.sql.session import Values, WriteRefused, safe_to_repeat

if TYPE_CHECKING:
    from headrace.steps.sql import sqlite

MOST_ROWS = 10_000  # under `into`
_SLICE_SECONDS = 0.05


class RunSql(QueryStep[sql.RunSql], EachMessage[sql.RunSql]):
    def process(self, chunk: Chunk, context: Context) -> Chunks:
        """Only look-ups go in slices: a statement that writes must not run ahead of a bad message."""
        if self.spec.into and len(chunk.messages) > 1 and not context.dry_run:
            with suppress(BadMessage, StepError):  # `handle` reports them.
                address = resolve(self.spec.url, context, create=True)
                if address.driver == "sqlite" and self._query(address).reads_only:
                    return self._look_up_in_slices(address, chunk, context)
        return super().process(chunk, context)

    async def handle(self, message: Any, scope: Scope, context: Context) -> Any:
        values = self._values(message, scope)
        run = self._dry_run if context.dry_run else self._execute
        return self._with_rows(message, await context.retry(lambda: run(values, context)))

    def _values(self, message: Any, scope: Scope) -> Values:
        if self.spec.into and not (message is None or isinstance(message, dict)):
            raise BadMessage("`into` needs a message that is an object; make one with `map`")
        values: Values = self._parameters.evaluate(message, scope)
        return values

    def _messages(self, found: Result, context: Context) -> list[Any]:
        if not self.spec.into:
            return []
        if found.times:
            context.declare_times((self.spec.into, name) for name in found.times)
        return found.messages()

    def _with_rows(self, message: Any, rows: list[Any]) -> Any:
        if not self.spec.into:
            return message
        if len(rows) > MOST_ROWS:
            raise BadMessage(f"`into` takes at most {MOST_ROWS:,} rows; read more with `readSql`")
        return {**(message or {}), self.spec.into: rows}

    async def _look_up_in_slices(self, address: Address, chunk: Chunk, context: Context) -> Chunks:
        async def next_slice() -> list[Any]:
            async with self._pool.session(address) as session:
                work = partial(self._look_up_slice, self._query(address), chunk, context)
                return await cast("sqlite.Driver", session).in_thread(work)

        while chunk.messages:
            outcomes, good = await context.retry(next_slice), []
            for index, outcome in enumerate(outcomes):
                if isinstance(outcome, BAD_MESSAGE):
                    context.reject(chunk.messages[index], outcome, chunk.origin(index))
                else:
                    good.append(index)
            yield chunk.derive([outcomes[index] for index in good], good)
            chunk = chunk.cut(len(outcomes), len(chunk.messages))

    def _look_up_slice(
        self, query: Query, chunk: Chunk, context: Context, execute: "sqlite.Execute"
    ) -> list[Any]:
        """In SQLite's thread: for the first messages, what to pass on or why they are bad."""
        outcomes, end = [], monotonic() + _SLICE_SECONDS
        for index, message in enumerate(chunk.messages):
            try:
                values = self._values(message, context.scope_at(chunk.origin(index)))
                found = execute(query, values, MOST_ROWS + 1)
                outcomes.append(self._with_rows(message, self._messages(found, context)))
            except BAD_MESSAGE as error:
                outcomes.append(error)
            except StepError:
                if not outcomes:
                    raise
                break  # The next slice meets it again, once these are passed on.
            if monotonic() > end:
                break
        return outcomes

    async def _execute(self, values: Values, context: Context) -> list[Any]:
        address = resolve(self.spec.url, context, create=True)
        query = self._query(address)
        async with self._pool.session(address) as session:
            try:
                with safe_to_repeat(query.reads_only and bool(self.spec.into)):
                    found = await session.execute(query, values, MOST_ROWS + 1 if self.spec.into else 0)
            except BadMessage as error:
                refusal = error  # Raised outside, so that the pool keeps the session.
            else:
                if session.in_transaction:
                    raise StepError.plain(
                        "the statement left a transaction open, which was rolled back; "
                        "a procedure that begins one must also commit it"
                    )
                return self._messages(found, context)
        raise refusal

    async def _dry_run(self, values: Values, context: Context) -> list[Any]:
        """A look-up runs, where the database itself stops it from writing. Any other statement is shown."""
        address = resolve(self.spec.url, context)
        query = self._query(address)
        if self.spec.into and query.reads_only:
            with suppress(WriteRefused), safe_to_repeat():
                rows: list[Any] = []
                async with (
                    self._pool.session(address) as session,
                    aclosing(session.stream(query, values)) as chunks,
                ):
                    async for found in chunks:
                        rows += self._messages(found, context)[: MOST_ROWS + 1 - len(rows)]
                return rows
        context.show({"query": self.spec.query, "parameters": values})
        return []
