"""The shapes that a step can have.

A step is built once per flow spec and serves many runs at once: what belongs to one run lives in
`context.local`. Within a run it is given one chunk at a time. It never sees the failure of another step.
"""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing
from time import monotonic
from typing import Any, ClassVar, Generic, TypeVar

from headrace.language.errors import EvaluationError
from headrace.language.json import JsonError
from headrace.spec.steps.base import StepSpec
from headrace.steps.core.chunk import Chunk
from headrace.steps.core.context import Context, Scope
from headrace.steps.core.errors import BadMessage

Spec = TypeVar("Spec", bound=StepSpec)
Chunks = AsyncGenerator[Chunk, None]

# The errors that fail one message and no more.
BAD_MESSAGE = (BadMessage, EvaluationError, JsonError)

TURN = 0.02  # seconds of work after which the event loop gets a turn
_LINGER = 0.1  # seconds for which a handled message waits for others to share its chunk


class Step(Generic[Spec]):
    def __init__(self, spec: Spec) -> None:
        self.spec = spec

    def finish(self, context: Context) -> Iterable[Chunk]:
        """What the step still holds when its input has ended."""
        return ()

    async def close(self) -> None:
        """Releases what outlives a run, such as a pool, when the spec is replaced or the process ends."""


class Transform(Step[Spec], ABC):
    """Turns a chunk into a chunk, with no waiting."""

    expands: ClassVar[bool] = False  # whether it can emit more messages than it takes

    @abstractmethod
    def apply(self, chunk: Chunk, context: Context) -> Chunk: ...


class AsyncStep(Step[Spec], ABC):
    """A step that awaits. Each time it yields, that chunk and its bad messages go to the next steps."""

    @abstractmethod
    def process(self, chunk: Chunk, context: Context) -> Chunks: ...


class Input(AsyncStep[Spec]):
    """Reads many messages for each one that it takes."""

    @abstractmethod
    def read(self, message: Any, scope: Scope, context: Context) -> Chunks:
        """Raising one of BAD_MESSAGE rejects `message`; a bad row is for `context.reject`."""

    async def process(self, chunk: Chunk, context: Context) -> Chunks:
        for index, message in enumerate(chunk.messages):
            origin = chunk.origin(index)
            try:
                async with aclosing(self.read(message, context.scope_at(origin), context)) as chunks:
                    async for read in chunks:
                        yield read
            except BAD_MESSAGE as error:
                context.reject(message, error, origin)
                yield Chunk([])  # It may have failed slowly and without waiting, so the loop needs a turn.


class EachMessage(AsyncStep[Spec]):
    """Handles one message after another."""

    @abstractmethod
    async def handle(self, message: Any, scope: Scope, context: Context) -> Any:
        """The message to pass on. Raising one of BAD_MESSAGE rejects this one."""

    async def process(self, chunk: Chunk, context: Context) -> Chunks:
        handled, indexes, since = [], [], monotonic()
        for index, message in enumerate(chunk.messages):
            origin = chunk.origin(index)
            try:
                handled.append(await self.handle(message, context.scope_at(origin), context))
                indexes.append(index)
            except BAD_MESSAGE as error:
                context.reject(message, error, origin)
            if monotonic() - since > _LINGER:
                yield chunk.derive(handled, indexes)
                handled, indexes, since = [], [], monotonic()
        yield chunk.derive(handled, indexes)
