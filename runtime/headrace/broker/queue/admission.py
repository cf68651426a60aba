"""Spares a sender the counting of a queue that is far from its `maxWaiting`."""

import asyncio
import contextlib
import time

from headrace.broker.errors import Unavailable
from headrace.broker.storage import QueueStorage, count_waiting

SHARE = 8  # of the room: the rest is left to other gateways and to flows
SMALLEST = 1000
FRESH, STALE = 0.5, 2.0  # seconds after which the count is renewed in the background, and no longer used


class Allowance:
    def __init__(self, storage: QueueStorage) -> None:
        self._storage = storage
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

    async def recount(self, limit: int) -> int:
        """How many more jobs may wait."""
        storage = self._storage
        (ledger, _), seats = await asyncio.gather(storage.ledger(), storage.seats())
        room = limit - count_waiting(await storage.line.extent(), ledger, seats)
        self._left = room // SHARE if room >= SHARE * SMALLEST else 0
        self._limit, self._counted_at = limit, time.monotonic()
        return room

    async def _renew(self) -> None:
        with contextlib.suppress(Unavailable):
            await self.recount(self._limit)
        self._renewal = None
