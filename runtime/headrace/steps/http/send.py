"""The step `http`."""

import asyncio
from collections import deque
from itertools import islice
from typing import Any

from headrace.language.json import loads
from headrace.language.values import type_name
from headrace.spec.steps import http as spec
from headrace.steps.core.base import BAD_MESSAGE, Chunks, EachMessage
from headrace.steps.core.chunk import Chunk
from headrace.steps.core.context import Context, Scope
from headrace.steps.core.errors import BadMessage
from headrace.steps.http.client import Client, body_of
from headrace.steps.http.idempotency import Keys
from headrace.steps.http.transport import Request

# Messages leave in order, so a slow request holds back later ones. This many times `concurrency` may wait.
_WINDOW = 4


class Http(EachMessage[spec.Http]):
    def __init__(self, spec: spec.Http) -> None:
        super().__init__(spec)
        whole_message = "{{message}}" if spec.method in ("POST", "PUT", "PATCH") else None
        self._client = Client(spec, whole_message if spec.body is None else spec.body)

    async def close(self) -> None:
        await self._client.close()

    async def handle(self, message: Any, scope: Scope, context: Context) -> Any:
        into, key = self.spec.into, context.local(Keys).next(message, context)
        if into and message is not None and not isinstance(message, dict):
            raise BadMessage(f"`into` needs a message that is a map, not {type_name(type(message))}")
        request = self._client.prepare(message, scope, context)
        request.headers.setdefault("idempotency-key", key)
        # A GET whose reply is kept is a look-up, which the steps below cannot do without.
        if context.dry_run and not (into and request.method == "GET"):
            context.show(_shown(request))
            reply = None
        else:
            reply = await self._client.call(request, context)
        return {**(message or {}), into: reply and body_of(reply, context)} if into else message

    def process(self, chunk: Chunk, context: Context) -> Chunks:
        if self.spec.concurrency == 1:
            return super().process(chunk, context)
        return self._concurrently(chunk, context)

    async def _concurrently(self, chunk: Chunk, context: Context) -> Chunks:
        """Keeps several requests open, and emits their messages in the order in which they came."""
        slots = asyncio.Semaphore(self.spec.concurrency)

        async def handle(index: int) -> Any:
            async with slots:
                return await self.handle(
                    chunk.messages[index], context.scope_at(chunk.origin(index)), context
                )

        started = ((index, asyncio.create_task(handle(index))) for index in range(len(chunk.messages)))
        window = deque(islice(started, _WINDOW * self.spec.concurrency))
        try:
            while window:
                await asyncio.wait([window[0][1]])
                handled, indexes = [], []
                while window and window[0][1].done():
                    index, task = window.popleft()
                    try:
                        handled.append(task.result())
                        indexes.append(index)
                    except BAD_MESSAGE as error:
                        context.reject(chunk.messages[index], error, chunk.origin(index))
                    window.extend(islice(started, 1))
                yield chunk.derive(handled, indexes)
        finally:
            for _, task in window:
                task.cancel()
            await asyncio.gather(*(task for _, task in window), return_exceptions=True)


def _shown(request: Request) -> dict[str, Any]:
    headers = {name: value for name, value in request.headers.items() if name != "authorization"}
    body = request.body and request.body.decode(errors="replace")
    is_json = headers.get("content-type", "").partition(";")[0].endswith("json")
    return {
        "method": request.method,
        "url": str(request.url),
        "headers": headers,
        "body": loads(body) if body and is_json else body,
    }
