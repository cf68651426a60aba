"""Runs the jobs that a dispatcher gives this pod."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable

from msgspec import Struct

from headrace.broker.cluster.lease import Evicted, Seat
from headrace.broker.cluster.rpc import Run
from headrace.broker.errors import Unavailable
from headrace.broker.formats import Attempt, Fate, Running
from headrace.spec.runs import Outcome, StepCount
from headrace.worker.execution import Work, unpack
from headrace.worker.executor import Workshop
from headrace.worker.flows import Flows
from headrace.worker.recorder import Recorder
from headrace.worker.retry import lost
from headrace.worker.tasks import persistently

log = logging.getLogger(__name__)


class Active(Struct):
    work: Work
    task: asyncio.Task[Attempt]
    cancelled: bool = False  # by a person


class Runner:
    def __init__(self, seat: Seat, flows: Flows, workshop: Workshop, recorder: Recorder) -> None:
        self.term = 0  # of the one dispatcher that it listens to
        self.draining = False
        self.on_free: Callable[[Run], None] | None = None  # told of a completed run ahead of its record
        self.recorder = recorder
        self._loop = asyncio.get_running_loop()
        self._seat = seat
        self._flows = flows
        self._workshop = workshop
        self._active: dict[int, Active] = {}  # by the sequence of the run's first job

    async def sync(self, term: int) -> list[Running] | None:
        """Accepts a new dispatcher. Every run that the answer does not list is in the journal."""
        if term < self.term:
            return None
        self.term, self.on_free = term, None
        running = self.running()
        await self.recorder.flush()
        return running

    def accepts(self, term: int, flow: str) -> bool:
        return term == self.term and flow in self._flows.runnable and self._seat.valid and not self.draining

    def start(self, run: Run, mark: bool) -> None:
        flow = self._flows.runnable[run.flow]
        work = unpack(run, flow)
        if not mark and (attempt := self._workshop.run_now(work)):
            self._record(run, attempt)
            return
        flow.users += 1
        task = self._loop.create_task(self._run_marked(work) if mark else self._workshop.run(work))
        active = self._active[run.jobs[0].seq] = Active(work, task)
        task.add_done_callback(lambda _: self._ended(active))
        self._seat.touch()

    async def _run_marked(self, work: Work) -> Attempt:
        await persistently(self._seat.renew)
        return await self._workshop.run(work)

    def _ended(self, active: Active) -> None:
        work, task = active.work, active.task
        del self._active[work.run.jobs[0].seq]
        work.flow.users -= 1
        self._seat.touch()
        if active.cancelled and task.cancelled():
            attempt = work.attempt(Outcome.CANCELLED, Fate.AGAIN)  # The gateway has removed the job itself.
        elif task.cancelled() or isinstance(task.exception(), Evicted):
            attempt = work.attempt(
                Outcome.FAILED, Fate.AGAIN, lost("the worker lost touch with NATS and stopped")
            )
        else:
            attempt = task.result()
        self._record(work.run, attempt)

    def _record(self, run: Run, attempt: Attempt) -> None:
        if self.recorder.add(attempt) and attempt.fate is Fate.DONE and self.on_free:
            self.on_free(run)
        if failure := attempt.failure:
            fields = {
                "job": attempt.job,
                "flow": attempt.flow,
                "attempt": attempt.number,
                "next": attempt.fate.name,
            }
            log.warning("run failed: %s", failure.summary, extra=fields)

    async def cancel(self, seq: int) -> bool:
        """Stops the run that has this job, unless it is sending its results. Returns once it is on record."""
        for active in list(self._active.values()):
            if any(job.seq == seq for job in active.work.run.jobs):
                if not active.work.sending:
                    active.cancelled = True
                    active.task.cancel()
                await asyncio.wait([active.task])
                await self.recorder.flush()
                return True
        return False

    async def guard(self) -> None:
        """Stops every run whenever the seat lapses, before anyone may start its job elsewhere."""
        while True:
            await asyncio.sleep(max(0.1, self._seat.valid_until - time.monotonic()))
            if not self._seat.valid:
                await self.stop()

    async def stop(self) -> None:
        for active in self._active.values():
            active.task.cancel()
        await self._await_runs()

    async def drain(self) -> None:
        """Takes no more runs, and returns once those in progress have ended."""
        self.draining = True
        with contextlib.suppress(Unavailable):
            await self._seat.renew()
        await self._await_runs()

    async def _await_runs(self) -> None:
        if self._active:
            await asyncio.wait([active.task for active in self._active.values()])

    def running(self) -> list[Running]:
        return [active.work.running() for active in self._active.values()]

    def steps(self) -> dict[str, list[StepCount]]:
        """The live counts of each flow's newest run."""
        return {active.work.run.flow: active.work.counts for active in self._active.values()}
