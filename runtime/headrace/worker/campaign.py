"""Makes this pod the queue's dispatcher whenever no other is, one term after another."""

import asyncio
import contextlib
import logging

from headrace.broker.cluster.membership import Election, Roster
from headrace.broker.errors import Conflict, Unavailable
from headrace.broker.nats.tail import Tail
from headrace.broker.queue.control import HOLD_SECONDS
from headrace.worker.books import Books
from headrace.worker.office import Office
from headrace.worker.takeover import Takeover
from headrace.worker.tasks import beside, persistently, within
from headrace.worker.term import Term

log = logging.getLogger(__name__)

CAREFUL_STARTS = 300  # after a pod is lost: more jobs than it can have finished without a record


class Campaign:
    def __init__(self, office: Office, pod: str) -> None:
        self._office = office
        self._election = Election(office.storage, office.seat, pod)
        self._news = asyncio.Event()

    def leave(self) -> None:
        self._office.leaving = True
        self._news.set()

    async def run(self) -> None:
        """Returns once the pod is leaving and has handed over."""
        async with beside(persistently(lambda: self._election.watch(self._news))):
            trouble = None
            while True:
                try:
                    if await self._stand():
                        return
                    trouble = None
                except (Unavailable, Conflict) as error:
                    if str(error) != trouble:
                        log.info("dispatching is interrupted: %s", trouble := str(error))
                    await asyncio.sleep(0.1)

    async def _stand(self) -> bool:
        """Serves a term, or waits for a chance to. Returns whether the pod may go."""
        office, leaving = self._office, self._office.leaving
        self._news.clear()
        if number := await self._election.stand():
            roster = Roster(office.storage, office.seat, number)
            async with beside(roster.follow()):
                await self._serve(roster)
            if leaving := office.leaving:
                await self._election.resign()
        elif not leaving:
            await within(1, self._news)
        return leaving

    async def _serve(self, roster: Roster) -> None:
        office, storage = self._office, self._office.storage
        await roster.complete.wait()
        takeover = Takeover(storage, roster, office.epoch)
        await takeover.meet_seats()
        if takeover.evicted:
            office.careful = CAREFUL_STARTS + sum(len(seat.running) for seat in takeover.evicted.values())
        books = await Books.open(storage, office.epoch)
        async with Tail(storage.journal, [f"{storage.names.journal}.>"], books.ledger.journal + 1) as journal:
            done = await takeover.replay(books, journal)
            if roster.hold_changed:
                return  # The books may be from before the gateway's changes.
            if roster.hold:
                await self._sit_out(roster.hold, takeover)
            elif office.seat.id in takeover.running:
                await Term(office, takeover, books, done).serve(journal)

    async def _sit_out(self, hold: int, takeover: Takeover) -> None:
        running = {seat: [seq for run in runs for seq in run.seqs] for seat, runs in takeover.running.items()}
        await self._election.answer_hold(hold, running)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(HOLD_SECONDS):
                while takeover.roster.hold == hold:
                    await takeover.roster.change()
