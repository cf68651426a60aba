"""One term of a dispatcher. On any change or doubt it ends, and the next starts from what is stored."""

import asyncio
import time

from headrace.broker.errors import Unavailable
from headrace.broker.formats import read_entry
from headrace.broker.nats.tail import Tail
from headrace.broker.queue.backlog import Line
from headrace.broker.queue.journal import trim
from headrace.broker.spans import Spans
from headrace.spec import QueueSpec
from headrace.worker.books import Books
from headrace.worker.crew import Crew, Member
from headrace.worker.dispatch import Dispatch
from headrace.worker.feed import Feed
from headrace.worker.office import Office
from headrace.worker.scheduler import SUSPECT, Scheduler
from headrace.worker.takeover import Takeover, sync
from headrace.worker.tasks import beside, within

SAVE_EVERY = 0.25
BURST = 1000  # finished jobs, after which a queue that runs dry is saved and swept at once
TRIM_EVERY = 5.0


class Term:
    def __init__(self, office: Office, takeover: Takeover, books: Books, done: Spans) -> None:
        self._office = office
        self._storage = office.storage
        self._roster = takeover.roster
        self._running = takeover.running
        self._books = books
        self._ended = False
        self._save_now = asyncio.Event()
        self._entry = office.catalog.queues.get(office.storage.name)
        spec = office.catalog.queue_spec(self._entry.name) if self._entry else QueueSpec(workers=0)
        books.ledger.generation = self._entry.generation if self._entry else 0
        self._crew = Crew(office.seat.id, takeover.reports)
        self._lanes = office.lanes(self._crew)
        self._line = Line(office.storage, self._lanes, done, office.epoch, office.seat)
        self._scheduler = Scheduler(self._lanes, spec.workers == 1, books.notes)
        self._dispatch = Dispatch(office, self._roster.term, spec, self._crew, self._scheduler, books)

    async def serve(self, journal: Tail) -> None:
        office = self._office
        await self._adopt()
        feed = Feed(self._line, self._scheduler, self._dispatch, self._books)
        office.catalog.listeners.append(self._review)
        try:
            self._review()
            async with beside(feed.read(), feed.refill(), self._follow(journal), self._mind_seats()):
                await self._keep_saving()
                if office.leaving:  # There may be no next term to count the last runs.
                    end = await self._storage.journal.end()
                    while journal.position < end:
                        await asyncio.sleep(0.005)
                await self._save()
        finally:
            self._end()
            office.catalog.listeners.remove(self._review)

    async def _adopt(self) -> None:
        """Takes charge of the jobs that are running already, and of those kept outside the line."""
        notes = self._books.notes
        for seat, runs in self._running.items():
            for run in runs:
                jobs = await asyncio.gather(*map(self._books.job, run.seqs))
                self._scheduler.adopt([job for job in jobs if job])
                self._line.adopt(run.seqs)
                self._crew.give(self._crew.members[seat], run.seqs, alone=run.deaths >= SUSPECT)
        self._scheduler.restore([note.kept for _, note in sorted(notes.items()) if note.kept])

    def _end(self) -> None:
        self._ended = True
        self._save_now.set()
        self._dispatch.stop()
        self._office.runner.on_free = None

    def _review(self) -> None:
        """Ends the term if what it was set up for has changed; otherwise notes who can take work."""
        if self._ended:
            return
        if not self._crew.update(self._roster.seats) or self._outdated() or self._interrupted():
            self._end()
            return
        self._crew.require({lane.flow for lane in self._lanes.values()})
        self._office.runner.on_free = self._dispatch.free_early if len(self._roster.seats) == 1 else None
        self._dispatch.poke()

    def _outdated(self) -> bool:
        entry = self._office.catalog.queues.get(self._storage.name)
        return entry != self._entry or self._office.lanes(self._crew) != self._lanes

    def _interrupted(self) -> bool:
        office, roster = self._office, self._roster
        deposed = roster.deposed or office.runner.term != roster.term
        return deposed or roster.hold_changed or office.leaving or bool(roster.abandoned())

    async def _mind_seats(self) -> None:
        roster, members = self._roster, self._crew.members
        while True:
            self._review()
            if not (seat := next(iter(roster.seats.keys() - members.keys()), None)):
                await roster.change()
                continue
            await self._office.runner.recorder.flush()  # What was freed early must not be overtaken.
            if await sync(self._storage, seat, roster.term):
                raise Unavailable("a pod that joined was running jobs already")
            if seat in roster.seats:
                members[seat] = Member(seat, roster.seats[seat].report)

    async def _follow(self, journal: Tail) -> None:
        while True:
            for stored in await journal.read():
                self._dispatch.take_in(read_entry(stored.body))
                self._books.ledger.journal = stored.seq
            if self._scheduler.empty and self._books.unsaved >= BURST:
                self._save_now.set()

    async def _keep_saving(self) -> None:
        trimmed_at = 0.0
        while not self._ended:
            self._save_now.clear()
            await self._save()
            if time.monotonic() > trimmed_at + TRIM_EVERY:
                trimmed_at = time.monotonic()
                await trim(self._storage, self._books.saved_journal)
            await within(SAVE_EVERY, self._save_now)
            self._review()

    async def _save(self) -> None:
        if not self._office.seat.valid:
            raise Unavailable("this pod's seat has lapsed")
        line, floor = self._line, self._scheduler.floor(self._line.position)
        self._books.forget_below(line.clear_below(floor))
        line.done = await self._books.save(line.done)  # First: failed jobs are copied out of the line in it.
        if await line.sweep(floor):
            line.done = await self._books.save(line.done)
