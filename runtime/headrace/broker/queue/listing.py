"""A queue's jobs as people see them: each with its state, and why it is not starting."""

import asyncio
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

from msgspec import Raw, Struct

from headrace.broker.catalog import Catalog
from headrace.broker.formats import DeadJob, Note, SeatReport, decode, envelope_of, envelope_prefix
from headrace.broker.layout import flow_of, place_of
from headrace.broker.nats.stream import Stored, Stream
from headrace.broker.spans import Spans
from headrace.broker.storage import QueueStorage, running_in, tally

FIRST_PAGE = 128  # messages


class JobState(StrEnum):
    WAITING = "waiting"  # in the line; starts when it is its turn
    RUNNING = "running"  # completes, or fails into one of the states below
    DELAYED = "delayed"  # by its sender, or before a restart; waits again when due
    BLOCKED = "blocked"  # out of restarts; holds its key until a person redrives or cancels it
    DEAD = "dead"  # out of restarts; stays until a person redrives or removes it


class Shelf(StrEnum):
    """Where a job is stored, in the order of a listing."""

    LINE = "line"
    TIMERS = "timers"
    DEAD = "dead"


class Job(Struct):
    id: str
    state: JobState
    reason: str | None
    flow: str | None
    key: str | None
    attempt: int
    queued_at: float
    due_at: float | None
    message: Raw
    error: str | None
    shelf: Shelf
    stored: Stored  # on the dead shelf: its sequence there, with its subject and envelope from the line

    @property
    def cursor(self) -> str:
        return f"{self.shelf}:{self.stored.seq}"


@dataclass
class Listing:
    """A look at one queue. What is running or finished is known as of a quarter of a second before."""

    storage: QueueStorage
    catalog: Catalog
    notes: dict[int, Note]
    seats: list[SeatReport]
    running: set[int]
    done: Spans
    _taken_keys: set[str] = field(default_factory=set)  # the subjects of the keyed jobs listed so far

    @classmethod
    async def of(cls, storage: QueueStorage, catalog: Catalog) -> "Listing":
        catalog.queue_spec(storage.name)
        notes, seats, (ledger, _) = await asyncio.gather(storage.notes(), storage.seats(), storage.ledger())
        return cls(storage, catalog, notes, seats, running_in(seats), Spans(ledger.done))

    async def jobs(
        self, state: JobState | None = None, cursor: str | None = None, id: str | None = None
    ) -> AsyncIterator[Job]:
        """The line in its order, then delayed jobs, then dead ones. Goes on after the job with `cursor`."""
        first, after = _parse(cursor)
        for shelf in list(Shelf)[list(Shelf).index(first) :]:
            async for job in self._on(
                shelf, state, after + 1 if shelf is first else 1, envelope_prefix(id) if id else b""
            ):
                if state in (None, job.state) and id in (None, job.id):
                    yield job

    async def _on(
        self, shelf: Shelf, state: JobState | None, start: int, mention: bytes
    ) -> AsyncIterator[Job]:
        storage, names = self.storage, self.storage.names
        if shelf is Shelf.LINE and state is not JobState.DEAD:
            async for page in self._line(state, start):
                for stored in page:
                    if stored.body.startswith(mention) and stored.seq not in self.done:
                        yield self._in_line(stored)
        elif shelf is Shelf.TIMERS and state in (None, JobState.DELAYED):
            async for page in _scan(storage.timers, f"{names.timers}.at.>", start):
                for stored in page:
                    if stored.body.startswith(mention):
                        yield self._delayed(stored)
        elif shelf is Shelf.DEAD and state in (None, JobState.DEAD):
            async for page in _scan(storage.dead, f"{names.dead}.>", start):
                for stored in page:
                    yield self._dead(stored)

    async def _line(self, state: JobState | None, start: int) -> AsyncIterator[list[Stored]]:
        if state in (None, JobState.WAITING):
            kept = [note.kept for seq, note in sorted(self.notes.items()) if note.kept and seq >= start]
            yield kept
            async for page in _scan(self.storage.line, f"{self.storage.names.line}.>", start):
                yield [stored for stored in page if not (kept and stored in kept)]
        else:  # These are few, and known by their sequences.
            for seq in sorted({*self.running, *self.notes}):
                wanted = seq >= start and self.state_of(seq) is state
                if wanted and (stored := await self.storage.job(seq, self.notes)):
                    yield [stored]

    def state_of(self, seq: int) -> JobState:
        note = self.notes.get(seq)
        if note and note.blocked:
            return JobState.BLOCKED
        if note and note.due_at > time.time():
            return JobState.DELAYED
        return JobState.RUNNING if seq in self.running else JobState.WAITING

    def _in_line(self, stored: Stored) -> Job:
        job = self._job(stored, self.state_of(stored.seq), Shelf.LINE)
        job.due_at = None
        if note := self.notes.get(stored.seq):
            job.attempt, job.error = note.attempt or job.attempt, note.error
        if job.state is JobState.WAITING:
            job.reason = self._why_waiting(job)
        elif job.state is JobState.BLOCKED:
            job.reason = "it has used its restarts and holds its place: redrive or cancel it"
        elif job.state is JobState.DELAYED:
            job.reason, job.due_at = (
                "it holds its place until its restart is due",
                self.notes[stored.seq].due_at,
            )
        if job.key is not None:
            self._taken_keys.add(stored.subject)
        return job

    def _delayed(self, stored: Stored) -> Job:
        job = self._job(stored, JobState.DELAYED, Shelf.TIMERS)
        job.reason = "its restart is not yet due" if job.attempt > 1 else "its delay has not passed"
        return job

    def _dead(self, stored: Stored) -> Job:
        dead = decode(stored.body, DeadJob)
        job = self._job(Stored(stored.seq, dead.subject, dead.envelope), JobState.DEAD, Shelf.DEAD)
        job.attempt, job.error, job.due_at = dead.attempt, dead.error, None
        job.reason = "it failed for good: redrive it to run it again"
        return job

    def _job(self, stored: Stored, state: JobState, shelf: Shelf) -> Job:
        sent = envelope_of(stored)
        flow = flow_of(place_of(stored.subject)[0]) or self._consumer
        return Job(
            sent.id, state, None, flow, sent.key, sent.attempt, sent.queued_at, sent.due_at, sent.message,
            sent.error, shelf, stored,
        )  # fmt: skip

    def _why_waiting(self, job: Job) -> str:
        spec = self.catalog.queue_spec(self.storage.name)
        if not spec.active:
            return "the queue is inactive"
        if spec.paused:
            return "the queue is paused"
        if reason := self._why_flow_waits(job.flow):
            return reason
        if not self.seats:
            return "no worker pod is running"
        if self._barred:
            return "an earlier job holds the queue until its restart or redrive"
        if sum(len(seat.running) for seat in self.seats) >= spec.workers:
            return "every worker is busy"
        if job.stored.subject in self._taken_keys:
            return "an earlier job with its key goes first"
        if spec.rate_limit:
            return "the rate limit spaces out the starts"
        return "it waits for its turn" + ("" if job.key is None else ", behind any earlier job with its key")

    def _why_flow_waits(self, name: str | None) -> str | None:
        if name is None:
            return "no active flow consumes this queue"
        if not (flow := self.catalog.flows.get(name)):
            return f"flow {name!r} does not exist"
        if flow.queue != self.storage.name:
            return f"flow {name!r} has moved to queue {flow.queue!r}: redrive the job to it"
        if not flow.active:
            return f"flow {name!r} is inactive"
        problem = flow.problem or next(
            (seat.problems[name] for seat in self.seats if name in seat.problems), None
        )
        return problem and f"flow {name!r} is stalled: {problem}"

    @cached_property
    def _consumer(self) -> str | None:
        return self.catalog.consumer_of(self.storage.name)

    @cached_property
    def _barred(self) -> bool:
        return self.catalog.is_barred(self.storage.name, tally(self.notes.values(), time.time()))


async def _scan(stream: Stream, subject: str, start: int) -> AsyncIterator[list[Stored]]:
    """Begins with a short page, which is all that most listings need."""
    if first := await stream.page(subject, start, FIRST_PAGE):
        yield first
        async for page in stream.scan(subject, first[-1].seq + 1):
            yield page


def _parse(cursor: str | None) -> tuple[Shelf, int]:
    shelf, _, seq = (cursor or "line:0").partition(":")
    if shelf not in list(Shelf) or not seq.isdecimal():
        raise ValueError("the cursor is not one that a listing gave")
    return Shelf(shelf), int(seq)
