"""Starts jobs on pods, under the queue's cap and rate, and takes in their ends."""

import asyncio
import math
import time

from headrace.broker.cluster import rpc as calls
from headrace.broker.cluster.rpc import Run
from headrace.broker.errors import Unavailable
from headrace.broker.formats import Entry
from headrace.broker.nats.stream import batches
from headrace.spec import QueueSpec
from headrace.worker.books import LEAVING, Books
from headrace.worker.crew import Crew, Member
from headrace.worker.office import Office
from headrace.worker.pace import Pace
from headrace.worker.scheduler import SUSPECT, Scheduler

STARTS_PER_TURN = 64  # before the event loop gets a turn, in which records go out


class Dispatch:
    def __init__(
        self, office: Office, term: int, spec: QueueSpec, crew: Crew, scheduler: Scheduler, books: Books
    ) -> None:
        self.starved = False  # A worker is free, and no job in memory can start.
        self._office = office
        self._term = term
        self._workers = spec.workers if spec.active and not spec.paused else 0
        self._per_pod = spec.workers_per_pod
        self._pace = spec.rate_limit and Pace(spec.rate_limit, books.ledger.started_at, time.time())
        self._crew = crew
        self._own = crew.own
        self._runner = office.runner
        self._scheduler = scheduler
        self._books = books
        self._next: Run | None = None  # taken, and waiting for a pod
        self._loop = asyncio.get_running_loop()
        self._soon = False
        self._passed = asyncio.Event()
        self._timer: asyncio.TimerHandle | None = None
        self._handovers: set[asyncio.Task[None]] = set()

    def stop(self) -> None:
        self._workers = 0
        for task in self._handovers:
            task.cancel()

    def poke(self) -> None:
        if not self._soon:
            self._soon = True
            self._loop.call_soon(self._pump)

    def jobs_arrived(self) -> None:
        """Like `poke`, but spares the first of them a turn of the event loop."""
        self.starved = False
        if not self._soon:
            self._soon = True
            self._pump()

    async def next_pass(self) -> None:
        """Returns when it has next looked for jobs to start, which it does at least with each save."""
        await self._passed.wait()

    def _pump(self) -> None:
        """Starts all that can start now."""
        abroad: dict[Member, list[Run]] = {}
        mark = self._office.careful > 0 or bool(self._pace and self._pace.slow)
        now = time.time()
        for _ in range(STARTS_PER_TURN):
            if not (chosen := self._choose(now)):
                self._soon = False
                break
            member, run = chosen
            self._crew.give(member, [job.seq for job in run.jobs], alone=run.deaths >= SUSPECT)
            if self._office.careful:
                self._office.careful -= 1
            if member is not self._own:
                abroad.setdefault(member, []).append(run)
            elif self._runner.accepts(self._term, run.flow):
                self._runner.start(run, mark)
            else:
                self._take_back(member, [run])
        else:
            self._loop.call_soon(self._pump)
        for member, runs in abroad.items():
            for batch in batches(runs, lambda run: sum(len(job.body) for job in run.jobs)):
                self._handovers.add(task := asyncio.create_task(self._hand_over(member, batch, mark)))
                task.add_done_callback(self._handovers.discard)
        self._passed.set()
        self._passed.clear()

    def _choose(self, now: float) -> tuple[Member, Run] | None:
        self.starved = False
        if self._crew.busy >= self._workers or not (member := self._crew.least_busy(self._per_pod)):
            return None
        if self._pace and now < self._pace.next_start:
            self._pump_at(self._pace.next_start)
            return None
        run = self._next or self._scheduler.take(now)
        if run is None:
            self.starved = True
            self._pump_at(self._scheduler.next_time())
            return None
        if run.deaths >= SUSPECT and member.busy:
            self._next = run
            return None
        self._next = None
        if self._pace:
            self._pace.started(now)
        return member, run

    def _pump_at(self, moment: float) -> None:
        if self._timer:
            self._timer.cancel()
        delay = min(max(moment - time.time(), 0.001), 60)
        self._timer = self._loop.call_later(delay, self.poke) if moment < math.inf else None

    async def _hand_over(self, member: Member, runs: list[Run], mark: bool) -> None:
        try:
            if not await calls.to_seat(
                self._office.storage, member.seat, calls.Assign(self._term, runs, mark), bool
            ):
                self._take_back(member, runs)
        except Unavailable:  # The runs stay the pod's, until it reports again or is evicted.
            member.doubted = True
            self._crew.pass_over(member)

    def _take_back(self, member: Member, runs: list[Run]) -> None:
        member.declined = True
        for run in runs:
            seqs = member.runs.pop(run.jobs[0].seq)
            self._crew.free(member, seqs[0])
            for seq in seqs:
                self._scheduler.put_back(seq)
        self._crew.pass_over(member)
        self.poke()

    def free_early(self, run: Run) -> None:
        """A run in this pod has completed, and no other pod has a seat: the next may start at once.

        If the pod dies before the first is on record, both run again, in their order.
        """
        for job in run.jobs:
            self._scheduler.release(job.seq)
        first = run.jobs[0].seq
        self._own.released.add(first)
        self._crew.free(self._own, first)
        self.poke()

    def take_in(self, entry: Entry) -> None:
        books, scheduler = self._books, self._scheduler
        member = self._crew.members.get(entry.seat)
        for attempt in entry.attempts:
            books.count(attempt)
            # A pod that was evicted may still get a record in. Its jobs are no longer its own.
            if member and (seqs := member.runs.pop(attempt.seqs[0], None)):
                books.settle(attempt)
                settle = scheduler.finish if attempt.fate in LEAVING else scheduler.put_back
                for seq in seqs:
                    settle(seq)
                if seqs[0] in member.released:
                    member.released.remove(seqs[0])
                else:
                    self._crew.free(member, seqs[0])
        self.poke()
