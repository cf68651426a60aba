"""Shares the disk of NATS among namespaces. At its limit NATS refuses every write."""

import asyncio
import time
from collections.abc import Callable

from headrace.broker.catalog import Catalog
from headrace.broker.errors import NoRoom
from headrace.broker.formats import Room
from headrace.broker.nats.stream import reachable_extents
from headrace.broker.queue.journal import JOURNAL_BYTES
from headrace.broker.storage import NamespaceStorage

USABLE = 0.9  # of the disk; the rest is for leases, checkpoints and jobs that are being moved
# Of what other namespaces leave of that, so that one always leaves some to the next.
FOR_SENDERS, FOR_FLOWS, FOR_JOURNALS = 0.85, 0.9, 0.25
STEPS = 200  # Shares change in steps of this part of the disk, since each change costs a write.

JOB_OVERHEAD = 300  # about the bytes that are stored beside a message
UNMEASURED = 16  # Of the room that is left, one process may use this part before it measures again.
FULL = (
    "the namespace has used its share of the disk of NATS, so no job can be added; let its queues drain, "
    "purge jobs, stop any flow that feeds itself, or ask an administrator to raise nats.storage"
)


def room_for(held: int, queues: int, used: int, capacity: int) -> Room:
    """For a namespace that holds so many of the bytes that are used."""
    step, left = capacity / STEPS, USABLE * capacity - max(0, used - held)
    left = max(0, left // step * step if left > 4 * step else left)
    per_journal = min(JOURNAL_BYTES, int(FOR_JOURNALS * left / max(1, queues)))
    return Room(int(FOR_SENDERS * left), int(FOR_FLOWS * left), per_journal)


class RoomMeter:
    """Measures by bytes written and not by time, since a sender or flow can fill a small disk in a second."""

    def __init__(self, storage: NamespaceStorage, catalog: Catalog, limit_in: Callable[[Room], int]) -> None:
        self._storage = storage
        self._catalog = catalog
        self._limit_in = limit_in
        self._limit = self._allowed = 0
        self._measuring = asyncio.Lock()

    async def reserve(self, jobs: int, size: int, patience: float = 0) -> None:
        """Waits up to `patience` seconds for other jobs to finish and make room, then raises NoRoom."""
        size, deadline = size + jobs * JOB_OVERHEAD, time.monotonic() + patience
        while jobs and (room := self._catalog.room):
            if self._take(size, limit := self._limit_in(room)):
                return
            async with self._measuring:
                if not self._take(0, limit) or size > self._allowed:
                    await self._measure(size, limit)
                if self._take(size, limit):
                    return
            if time.monotonic() >= deadline:
                raise NoRoom(FULL)
            await asyncio.sleep(1)

    def _take(self, size: int, limit: int) -> bool:
        if enough := limit == self._limit and size <= self._allowed:
            self._allowed -= size
        return enough

    async def _measure(self, size: int, limit: int) -> None:
        held, _ = await reachable_extents(self._storage.connection, f"{self._storage.root}.>")
        left = limit - sum(extent.bytes for extent in held.values())
        self._limit, self._allowed = limit, min(left, size + left // UNMEASURED)
