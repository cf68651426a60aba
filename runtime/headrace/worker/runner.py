"""Runs the jobs that a dispatcher gives this pod, and records how each run ended."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable

from msgspec import Struct

from headrace.broker.cluster.lease import Lease
from headrace.broker.cluster.rpc import Run
from headrace.broker.errors import Unavailable
from headrace.broker.formats import Progress
from headrace.broker.layout import NO_FLOW
from headrace.broker.nats.stream import batches
from headrace.broker.queue.events import Announced, Attempt, Fate, Running, Synced
from headrace.broker.queue.journal import JournalWriter
from headrace.broker.storage import QueueStorage
from headrace.spec.runs import Outcome
from headrace.worker.execution import Execution, unpack
from headrace.worker.executor import Executor
from headrace.worker.flows import Flows
from headrace.worker.retry import lost

log = logging.getLogger(__name__)

MOST_LAG = 0.005  # seconds of finished work that a crash may cost
REPORT_EVERY = 0.25  # Runs that end sooner are not worth a write of their own.


class Active(Struct):
    execution: Execution
    task: asyncio.Task[Attempt]
    announced: bool  # The journal has its start.
    cancelled: set[int] = set()  # the jobs that a person has cancelled

    def describe(self) -> Running:
        return self.execution.run.describe(self.execution.started_at)


class Runner:
    def __init__(self, storage: QueueStorage, lease: Lease, flows: Flows, executor: Executor) -> None:
        self.ticket = 0  # Only runs under this one are taken.
        self.draining = False
        self.on_free: Callable[[Run], None] | None = None
        # While the lease has lapsed, its jobs may be someone else's. A renewal will tell.
        self.journal = JournalWriter(storage, lease.id, may_write=lambda: lease.valid)
        self.active: dict[int, Active] = {}  # by the sequence of the run's first job
        self._loop = asyncio.get_running_loop()
        self._now = storage.connection.now
        self._lease = lease
        self._flows = flows
        self._executor = executor
        self._changed = asyncio.Event()

    def sync(self, ticket: int) -> None:
        if ticket > self.ticket:
            self.ticket, self.on_free = ticket, None
            self._announce()
            self.journal.add(Synced(ticket, list(self.active)))

    def _announce(self) -> None:
        unknown = [active for active in self.active.values() if not active.announced]
        for some in batches(unknown, lambda active: active.execution.run.size()):
            self.journal.add(Announced([active.describe() for active in some]))
        for active in unknown:
            active.announced = True

    def accepts(self, ticket: int, run: Run) -> bool:
        if not (flow := self._flows.runnable.get(run.flow)):
            return False
        # The dispatcher learns of an edit of `batch` a moment before or after this pod.
        batch = flow.offer.batch if run.lane == NO_FLOW else 0
        fits = len(run.jobs) <= batch if run.batch else not batch
        return fits and ticket == self.ticket and self._lease.valid and not self.draining

    def start(self, run: Run, announced: bool) -> None:
        flow = self._flows.runnable[run.flow]
        execution = unpack(run, flow, self._now())
        if attempt := self._executor.run_now(execution):
            self._record(run, attempt)
            return
        flow.users += 1
        task = self._loop.create_task(self._executor.run(execution))
        active = self.active[run.jobs[0].seq] = Active(execution, task, announced)
        task.add_done_callback(lambda _: self._ended(active))
        self._changed.set()

    def _ended(self, active: Active) -> None:
        execution, task = active.execution, active.task
        del self.active[execution.run.jobs[0].seq]
        execution.flow.users -= 1
        self._changed.set()
        if not task.cancelled():
            attempt = task.result()
        elif active.cancelled:  # The dispatcher has removed the job itself.
            attempt = execution.cancellation(self._now(), active.cancelled)
        else:
            failure = lost("the worker lost touch with NATS and stopped")
            attempt = execution.attempt(self._now(), Outcome.FAILED, Fate.AGAIN, failure)
        self._record(execution.run, attempt)

    def _record(self, run: Run, attempt: Attempt) -> None:
        self.journal.add(attempt)
        if failure := attempt.failure:
            fields = {
                "job": attempt.job,
                "flow": attempt.flow,
                "attempt": attempt.number,
                "next": attempt.fate.name,
            }
            log.warning("run failed: %s", failure.summary, extra=fields)
        elif self.on_free and not attempt.fate and time.monotonic() - self.journal.behind_since < MOST_LAG:
            self.on_free(run)

    async def report(self) -> None:
        """Lists in the journal the runs that are taking a while, so that a crash is charged to them."""
        while True:
            await self._changed.wait()
            await asyncio.sleep(REPORT_EVERY)
            self._changed.clear()
            self._announce()
            self._lease.touch()

    async def cancel(self, seq: int) -> bool:
        """Stops the run that has this job, unless it is sending its results. Returns once it is on record."""
        for active in list(self.active.values()):
            if any(job.seq == seq for job in active.execution.run.jobs):
                if not active.execution.sending:
                    active.cancelled.add(seq)
                    active.task.cancel()
                await asyncio.wait([active.task])
                await self.journal.flush()
                return True
        return False

    async def stop_when_lease_lapses(self) -> None:
        """That is before anyone may start these jobs elsewhere."""
        while True:
            await asyncio.sleep(max(0.1, self._lease.valid_until - time.monotonic()))
            if not self._lease.valid:
                await self.stop()

    async def stop(self) -> None:
        for active in self.active.values():
            active.task.cancel()
        await self._await_runs()

    async def drain(self) -> None:
        """Takes no more runs, and returns once those in progress have ended."""
        self.draining = True
        with contextlib.suppress(Unavailable):
            await self._lease.renew()
        await self._await_runs()

    async def _await_runs(self) -> None:
        if self.active:
            await asyncio.wait([active.task for active in self.active.values()])

    def progress(self) -> dict[str, Progress]:
        """Of each flow's newest run."""
        newest = {active.execution.run.flow: active.execution for active in self.active.values()}
        return {flow: Progress(each.job.id, each.started_at, each.counts) for flow, each in newest.items()}
