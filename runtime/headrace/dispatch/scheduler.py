"""Which job may start next. Does no I/O, and is told the time."""

import math
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field
from heapq import heappop, heappush

from msgspec import Struct

from headrace.broker.cluster.rpc import Run
from headrace.broker.formats import envelope_of
from headrace.broker.layout import NO_KEY, key_in, lane_in
from headrace.broker.nats.stream import BATCH_BYTES, Stored
from headrace.broker.queue.events import Fate
from headrace.broker.queue.state import RetryState

SUSPECT = 2  # crashes after which a job runs in no batch, and beside no other suspect
_PLACES_KEPT = 10_000


@dataclass(frozen=True)
class Lane:
    name: str
    flow: str
    exclusive: bool = False  # Its runs must not overlap.
    batch: int = 0
    batch_wait: float = 0.0


class Group(Struct, eq=False):
    """Jobs that run one at a time: those of a key, of an exclusive flow, or of a serial queue."""

    name: str
    waiting: list[int] = []  # a heap of ranks
    taken: int = 0
    offered: int = 0  # the rank of its next job, while that is ready or parked
    batch: "OpenBatch | None" = None  # which has its taken jobs, and which more of them may join


@dataclass(eq=False)
class OpenBatch:
    run: Run
    kind: tuple[int, int]  # the attempt and the crashes, which all its jobs share
    ripe_at: float
    size: int = 0
    groups: set[Group] = field(default_factory=set)


class Scheduler:
    """A job is `add`ed, waits its turn, is `take`n, and then `end`s or returns to its place.

    A waiting job is only a number here, its rank: twice its sequence, plus one if it runs in batches.
    """

    def __init__(
        self,
        lanes: Mapping[str, Lane],
        serial: bool,
        retries: Mapping[int, RetryState],
        bodies: Mapping[int, Stored],
    ) -> None:
        self.lanes = lanes
        self.serial = serial
        self.batch = max((lane.batch for lane in lanes.values()), default=0)
        self.position = 0  # The jobs below it have been added.
        self.waiting = 0  # added, and not taken
        self.wanted = 0  # a job that could start if it were among the bodies
        self._retries = retries
        self._bodies = bodies
        self._now = 0.0
        self._places: dict[str, tuple[Lane | None, str | None]] = {}
        self._groups: dict[str, Group] = {}
        self._passed_over: set[int] = set()  # withdrawn, or running since before they were added
        self._ready: dict[int, Group | None] = {}
        self._parked: dict[int, tuple[int, Group | None]] = {}  # until a restart or a redrive
        # Heaps, which may still hold jobs that are no longer ready or parked.
        self._singles: list[int] = []
        self._batchable: list[int] = []
        self._suspects: list[int] = []
        self._timers: list[tuple[float, int]] = []
        self._open: dict[tuple[int, int], OpenBatch] = {}

    @property
    def stopped(self) -> bool:
        """Whether no later job could start either."""
        return not self.lanes or (self.serial and bool(self._parked))

    def adopt(self, jobs: Iterable[Stored], running: bool) -> None:
        """Before any is added, notes jobs that are running, or have completed and are not on record."""
        for job in jobs:
            self._passed_over.add(job.seq)
            if running:
                self.hold(job.subject)

    def hold(self, subject: str) -> None:
        """No further job of this subject's group is offered, until `end` is given a job with the subject."""
        if (name := self._place(subject)[1]) is not None:
            self._group(name).taken += 1

    def add(self, jobs: Iterable[tuple[int, str]], position: int) -> None:
        """Takes in the backlog's next jobs, each a sequence and a subject."""
        places, passed_over, retries = self._places, self._passed_over, self._retries
        for seq, subject in jobs:
            lane, name = places.get(subject) or self._place(subject)
            if name is None and lane and not (lane.batch or seq in retries or seq in passed_over):
                self._ready[seq] = None  # What `_enter` would do, for the commonest job.
                self.waiting += 1
                heappush(self._singles, seq)
            elif passed_over and seq in passed_over:
                passed_over.remove(seq)
            elif lane and not (retries and (retry := retries.get(seq)) and retry.leaving):
                self._enter(seq, lane, name)
        self.position = position

    def take(self, now: float, suspect: bool = True) -> Run | None:
        """`suspect` says whether the pod may be given one."""
        self._now, self.wanted = now, 0
        while self._timers and self._timers[0][0] <= now:
            self.resume(heappop(self._timers)[1])
        if suspect and self._suspects and (run := self._take_one(self._suspects)):
            return run
        if self.batch and self._batches_go_first() and (run := self._take_batch()):
            return run
        return self._take_one(self._singles) or (self._take_batch() if self.batch else None)

    def next_time(self) -> float:
        """When time alone may let a job start."""
        due = self._timers[0][0] if self._timers else math.inf
        return min([due, *(batch.ripe_at for batch in self._open.values())])

    def end(self, jobs: list[Stored], returning: Container[int] = ()) -> None:
        """Lets the jobs behind these start. Those that are `returning` take their places again."""
        if not (returning or self._groups):
            return
        groups = []
        for job in jobs:
            lane, name = self._places.get(job.subject) or self._place(job.subject)
            if job.seq in returning:
                self._passed_over.discard(job.seq)
                if lane and job.seq < self.position:  # Otherwise it is added in its turn.
                    self._enter(job.seq, lane, name)
            if name is not None:
                groups.append(self._groups[name])
        for group in groups:
            group.taken -= 1
            self._advance(group)

    def resume(self, seq: int) -> None:
        """For a job whose restart is due, or that has been redriven."""
        if parked := self._parked.pop(seq, None):
            self._make_ready(*parked)

    def withdraw(self, seqs: set[int]) -> None:
        """These jobs, which are not running, will not start."""
        for batch in list(self._open.values()):
            if any(job.seq in seqs for job in batch.run.jobs):
                jobs = self._close(batch).jobs
                self.end(jobs, {job.seq for job in jobs})
        self._passed_over |= seqs
        for seq in seqs:
            if seq in self._ready or seq in self._parked:
                group = self._ready.pop(seq) if seq in self._ready else self._parked.pop(seq)[1]
                self._skip(seq)
                if group:
                    group.offered = 0
                    self._advance(group)

    def forget(self, seqs: set[int]) -> None:
        """For withdrawn jobs that have since been removed, and so will never be added."""
        self._passed_over -= {seq for seq in seqs if seq >= self.position}

    def _place(self, subject: str) -> tuple[Lane | None, str | None]:
        """The job's lane, unless that is not served, and the name of its group, if it has one."""
        lane, key, name = self.lanes.get(lane_in(subject)), key_in(subject), None
        if lane and self.serial:
            name = ""
        elif lane and lane.exclusive:
            name = lane.flow
        elif lane and key != NO_KEY:
            name = f"{lane.flow}.{key}"
        if len(self._places) == _PLACES_KEPT:
            self._places.clear()
        self._places[subject] = lane, name
        return lane, name

    def _group(self, name: str) -> Group:
        return self._groups.get(name) or self._groups.setdefault(name, Group(name))

    def _enter(self, seq: int, lane: Lane, name: str | None) -> None:
        rank = seq + seq + (lane.batch > 0)
        self.waiting += 1
        if name is None:
            self._offer(rank, None)
            return
        group = self._groups.get(name) or self._group(name)
        heappush(group.waiting, rank)
        if not group.offered:
            self._advance(group)

    def _advance(self, group: Group) -> None:
        """Offers the group's next job, if it is that job's turn."""
        if group.offered or (group.taken and not group.batch):
            return
        waiting = group.waiting
        while self._passed_over and waiting and waiting[0] >> 1 in self._passed_over:
            self._skip(heappop(waiting) >> 1)
        if not waiting:
            if not group.taken:
                del self._groups[group.name]
        elif group.batch and not self._may_join_batch(waiting[0]):
            group.batch.ripe_at = 0.0
        else:
            group.offered = heappop(waiting)
            self._offer(group.offered, group)

    def _skip(self, seq: int) -> None:
        self._passed_over.discard(seq)
        self.waiting -= 1

    def _may_join_batch(self, rank: int) -> bool:
        retry = self._retries.get(rank >> 1)
        return bool(rank & 1) and not (retry and (self._must_wait(retry) or retry.crashes >= SUSPECT))

    def _must_wait(self, retry: RetryState) -> bool:
        return retry.fate is Fate.BLOCK or retry.due_at > self._now

    def _offer(self, rank: int, group: Group | None) -> None:
        if self._retries and (retry := self._retries.get(seq := rank >> 1)) and self._must_wait(retry):
            self._parked[seq] = rank, group
            if retry.fate is not Fate.BLOCK:
                heappush(self._timers, (retry.due_at, seq))
        else:
            self._make_ready(rank, group)

    def _make_ready(self, rank: int, group: Group | None) -> None:
        self._ready[seq := rank >> 1] = group
        if self._retries and (retry := self._retries.get(seq)) and retry.crashes >= SUSPECT:
            heappush(self._suspects, seq)
        else:
            heappush(self._batchable if rank & 1 else self._singles, seq)

    def _peek(self, heap: list[int]) -> Stored | None:
        while heap:
            if heap[0] in self._ready:
                if not (job := self._bodies.get(heap[0])):
                    self.wanted = heap[0]
                return job
            heappop(heap)
        return None

    def _claim(self, heap: list[int]) -> Group | None:
        self.waiting -= 1
        if group := self._ready.pop(heappop(heap)):
            group.taken += 1
            group.offered = 0
        return group

    def _take_one(self, heap: list[int]) -> Run | None:
        if not (job := self._peek(heap)):
            return None
        self._claim(heap)
        return self._run_of(job)

    def _run_of(self, job: Stored) -> Run:
        lane = (self._places.get(job.subject) or self._place(job.subject))[0]
        assert lane
        if self._retries and (retry := self._retries.get(job.seq)):
            return Run(
                lane.flow, lane.name, [job], lane.batch > 0, retry.attempt, retry.crashes, retry.interruptions
            )
        return Run(lane.flow, lane.name, [job], lane.batch > 0)

    def _batches_go_first(self) -> bool:
        firsts = [*self._batchable[:1], *(batch.run.jobs[0].seq for batch in self._open.values())]
        return bool(firsts and self._singles) and min(firsts) < self._singles[0]

    def _take_batch(self) -> Run | None:
        """Gathers the oldest jobs into batches, in each group's order. Returns one that is full or ripe."""
        while job := self._peek(self._batchable):
            run, envelope, group = self._run_of(job), envelope_of(job), self._ready[job.seq]
            kind, lane = (run.attempt or envelope.attempt, run.crashes), self.lanes[run.lane]
            if group and group.batch and group.batch.kind != kind:
                return self._close(group.batch)
            if not (batch := self._open.get(kind)):
                ripe_at = min(envelope.waits_since, self._now) + lane.batch_wait
                batch = self._open[kind] = OpenBatch(run, kind, ripe_at)
            elif batch.size + len(job.body) > BATCH_BYTES:
                return self._close(batch)
            else:
                batch.run.jobs.append(job)
            batch.size += len(job.body)
            self._claim(self._batchable)
            if group:
                group.batch = batch
                batch.groups.add(group)
                self._advance(group)
            if len(batch.run.jobs) == lane.batch:
                return self._close(batch)
        if self._batchable:  # The next job's body is on its way.
            return None
        return next((self._close(each) for each in self._open.values() if each.ripe_at <= self._now), None)

    def _close(self, batch: OpenBatch) -> Run:
        del self._open[batch.kind]
        for group in batch.groups:
            if group.offered:
                del self._ready[group.offered >> 1]
                heappush(group.waiting, group.offered)
            group.batch, group.offered = None, 0
        batch.run.jobs.sort(key=lambda job: job.seq)
        return batch.run
