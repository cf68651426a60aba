"""How a dispatcher begins its term: it asks what is running, and reads what has finished."""

import asyncio
import contextlib
import logging
import time
from dataclasses import dataclass, field

from headrace.broker.cluster import rpc as calls
from headrace.broker.cluster.membership import Roster
from headrace.broker.errors import Conflict, Unavailable
from headrace.broker.formats import Attempt, Entry, Fate, Running, SeatReport, read_entry
from headrace.broker.nats.tail import Tail
from headrace.broker.queue import journal
from headrace.broker.spans import Spans
from headrace.broker.storage import QueueStorage
from headrace.spec.runs import Outcome
from headrace.worker.books import Books
from headrace.worker.retry import lost

log = logging.getLogger(__name__)


@dataclass
class Takeover:
    storage: QueueStorage
    roster: Roster
    epoch: str
    # By seat, for each that has accepted the term.
    running: dict[str, list[Running]] = field(default_factory=dict)
    reports: dict[str, SeatReport] = field(default_factory=dict)
    evicted: dict[str, SeatReport] = field(default_factory=dict)

    async def meet_seats(self) -> None:
        """Returns once every seat has accepted the term or is evicted, so that no job runs unknown to us."""
        while True:
            for seat in self.roster.abandoned():
                if report := await self.roster.evict(seat):
                    log.warning(
                        "a worker is lost", extra={"pod": report.pod, "jobs": [r.job for r in report.running]}
                    )
                    self.evicted[seat] = report
            await asyncio.gather(*map(self._meet, self.roster.seats.keys() - self.running.keys()))
            if self.roster.seats.keys() <= self.running.keys():
                self.running = {seat: self.running[seat] for seat in self.roster.seats}
                self.reports = {seat: seated.report for seat, seated in self.roster.seats.items()}
                return
            await asyncio.sleep(0.1)

    async def _meet(self, seat: str) -> None:
        with contextlib.suppress(Unavailable):
            self.running[seat] = await sync(self.storage, seat, self.roster.term)

    async def replay(self, books: Books, tail: Tail) -> Spans:
        """Brings the books up to date with the journal, and returns the finished jobs still in the line."""
        suspects = {seat: list(report.running) for seat, report in self.evicted.items()}
        await self._read_to_end(books, tail, self.running | suspects)
        starts = [run.started_at for runs in (self.running | suspects).values() for run in runs]
        books.ledger.started_at = max([books.ledger.started_at, *starts])
        done = (await books.save(Spans(books.ledger.done))).since(
            (await self.storage.line.extent()).first_seq
        )
        deaths = [
            _death(run, self.evicted[seat].pod)
            for seat, runs in suspects.items()
            for run in runs
            if run.seqs[0] not in done and await self._still_due(run, books)
        ]
        if deaths:
            await journal.record(self.storage, Entry(self.epoch, "", deaths), f"term.{self.roster.term}")
            await self._read_to_end(books, tail, self.running)
            done = await books.save(done)
        return done

    async def _read_to_end(self, books: Books, tail: Tail, running: dict[str, list[Running]]) -> None:
        """Also strikes from `running` the runs that turn out to have ended."""
        end = await self.storage.journal.end()
        while tail.position < end:
            for stored in await tail.read():
                entry = read_entry(stored.body)
                for attempt in entry.attempts:
                    books.count(attempt)
                    if entry.epoch == self.epoch:
                        books.settle(attempt)
                if runs := running.get(entry.seat):
                    ended = {(attempt.seqs[0], attempt.started_at) for attempt in entry.attempts}
                    runs[:] = [run for run in runs if (run.seqs[0], run.started_at) not in ended]
                books.ledger.journal = stored.seq

    async def _still_due(self, run: Running, books: Books) -> bool:
        """Whether a run in a lost seat's last report was cut short, and had not ended since."""
        note = books.notes.get(run.seqs[0])
        if note and (note.blocked or note.attempt > run.attempt or note.deaths > run.deaths):
            return False
        elsewhere = any(other.seqs[0] == run.seqs[0] for runs in self.running.values() for other in runs)
        return not elsewhere and await books.job(run.seqs[0]) is not None


async def sync(storage: QueueStorage, seat: str, term: int) -> list[Running]:
    running = await calls.to_seat(storage, seat, calls.Sync(term), calls.Synced, timeout=2)
    if running.runs is None:
        raise Conflict("a later term has begun")
    return running.runs


def _death(run: Running, pod: str) -> Attempt:
    failure = lost(f"the worker in pod {pod} died or was cut off while it ran this job")
    began = run.job, run.flow, run.attempt, Outcome.FAILED, run.queued_at, run.started_at
    return Attempt(*began, time.time(), [], run.seqs, Fate.DIED, failure=failure, deaths=run.deaths + 1)
