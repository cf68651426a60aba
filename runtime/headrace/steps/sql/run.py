from contextlib import aclosing, suppress
from typing import Any

from headrace.spec.steps import sql
from headrace.steps.base import EachMessage
from headrace.steps.context import Context, Scope
from headrace.steps.errors import BadMessage
from headrace.steps.sql.address import resolve
from headrace.steps.sql.base import QueryStep
from headrace.steps.sql.session import Values, WriteRefused, safe_to_repeat

MOST_ROWS = 10_000  # under `into`


class RunSql(QueryStep[sql.RunSql], EachMessage[sql.RunSql]):
    async def handle(self, message: Any, scope: Scope, context: Context) -> Any:
        into = self.spec.into
        if into and not (message is None or isinstance(message, dict)):
            raise BadMessage("`into` needs a message that is an object; make one with `map`")
        values = self._parameters.evaluate(message, scope)
        run = self._rehearse if context.dry_run else self._execute
        rows = await context.retry(lambda: run(values, context))
        if not into:
            return message
        if len(rows) > MOST_ROWS:
            raise BadMessage(f"`into` takes at most {MOST_ROWS:,} rows; read more with `readSql`")
        return {**(message or {}), into: rows}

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
                return found.messages() if self.spec.into else []
        raise refusal

    async def _rehearse(self, values: Values, context: Context) -> list[Any]:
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
                        rows += found.messages()[: MOST_ROWS + 1 - len(rows)]
                return rows
        context.show({"query": self.spec.query, "parameters": values})
        return []
