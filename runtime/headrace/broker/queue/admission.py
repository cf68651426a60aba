"""Counts a flow's waiting jobs against `maxWaiting`, and spares a sender that while the limit is far."""

import asyncio
import contextlib
import time
from collections.abc import Sequence

from headrace.broker.errors import Unavailable
from headrace.broker.queue.summary import Summary
from headrace.broker.storage import QueueStorage

SHARE = 8  # of the room: the rest is left to other gateways and to flows
SMALLEST = 1000
FRESH, STALE = 0.5, 2.0  # seconds after which the count is renewed in the background, and no longer used


class Admission:
    def __init__(self, storage: QueueStorage, lanes: Sequence[str]) -> None:
        self._storage = storage
        self._lanes = lanes
        self._left = self._limit = 0
        self._counted_at = 0.0
        self._renewal: asyncio.Task[None] | None = None

    def take(self, jobs: int, limit: int) -> bool:
        age = time.monotonic() - self._counted_at
        if jobs > self._left or limit != self._limit or age > STALE:
            return False
        self._left -= jobs
        if age > FRESH and not self._renewal:
            self._renewal = asyncio.create_task(self._renew())
        return True

    async def recount(self, limit: int, wanted: int = 0) -> int:
        """How many more jobs may wait. While that is plenty, other flows' jobs are counted too."""
        storage = self._storage
        summary, backlog = await asyncio.gather(Summary.load(storage), storage.backlog.extent())
        room = limit - summary.waiting(backlog.last_seq, summary.running)
        if room < max(wanted, SHARE * SMALLEST):
            counts = (summary.waiting_in(storage, lane, summary.running) for lane in self._lanes)
            room = limit - sum(await asyncio.gather(*counts))
        self._left = room // SHARE if room >= SHARE * SMALLEST else 0
        self._limit, self._counted_at = limit, time.monotonic()
        return room

    async def _renew(self) -> None:
        with contextlib.suppress(Unavailable):
            await self.recount(self._limit)
        self._renewal = None
