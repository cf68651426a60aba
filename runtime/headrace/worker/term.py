"""One term of a dispatcher. On any change or doubt it ends, and the next starts from what is stored."""

import asyncio
import contextlib
import time
from dataclasses import dataclass
from itertools import islice

from headrace.broker import journal
from headrace.broker.catalog import Catalog
from headrace.broker.control import HOLD_SECONDS
from headrace.broker.errors import Unavailable
from headrace.broker.formats import read_entry
from headrace.broker.layout import NO_FLOW, lane_of, place_of
from headrace.broker.line import Line
from headrace.broker.roster import Election, Roster
from headrace.broker.seat import Seat
from headrace.broker.spans import Spans
from headrace.broker.storage import QueueStorage
from headrace.broker.stream import Stored
from headrace.broker.tail import Tail
from headrace.spec import QueueSpec
from headrace.worker.books import Books
from headrace.worker.crew import Crew, Member
from headrace.worker.dispatch import Dispatch
from headrace.worker.flows import Flows
from headrace.worker.runner import Runner
from headrace.worker.scheduler import SUSPECT, Group, Lane, Scheduler
from headrace.worker.takeover import Takeover, sync
from headrace.worker.tasks import beside

SAVE_EVERY = 0.25
TRIM_EVERY = 5.0
MOST_SPANS = 40_000  # of finished jobs still in the line; past it the ledger would grow too large
CAREFUL_STARTS = 300  # after a pod is lost: more than it can have finished without a record


@dataclass
class Office:
    """What a pod brings to each of its terms."""

    storage: QueueStorage
    catalog: Catalog
    epoch: str
    seat: Seat
    election: Election
    flows: Flows
    runner: Runner
    careful: int = 0
    leaving: bool = False


class Term:
    _line: Line
    _scheduler: Scheduler
    _dispatch: Dispatch

    def __init__(self, office: Office, number: int) -> None:
        self._office = office
        self._storage = office.storage
        self._number = number
        self._roster = Roster(office.storage, office.seat, number)
        self._crew = Crew()
        self._news = asyncio.Event()  # from the roster
        self._ended = asyncio.Event()
        self._skip: set[int] = set()  # jobs that the scheduler has had ahead of the line

    async def serve(self) -> None:
        office, roster = self._office, self._roster
        async with beside(roster.follow(self._news.set)):
            await roster.complete.wait()
            hold, self._hold_changes = roster.hold, roster.hold_changes
            takeover = Takeover(self._storage, roster, self._number, office.epoch)
            await takeover.meet_seats()
            self._books = books = await Books.open(self._storage, office.epoch)
            async with Tail(
                self._storage.journal, [f"{self._storage.names.journal}.>"], books.ledger.journal + 1
            ) as tail:
                done = await takeover.replay(books, tail)
                if takeover.evicted:
                    office.careful = CAREFUL_STARTS + sum(
                        len(each.running) for each in takeover.evicted.values()
                    )
                if hold:
                    await self._sit_out(hold, takeover)
                elif office.seat.id in takeover.running:
                    await self._set_up(takeover, done)
                    await self._dispatch_until_ended(tail)

    async def _sit_out(self, hold: int, takeover: Takeover) -> None:
        running = {seat: [seq for run in runs for seq in run.seqs] for seat, runs in takeover.running.items()}
        await self._office.election.answer_hold(hold, running)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(HOLD_SECONDS):
                while self._roster.hold == hold:
                    await self._news.wait()
                    self._news.clear()

    async def _set_up(self, takeover: Takeover, done: Spans) -> None:
        office, books, crew = self._office, self._books, self._crew
        for seat in sorted(
            takeover.running, key=lambda seat: seat != office.seat.id
        ):  # Ours first: it is nearest.
            if seat not in self._roster.seats:
                raise Unavailable("a pod left as the term began")
            crew.members[seat] = Member(seat, self._roster.seats[seat].report)
        self._entry, self._lanes = office.catalog.queues.get(self._storage.name), self._wanted_lanes()
        spec = office.catalog.queue_spec(self._storage.name) if self._entry else QueueSpec(workers=0)
        books.ledger.generation = self._entry.generation if self._entry else 0
        self._line = Line(self._storage, self._lanes, done)
        self._scheduler = Scheduler(self._lanes, spec.workers == 1, books.notes)
        for seat, runs in takeover.running.items():
            for run in runs:
                jobs = await asyncio.gather(*(self._storage.job(seq, books.notes) for seq in run.seqs))
                self._scheduler.adopt([job for job in jobs if job])
                crew.give(crew.members[seat], run.seqs, alone=run.deaths >= SUSPECT)
                books.ledger.started_at = max(books.ledger.started_at, run.started_at)
                self._skip.update(run.seqs)
        kept = [note.kept for _, note in sorted(books.notes.items()) if note.kept]
        self._scheduler.restore([job for job in self._fresh(kept) if place_of(job.subject)[0] in self._lanes])
        self._skip.update(job.seq for job in kept)
        own = crew.members[office.seat.id]
        self._dispatch = Dispatch(
            self._storage, self._number, spec, crew, own, office.runner, self._scheduler, books, self._review
        )
        self._dispatch.careful = office.careful

    def _wanted_lanes(self) -> dict[str, Lane]:
        loaded = {name: flow for name, flow in self._office.flows.loaded.items() if flow.entry.active}
        consumer = self._office.catalog.consumer_of(self._storage.name)
        lanes = {}
        for name in self._crew.runnable(loaded):
            spec = loaded[name].spec
            lanes[lane_of(name)] = Lane(name, spec.stateful)
            if name == consumer and spec.trigger.consume:
                batch = spec.trigger.consume.batch
                size, wait = (batch.size, batch.wait.total_seconds()) if batch else (0, 0)
                lanes[NO_FLOW] = Lane(name, spec.stateful, size, wait)
        return lanes

    async def _dispatch_until_ended(self, tail: Tail) -> None:
        office = self._office
        office.catalog.listeners.append(self._review)
        try:
            self._review()
            async with beside(self._read_line(), self._refill(), self._follow(tail), self._mind_seats()):
                trimmed_at = 0.0
                while not self._ended.is_set():
                    await self._save()
                    if time.monotonic() > trimmed_at + TRIM_EVERY:
                        trimmed_at = time.monotonic()
                        await journal.trim(self._storage, self._books.saved_journal)
                    with contextlib.suppress(TimeoutError):
                        await asyncio.wait_for(self._ended.wait(), SAVE_EVERY)
                    self._review()
                if office.leaving:  # There may be no next term to count the last runs.
                    held = await self._storage.journal.extent()
                    while held.messages and tail.position < held.last_seq:
                        await asyncio.sleep(0.005)
                await self._save()
        finally:
            self._end()
            office.catalog.listeners.remove(self._review)

    def _end(self) -> None:
        self._ended.set()
        self._dispatch.stop()
        self._office.careful = max(0, self._dispatch.careful)
        self._office.runner.on_free = None

    def _review(self) -> None:
        """Ends the term if what it was set up for has changed; otherwise notes who can take work."""
        office, roster, members = self._office, self._roster, self._crew.members
        if self._ended.is_set():
            return
        unsure = False
        for seat, member in list(members.items()):
            if not (seated := roster.seats.get(seat)):
                unsure |= bool(member.runs)
                del members[seat]
            elif seated.report is not member.report:
                unsure |= member.doubted
                member.report, member.declined = seated.report, False
        changed = (
            self._entry != office.catalog.queues.get(self._storage.name)
            or self._lanes != self._wanted_lanes()
        )
        interrupted = roster.deposed or roster.hold_changes != self._hold_changes or office.leaving
        if unsure or changed or interrupted or roster.abandoned() or office.runner.term != self._number:
            self._end()
            return
        self._crew.review({lane.flow for lane in self._lanes.values()})
        office.runner.on_free = self._dispatch.free_early if len(roster.seats) == 1 else None
        self._dispatch.poke()

    async def _mind_seats(self) -> None:
        while True:
            await self._news.wait()
            self._news.clear()
            self._review()
            for seat in self._roster.seats.keys() - self._crew.members.keys():
                await self._office.runner.recorder.flush()  # What was freed early must not be overtaken.
                if await sync(self._storage, seat, self._number):
                    self._end()
                elif seated := self._roster.seats.get(seat):
                    self._crew.members[seat] = Member(seat, seated.report)
                    self._review()

    async def _read_line(self) -> None:
        dispatch, scheduler = self._dispatch, self._scheduler
        async with contextlib.aclosing(self._line.read()) as pages:
            async for jobs in pages:
                for job in self._fresh(jobs):
                    scheduler.add(job)
                dispatch.starved = False
                dispatch.poke()
                while not scheduler.wants_more(dispatch.starved) or len(self._line.done.spans) > MOST_SPANS:
                    await dispatch.next_pass()

    async def _refill(self) -> None:
        scheduler = self._scheduler

        async def refill(group: Group) -> None:
            spill = scheduler.spills[group]
            jobs, resume_at = await self._line.read_again(
                group[1], spill.first, spill.last, 64 + scheduler.batch
            )
            scheduler.refill(group, self._fresh(jobs), resume_at)
            self._dispatch.poke()

        while True:
            await self._dispatch.next_pass()
            await asyncio.gather(*map(refill, list(islice(scheduler.running_low, 16))))

    def _fresh(self, jobs: list[Stored]) -> list[Stored]:
        return [job for job in jobs if job.seq not in self._skip] if self._skip else jobs

    async def _follow(self, tail: Tail) -> None:
        while True:
            for stored in await tail.read():
                self._dispatch.take_in(read_entry(stored.body))
                self._books.ledger.journal = stored.seq

    async def _save(self) -> None:
        if not self._office.seat.valid:
            raise Unavailable("this pod's seat has lapsed")
        floor = self._scheduler.floor(self._line.position)
        self._books.forget_below(self._line.clear_below(floor))
        # With no wait in between, so that all below the floor is in this save before it leaves the line.
        self._line.done = await self._books.save(self._line.done)
        await self._line.sweep(floor)
