"""The step `python`."""

from itertools import count
from zlib import crc32

from headrace.language.json import JsonError, dumps, loads
from headrace.spec.steps import python as spec
from headrace.steps.core.base import AsyncStep, Chunks
from headrace.steps.core.chunk import Chunk
from headrace.steps.core.context import Context
from headrace.steps.core.errors import BadMessage, StepError, Transient
from headrace.steps.python.calls import Call
from headrace.steps.python.pool import Pool
from headrace.steps.python.protocol import End, Load, Part, Start

_numbers = count()


class RunPython(AsyncStep[spec.RunPython]):
    def __init__(self, spec: spec.RunPython) -> None:
        super().__init__(spec)
        self._pool = Pool(Load(spec.source, spec.function))

    async def close(self) -> None:
        await self._pool.close()

    async def process(self, chunk: Chunk, context: Context) -> Chunks:
        progress = _Progress(self._pool, chunk, context)
        try:
            while progress.position < len(chunk.messages):
                part = await context.retry(progress.next_part)
                yield _emitted(part, chunk, context)
                if part.end is End.FAILED:
                    raise StepError(part.error, summary="the code raised an error; the journal has it")
                if part.end is End.DIVERGED:
                    raise Transient.plain(
                        "the generator was called again after an interruption and yielded other messages, "
                        "so it cannot go on where it stopped; the job must start over"
                    )
                if part.end is End.BAD:
                    context.reject(
                        chunk.messages[part.position], BadMessage(part.error), chunk.origin(part.position)
                    )
        finally:
            if progress.call:
                await self._pool.cancel(progress.call)


class _Progress:
    """How far a chunk has come, so that a new call can go on where one has ended."""

    def __init__(self, pool: Pool, chunk: Chunk, context: Context) -> None:
        self.position = 0
        self.call: Call | None = None
        self._pool = pool
        self._context = context
        self._delivered = 0  # outputs of the message at `position`
        self._checksum = 0  # of those outputs
        self._outage: Part | None = None
        origins = chunk.origins
        where = (origins.file, list(origins.lines)) if origins else (None, None)
        self._data = dumps((chunk.messages, context.scope["params"], context.job, *where))

    async def next_part(self) -> Part:
        part, self._outage = self._outage, None
        if part is None:
            part = await self._fetch()
            if self._record(part) and part.end is End.TRANSIENT:
                self._outage = part  # Raised at the next call, once its outputs have been passed on.
            if part is self._outage or part.end is not End.TRANSIENT:
                return part
        summary = "the code met an outage; the journal has the cause"
        raise Transient(part.error, summary=summary, retry_after=part.retry_after, maybe_done=part.maybe_done)

    async def _fetch(self) -> Part:
        while True:
            if not (self.call and self.call.child):
                start = Start(
                    next(_numbers),
                    self._data,
                    self.position,
                    self._delivered,
                    self._checksum,
                    self._context.dry_run,
                )
                self.call = Call(start, self._context.deadline, self.call and self.call.group)
            if part := await self._pool.advance(self.call):
                return part

    def _record(self, part: Part) -> bool:
        """Returns whether the part made progress."""
        for line in part.logs:
            self._context.log(line)
        if part.end is End.DONE:
            self.position, self.call = part.position, None
            return True
        position = part.position + (part.end is End.BAD)
        moved = position != self.position
        if moved:
            self.position, self._delivered, self._checksum = position, 0, 0
        delivered = [output for index, output in part.outputs if index == position]
        self._delivered += len(delivered)
        self._checksum = crc32(b"".join(delivered), self._checksum)
        return moved or bool(delivered)


def _emitted(part: Part, chunk: Chunk, context: Context) -> Chunk:
    messages, indexes = [], []
    for index, output in part.outputs:
        try:
            messages.append(loads(output))
            indexes.append(index)
        except JsonError as error:
            context.reject(chunk.messages[index], error, chunk.origin(index))
    return chunk.derive(messages, indexes)
