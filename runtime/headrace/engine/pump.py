"""Moves chunks through a graph.

A step hands a chunk down by calling the steps below it, and goes on when they return. That is the
back-pressure, and why no diamond can deadlock: there is no buffer to fill. Only a join must wait, for
its RIGHT input, and it spools its LEFT input to disk meanwhile.
"""

import asyncio
import logging
from collections.abc import Awaitable
from contextlib import AsyncExitStack, aclosing
from datetime import timedelta
from time import monotonic
from typing import Any, ClassVar

from headrace.engine.context import Deliveries, StepRun
from headrace.engine.contract import Result
from headrace.engine.deadlines import Deadlines
from headrace.engine.graph import Edge, Node
from headrace.engine.run import FlowRun, RunFailed
from headrace.engine.spool import Spool
from headrace.spec.durations import format_duration
from headrace.spec.runs import Failure
from headrace.steps.core.base import TURN, AsyncStep, Chunks, Transform
from headrace.steps.core.chunk import CHUNK_SIZE, Chunk, merge
from headrace.steps.core.errors import StepError
from headrace.steps.core.memory import footprint
from headrace.steps.transforms.join import Join

_log = logging.getLogger(__name__)

_STALL = 0.2  # seconds in one call of a step, after which all runs pause for _REST
_REST = 0.02
_CHUNKS_AHEAD = 10
_CLEANUP_SECONDS = 10
_NOTHING = Chunk([])


def pump_now(run: FlowRun, node: Node, chunk: Chunk) -> None:
    """Takes a chunk through a node and all below it, each of which must be `single_pass`."""
    context, step = StepRun(run, node), node.step
    assert isinstance(step, Transform)
    context.count.taken = len(chunk.messages)
    try:
        deliveries = context.emit(step.apply(chunk, context))
    except Exception as error:
        raise run.failure_at(node, error) from None
    context.count.state = "Done"
    for edge, emitted in deliveries:
        pump_now(run, edge.target, emitted)


def timed_out(run: FlowRun, node: Node, timeout: timedelta) -> Failure:
    error = StepError.plain(f"the run passed its timeout of {format_duration(timeout)}; raise `timeout`")
    return run.failure_at(node, error).failure


class _Stage(StepRun):
    """A step in a run, with the pump's own state for it."""

    ended_sources = 0
    stride = 16  # messages per call of a Transform; it grows while the calls are quick
    lock: asyncio.Lock | None = None
    early: Spool[Chunk] | None = None  # LEFT chunks that came before RIGHT had ended
    has_right = False


class Pump:
    # Shared by all runs, or several slow ones could follow each other with no time to renew a lease.
    _rest_until: ClassVar[float] = 0.0
    _interrupted: Node | None = None

    def __init__(self, run: FlowRun) -> None:
        self._run = run
        self._stages = [_Stage(run, node) for node in run.graph.nodes]

    async def run(self, message: Any, deadlines: Deadlines) -> Result:
        """Takes the message through the graph. Raises nothing but CancelledError."""
        run, task = self._run, asyncio.current_task()
        assert task
        cancellations, self._next_turn = task.cancelling(), monotonic() + TURN
        run.deadline = deadlines.start(task)
        try:
            try:
                if run.graph.parallel:
                    await self._start_together(Chunk([message]))
                else:
                    for edge in run.graph.starts:
                        await self._send(edge, Chunk([message]), last=True)
                if run.commits:
                    await self._commit()
            finally:
                expired = deadlines.stop(task)
        except RunFailed as failed:
            return run.failed(failed.failure)
        except asyncio.CancelledError:
            if not expired or task.cancelling() > cancellations:
                raise
            return run.failed(timed_out(run, self._interrupted or run.graph.nodes[0], deadlines.timeout))
        finally:
            if run.cleanup is not None:
                await self._clean_up(run.cleanup)
        return run.succeeded()

    async def _start_together(self, chunk: Chunk) -> None:
        # Two tasks can reach one step only where branches meet. Locks follow the edges, so none deadlocks.
        for stage in self._stages:
            stage.lock = asyncio.Lock() if len(stage.node.sources) > 1 else None
        try:
            async with asyncio.TaskGroup() as tasks:
                for edge in self._run.graph.starts:
                    tasks.create_task(self._send(edge, chunk, last=True))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def _send(self, edge: Edge, chunk: Chunk | None, last: bool = False) -> None:
        """Gives a step a chunk. With `last`, it also tells the step that this source has ended."""
        node = edge.target
        stage = self._stages[node.index]
        if stage.lock:
            await stage.lock.acquire()
        try:
            if chunk is not None:
                await self._take(stage, edge.held, chunk)
            if last:
                await self._end(stage, edge.held)
        except Exception as error:
            raise self._run.failure_at(node, error) from None
        except asyncio.CancelledError:
            self._interrupted = self._interrupted or node  # The innermost step is cancelled first.
            raise
        finally:
            if stage.lock:
                stage.lock.release()

    def _take(self, stage: _Stage, held: bool, chunk: Chunk) -> Awaitable[None]:
        """Not a coroutine itself, which keeps the stack of the longest flow within Python's limit."""
        step = stage.node.step
        stage.count.state = "Running"
        stage.count.taken += len(chunk.messages)
        if isinstance(step, Transform):
            return self._transform(stage, step, chunk)
        if isinstance(step, Join) and not stage.has_right:
            if held:
                return self._forward(stage, step.hold(chunk, stage))
            stage.early = stage.early or Spool()
            stage.early.add(chunk, footprint(chunk.messages))
            return self._deliver(stage.emit(_NOTHING))
        assert isinstance(step, AsyncStep)
        forward = self._read_ahead if stage.node.reads_ahead else self._forward
        return forward(stage, step.process(chunk, stage))

    async def _end(self, stage: _Stage, held: bool) -> None:
        node = stage.node
        if held:
            assert isinstance(node.step, Join)
            stage.has_right = True
            for chunk in stage.early or ():
                await self._forward(stage, node.step.process(chunk, stage))
            stage.early = None
        stage.ended_sources += 1
        if stage.ended_sources == len(node.sources):
            for chunk in node.step.finish(stage):
                await self._deliver(stage.emit(chunk))
            stage.count.state = "Done"
            for edge in node.edges:
                await self._send(edge, None, last=True)

    async def _transform(self, stage: _Stage, step: Transform[Any], chunk: Chunk) -> None:
        """Gives the step a part of the chunk at a time, so that the event loop gets its turns."""
        start, size, parts = 0, len(chunk.messages), []
        while start < size:
            began = monotonic()
            if began > self._next_turn or began < Pump._rest_until:
                await self._yield_to_loop()
                began = monotonic()
            stop, stage.pause_at = min(start + stage.stride, size), began + TURN
            try:
                parts.append(step.apply(chunk if stop - start == size else chunk.cut(start, stop), stage))
            finally:
                if (took := monotonic() - began) > _STALL:
                    Pump._rest_until = began + took + _REST
            stop, stage.postponed = stop - stage.postponed, 0
            fits = int((stop - start) * TURN / max(took, 1e-6))
            start, stage.stride = stop, max(1, min(fits, stage.stride * 16, 10 * CHUNK_SIZE))
        if stage.node.single_pass:
            stage.count.state = "Done"
        for emitted in merge(parts):
            for piece in emitted.pieces() if step.expands and len(emitted.messages) > size else [emitted]:
                await self._deliver(stage.emit(piece))

    async def _forward(self, stage: _Stage, chunks: Chunks) -> None:
        try:
            async for chunk in chunks:
                await self._deliver(stage.emit(chunk))
        except BaseException:
            await chunks.aclose()
            raise
        if stage.rejected:
            await self._deliver(stage.emit(_NOTHING))

    async def _read_ahead(self, stage: _Stage, chunks: Chunks) -> None:
        """Reads on while the steps below wait, and then gives them all that has gathered as one chunk."""
        ready: asyncio.Queue[Chunk] = asyncio.Queue(_CHUNKS_AHEAD)

        async def forward() -> None:
            while True:
                gathered = [await ready.get(), *(ready.get_nowait() for _ in range(ready.qsize()))]
                for chunk in merge(gathered):
                    await self._deliver(stage.emit(chunk))
                for _ in gathered:
                    ready.task_done()

        async with asyncio.TaskGroup() as tasks, aclosing(chunks):
            passing = tasks.create_task(forward())
            async for chunk in chunks:
                await ready.put(chunk)
                await asyncio.sleep(0)  # Lets them send their request before the reading goes on.
            await ready.join()
            passing.cancel()
        await self._deliver(stage.emit(_NOTHING))

    async def _deliver(self, deliveries: Deliveries) -> None:
        for edge, chunk in deliveries:
            await self._send(edge, chunk)
        if monotonic() > self._next_turn:
            await self._yield_to_loop()

    async def _yield_to_loop(self) -> None:
        # Past the deadline it must really wait, or the run could end before the timer cancels it.
        await asyncio.sleep(0 if monotonic() < self._run.deadline else _REST)
        while (rest := Pump._rest_until - monotonic()) > 0:
            await asyncio.sleep(rest)
        self._next_turn = monotonic() + TURN

    async def _commit(self) -> None:
        for node, commit in self._run.commits or ():
            self._interrupted = node
            try:
                await commit()
            except Exception as error:
                raise self._run.failure_at(node, error) from None

    async def _clean_up(self, cleanup: AsyncExitStack) -> None:
        try:
            async with asyncio.timeout(_CLEANUP_SECONDS):
                await cleanup.aclose()
        except Exception as error:
            _log.warning(
                "cleaning up failed: %s", self._run.clean(repr(error)), extra={"job": self._run.job.id}
            )
