from contextlib import aclosing
from typing import Any

from headrace.spec.steps import sql
from headrace.steps.core.base import Chunks, Input
from headrace.steps.core.chunk import Chunk
from headrace.steps.core.context import Context, Scope
from headrace.steps.core.errors import BadMessage, StepError
from headrace.steps.sql.address import resolve
from headrace.steps.sql.base import QueryStep
from headrace.steps.sql.cursor import CursorRead
from headrace.steps.sql.position import Position
from headrace.steps.sql.result import as_json
from headrace.steps.sql.session import Values, safe_to_repeat
from headrace.steps.sql.source import source_id, stable_values


class ReadSql(QueryStep[sql.ReadSql], Input[sql.ReadSql]):
    async def read(self, message: Any, scope: Scope, context: Context) -> Chunks:
        values = self._parameters.evaluate(message, scope)
        if self.spec.cursor:
            _only_once(context)

        async def start() -> tuple[Chunks, Chunk | None]:
            chunks = self._chunks(values, context)
            with safe_to_repeat():
                return chunks, await anext(chunks, None)

        # Once rows have been emitted, a retry would repeat them, so a later outage fails the run.
        first = None
        try:
            chunks, first = await context.retry(start)
            async with aclosing(chunks):
                if first is not None:
                    yield first
                async for chunk in chunks:
                    yield chunk
        except BadMessage as error:
            if first is None and "message" in self._parameters.uses and not self.spec.cursor:
                raise
            raise StepError(str(error), summary="the query met a value that it cannot handle") from None

    async def _chunks(self, values: Values, context: Context) -> Chunks:
        address = resolve(self.spec.url, context)
        query = self._query(address)
        async with self._pool.session(address) as session:
            if not self.spec.cursor:
                async with aclosing(session.stream(query, values)) as chunks:
                    async for found in chunks:
                        context.declare_times(zip(found.times))
                        yield Chunk(found.messages())
                return
            stable = stable_values(self.spec, values, context.scope["params"])
            source = source_id(session.location, self.spec, stable, mysql=session.mysql_syntax)
            start = Position.load(await context.load_state(), self.spec.cursor, source)
            if start.others and start.after is None and not start.seen:
                context.log(
                    "the cursor has no position for this database, query and parameters: reading all rows"
                )
            reading = CursorRead(self.spec, session, query, values, start)
            async with aclosing(reading.messages()) as new:
                async for messages in new:
                    if messages:
                        context.declare_times(zip(reading.times))
                        yield Chunk(messages)
            context.save_state(as_json(reading.end))


def _only_once(context: Context) -> None:
    reads: list[None] = context.local(list)
    if reads:
        raise StepError.plain(
            "a `cursor` is one position, but the step took a second message; remove `from` or `cursor`"
        )
    reads.append(None)
