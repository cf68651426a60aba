"""Who sits on a queue, and which of them dispatches.

The election only keeps pods from getting in each other's way. What makes a dispatcher safe is that every
seat has either accepted its term or been evicted before it starts a job.
"""

import asyncio
import contextlib
from dataclasses import dataclass

from headrace.broker.cluster.lease import Seat
from headrace.broker.errors import Conflict
from headrace.broker.formats import Lead, SeatReport
from headrace.broker.storage import QueueStorage


@dataclass(frozen=True)
class Seated:
    report: SeatReport
    revision: int


class Election:
    def __init__(self, storage: QueueStorage, seat: Seat, pod: str) -> None:
        self._table = storage.table
        self._names = storage.names
        self._seat = seat
        self._pod = pod
        self._revision = 0

    async def stand(self) -> int | None:
        """Begins a term, unless another live seat leads. Returns its number, which only grows."""
        lead, revision = await self._table.get(self._names.lead, Lead)
        if lead and lead.seat != self._seat.id:
            leader, renewed = await self._table.get(f"{self._names.seats}.{lead.seat}", SeatReport)
            if leader and leader.pod != self._pod and not self._seat.has_outlived(renewed):
                return None
        with contextlib.suppress(Conflict):
            self._revision = await self._table.put(self._names.lead, Lead(self._seat.id), expect=revision)
            return self._revision
        return None

    async def answer_hold(self, hold: int, running: dict[str, list[int]]) -> None:
        lead = Lead(self._seat.id, hold, running)
        self._revision = await self._table.put(self._names.lead, lead, expect=self._revision)

    async def resign(self) -> None:
        with contextlib.suppress(Conflict):
            await self._table.put(self._names.lead, None, expect=self._revision)

    async def watch(self, changed: asyncio.Event) -> None:
        async with self._table.tail(self._names.lead) as tail:
            while True:
                await tail.read()
                changed.set()


class Roster:
    """The seats, the lead and the hold of a queue, as a dispatcher follows them."""

    def __init__(self, storage: QueueStorage, own: Seat, term: int) -> None:
        self.seats: dict[str, Seated] = {}
        self.hold = 0  # the revision of the hold that is on
        self.hold_changed = False  # since the roster was complete
        self.deposed = False
        self.complete = asyncio.Event()  # set once it has every seat that was taken before the term began
        self._table = storage.table
        self._names = storage.names
        self._own = own
        self._changed = asyncio.Event()
        self.term = term

    async def change(self) -> None:
        """Returns at the next change."""
        await self._changed.wait()

    async def follow(self) -> None:
        names = self._names
        async with self._table.tail(f"{names.seats}.*", names.lead, names.hold) as tail:
            while True:
                for stored in await tail.read():
                    key = self._table.key_of(stored)
                    if key == names.hold:
                        self.hold = stored.seq if stored.body else 0
                        self.hold_changed = self.complete.is_set()
                    elif key == names.lead:
                        lead = self._table.value_of(stored, Lead)
                        self.deposed = not lead or lead.seat != self._own.id
                    elif report := self._table.value_of(stored, SeatReport):
                        self.seats[key.rpartition(".")[2]] = Seated(report, stored.seq)
                    else:
                        self.seats.pop(key.rpartition(".")[2], None)
                if tail.caught_up and tail.position >= self.term:
                    self.complete.set()
                self._changed.set()
                self._changed.clear()

    def abandoned(self) -> list[str]:
        """Seats that have not been renewed for a lease, or whose pod has started again and taken another."""
        newest = {each.report.pod: id for id, each in sorted(self.seats.items(), key=lambda s: s[1].revision)}
        return [
            id
            for id, seated in self.seats.items()
            if id != self._own.id
            and (newest[seated.report.pod] != id or self._own.has_outlived(seated.revision))
        ]

    async def evict(self, id: str) -> SeatReport | None:
        """Returns the seat's last report, or None if it was renewed or left after all."""
        if not (seated := self.seats.get(id)):
            return None
        try:
            await self._table.put(f"{self._names.seats}.{id}", None, expect=seated.revision)
        except Conflict:
            if (await self._table.get(f"{self._names.seats}.{id}", SeatReport))[0] is None:
                self.seats.pop(id, None)
            return None
        self.seats.pop(id, None)
        return seated.report
