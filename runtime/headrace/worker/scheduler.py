"""Which job may start next. Does no I/O, and is told the time."""

import math
from collections import deque
from dataclasses import dataclass
from heapq import heappop, heappush

from msgspec import Struct

from headrace.broker.cluster.rpc import Run
from headrace.broker.formats import Note, envelope_of
from headrace.broker.layout import NO_KEY, place_of
from headrace.broker.nats.stream import BATCH_BYTES, Stored

MIB = 1024 * 1024
WINDOW, WINDOW_BYTES = 1000, 8 * MIB  # read ahead as a matter of course
SPILL, SPILL_BYTES = 10_000, 24 * MIB  # past this, jobs that wait behind their key stay in the line
MOST, MOST_BYTES = 100_000, 48 * MIB  # past this, nothing more is read
PARKED_BYTES = 8 * MIB  # past this, a job that waits for its restart is read again when due
REFILL = 64  # jobs of one group that are read again at a time, at least
SUSPECT = 2  # deaths after which a job runs alone, so that its neighbours are not blamed

Group = tuple[str, str]  # jobs that run one at a time: a flow, and a key's digest or `*` for all its jobs


@dataclass(frozen=True)
class Lane:
    flow: str
    exclusive: bool = False  # Its runs must not overlap.
    batch: int = 0
    batch_wait: float = 0.0


class Slot(Struct, eq=False, gc=False):
    job: Stored
    lane: Lane
    group: Group | None
    taken: bool = False


@dataclass
class Spill:
    """The stretch of the line that holds a group's jobs which are not in memory."""

    first: int
    last: int
    largest: int  # bytes of its largest job


class Scheduler:
    """A job is `add`ed, waits its turn, is `take`n, and then is either `finish`ed or `put_back`."""

    def __init__(self, lanes: dict[str, Lane], serial: bool, notes: dict[int, Note]) -> None:
        self.spills: dict[Group, Spill] = {}
        self.running_low: set[Group] = set()  # spilled groups that need a `refill`
        self.batch = max((lane.batch for lane in lanes.values()), default=0)
        self._lanes = lanes
        self._serial = serial
        self._notes = notes
        self._slots: dict[int, Slot] = {}
        self._unkeyed: dict[str, Lane] = {}  # by subject
        self._groups: dict[Group, deque[Slot]] = {}
        self._ready: list[int] = []  # a heap, as are the next two
        # Ready to go into a batch. A serial queue has one order for all jobs, so there it is the same heap.
        self._pool: list[int] = self._ready if serial else []
        self._timers: list[tuple[float, int]] = []
        self._parked: set[int] = set()
        self._unfetched: list[int] = []
        self._waiting = self._bytes = self._batchable = 0  # of the jobs that are neither taken nor parked
        self._parked_bytes = 0

    @property
    def empty(self) -> bool:
        return not self._slots

    def wants_more(self, starved: bool) -> bool:
        """Whether to read on. `starved` says that a worker is free and nothing can start."""
        if starved and not self._serial:
            return self._waiting + len(self._parked) < MOST and self._bytes < MOST_BYTES
        return self._waiting < WINDOW + self.batch and self._bytes < WINDOW_BYTES

    def add(self, job: Stored) -> None:
        """Takes in the next job of the line."""
        slot = self._slot_for(job)
        if group := slot.group:
            if spill := self.spills.get(group):
                spill.last, spill.largest = job.seq, max(spill.largest, len(job.body))
                return
            if group in self._groups and (self._waiting >= SPILL + self.batch or self._bytes >= SPILL_BYTES):
                self.spills[group] = Spill(job.seq, job.seq, len(job.body))
                return
        self._hold(slot)

    def refill(self, group: Group, jobs: list[Stored], resume_at: int) -> None:
        """Takes in what was read again for a spilled group. Jobs of other groups among it are passed over."""
        for job in jobs:
            if place_of(job.subject)[0] in self._lanes and (slot := self._slot_for(job)).group == group:
                self._hold(slot)
        spill = self.spills[group]
        spill.first = resume_at
        if spill.first > spill.last:
            del self.spills[group]
        if not self._runs_low(group):
            self.running_low.discard(group)

    def refill_size(self, group: Group) -> int:
        """How many jobs to read again: the spilled groups share the memory."""
        share = SPILL_BYTES // len(self.spills) // max(1, self.spills[group].largest)
        return max(1, min(max(REFILL, WINDOW // len(self.spills)) + self.batch, share))

    def _runs_low(self, group: Group) -> bool:
        return group in self.spills and len(self._groups.get(group, ())) <= self.refill_size(group) // 2

    def to_fetch(self, most: int, starved: bool) -> list[int]:
        """Jobs that are due, but whose messages were let go while they waited.

        When nothing can start, the memory limit gives way: the jobs that fill it may be waiting for these.
        """
        return self._unfetched[:most] if starved or self._bytes < MOST_BYTES else []

    def fetched(self, seq: int, job: Stored | None) -> None:
        self._unfetched.remove(seq)
        if job:
            self._slots[seq].job = job
            self._resume(self._slots[seq])
        else:
            self._parked.remove(seq)
            self.finish(seq)

    def adopt(self, jobs: list[Stored]) -> None:
        """Takes in jobs that are running already, before any other is added."""
        for job in jobs:
            if place_of(job.subject)[0] in self._lanes:
                slot = self._slots[job.seq] = self._slot_for(job)
                slot.taken = True
                if slot.group:
                    self._groups.setdefault(slot.group, deque()).append(slot)

    def restore(self, jobs: list[Stored]) -> None:
        """Takes in jobs that are kept outside the line, and so cannot be spilled."""
        for job in jobs:
            if job.seq not in self._slots and place_of(job.subject)[0] in self._lanes:
                self._hold(self._slot_for(job))

    def known(self) -> set[int]:
        return set(self._slots)

    def take(self, now: float) -> Run | None:
        while self._timers and self._timers[0][0] <= now:
            self._unpark(self._slots[heappop(self._timers)[1]])
        heap = self._ready
        if self.batch:
            heap = self._choose_heap(now)
        if not heap or (self._parked and heap[0] > self._barrier()):
            return None
        first = self._slots[heappop(heap)]
        self._mark_taken(first)
        run = Run(first.lane.flow, [first.job])
        if note := self._notes.get(first.job.seq):
            run.attempt, run.deaths = note.attempt, note.deaths
        if first.lane.batch:
            run.batch = True
            if run.deaths < SUSPECT:
                self._fill(run, first, heap, now)
        return run

    def next_time(self) -> float:
        """When time alone may let a job start."""
        due = self._timers[0][0] if self._timers else math.inf
        if (
            self._pool
            and self._pool[0] < self._barrier()
            and (first := self._slots[self._pool[0]]).lane.batch
        ):
            return min(due, _ripe_at(first))
        return due

    def release(self, seq: int) -> None:
        """Lets the next job of its group start."""
        if (slot := self._slots.get(seq)) and (group := slot.group):
            slot.group = None
            members = self._groups[group]
            was_first = members[0] is slot
            members.remove(slot)
            if not members:
                del self._groups[group]
            elif was_first and not members[0].taken:
                self._admit(members[0])
            if self.spills and self._runs_low(group):
                self.running_low.add(group)

    def finish(self, seq: int) -> None:
        """Forgets a job whose end is on record."""
        self.release(seq)
        self._slots.pop(seq, None)

    def put_back(self, seq: int) -> None:
        """Returns a taken job to its place, to start again when its note allows."""
        if slot := self._slots.get(seq):
            slot.taken = False
            self._count(slot, 1)
            if not slot.group or self._groups[slot.group][0] is slot:
                self._admit(slot)

    def floor(self, position: int) -> int:
        """The first sequence in the line that may be unfinished, when it has been read up to `position`."""
        kept = {seq for seq, note in self._notes.items() if note.kept}
        held = min(self._slots.keys() - kept if kept else self._slots, default=position + 1)
        return min(position + 1, held, *(spill.first for spill in self.spills.values()))

    def _slot_for(self, job: Stored) -> Slot:
        if lane := self._unkeyed.get(job.subject):
            return Slot(job, lane, None)
        name, key = place_of(job.subject)
        lane = self._lanes[name]
        if self._serial or (key == NO_KEY and not lane.exclusive):
            if key == NO_KEY:
                self._unkeyed[job.subject] = lane
            return Slot(job, lane, None)
        return Slot(job, lane, (lane.flow, "*" if lane.exclusive else key))

    def _hold(self, slot: Slot) -> None:
        self._slots[slot.job.seq] = slot
        self._count(slot, 1)
        if slot.group:
            members = self._groups.setdefault(slot.group, deque())
            members.append(slot)
            if len(members) > 1:
                return
        self._admit(slot)

    def _admit(self, slot: Slot) -> None:
        """The job is first of its group."""
        if (note := self._notes.get(slot.job.seq)) and (note.blocked or note.due_at):
            self._park(slot, math.inf if note.blocked else note.due_at)
        else:
            self._make_ready(slot)

    def _park(self, slot: Slot, until: float) -> None:
        job = slot.job
        self._count(slot, -1)
        self._parked.add(job.seq)
        heappush(self._timers, (until, job.seq))
        if self._parked_bytes + len(job.body) > PARKED_BYTES:
            slot.job = Stored(job.seq, job.subject, b"")
        self._parked_bytes += len(slot.job.body)

    def _unpark(self, slot: Slot) -> None:
        self._parked_bytes -= len(slot.job.body)
        if slot.job.body:
            self._resume(slot)
        else:
            self._unfetched.append(slot.job.seq)

    def _resume(self, slot: Slot) -> None:
        self._parked.remove(slot.job.seq)
        self._count(slot, 1)
        self._make_ready(slot)

    def _barrier(self) -> float:
        """On a serial queue, no job may pass one that is parked."""
        return min(self._parked) if self._serial and self._parked else math.inf

    def _make_ready(self, slot: Slot) -> None:
        heappush(self._pool if slot.lane.batch else self._ready, slot.job.seq)

    def _mark_taken(self, slot: Slot) -> None:
        slot.taken = True
        self._count(slot, -1)

    def _count(self, slot: Slot, sign: int) -> None:
        self._waiting += sign
        self._bytes += sign * len(slot.job.body)
        if slot.lane.batch:
            self._batchable += sign

    def _choose_heap(self, now: float) -> list[int]:
        if not self._pool or not (first := self._slots[self._pool[0]]).lane.batch:
            return self._ready
        full = self._batchable >= self.batch or self._bytes >= WINDOW_BYTES
        ripe = full or now >= _ripe_at(first)
        if self._serial:  # Another flow's job behind it closes the batch.
            return self._pool if ripe or self._waiting > self._batchable else []
        return self._pool if ripe and not (self._ready and self._ready[0] < self._pool[0]) else self._ready

    def _fill(self, run: Run, first: Slot, heap: list[int], now: float) -> None:
        """Adds to a batch the oldest jobs in the same state as its first, keeping each key's order."""
        state, size = self._state(first, now), len(first.job.body)
        barrier = self._barrier()
        followers = self._followers(first)
        while len(run.jobs) < self.batch:
            slot = (
                followers.pop() if followers else self._slots[heap[0]] if heap and heap[0] < barrier else None
            )
            if slot is None or size + len(slot.job.body) > BATCH_BYTES:
                break
            on_heap = bool(heap) and heap[0] == slot.job.seq
            if slot.taken or self._state(slot, now) != state:
                if on_heap:
                    break
                followers.clear()
                continue
            if on_heap:
                heappop(heap)
                followers = self._followers(slot)
            self._mark_taken(slot)
            run.jobs.append(slot.job)
            size += len(slot.job.body)
        run.jobs.sort(key=lambda job: job.seq)

    def _followers(self, slot: Slot) -> list[Slot]:
        """The jobs behind it in its group, last first."""
        return list(self._groups[slot.group])[self.batch - 1 : 0 : -1] if slot.group else []

    def _state(self, slot: Slot, now: float) -> object:
        note = self._notes.get(slot.job.seq) or _NO_NOTE
        attempt = note.attempt or envelope_of(slot.job).attempt
        return slot.lane, attempt, note.deaths, note.blocked or note.due_at > now


_NO_NOTE = Note()


def _ripe_at(slot: Slot) -> float:
    envelope = envelope_of(slot.job)
    return (envelope.due_at or envelope.queued_at) + slot.lane.batch_wait
