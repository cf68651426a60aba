"""Writes a pod's attempts to the journal. Those that end together share one write."""

import asyncio

from headrace.broker.cluster.lease import Seat
from headrace.broker.errors import Unavailable
from headrace.broker.formats import NULL, Attempt, Entry
from headrace.broker.queue import journal
from headrace.broker.storage import QueueStorage

MOST_LAG = 0.005  # seconds of finished work that a crash may cost
ENTRY_ATTEMPTS = 1000
ENTRY_BYTES = 2 * 1024 * 1024


class Recorder:
    def __init__(self, storage: QueueStorage, seat: Seat, epoch: str) -> None:
        self._storage = storage
        self._seat = seat
        self._epoch = epoch
        self._unwritten: list[Attempt] = []  # oldest first, until the journal has confirmed them
        self._written = 0
        self._added = asyncio.Event()
        self._progress = asyncio.Condition()

    def add(self, attempt: Attempt) -> bool:
        """Returns whether the journal is keeping up, so that the next job need not wait for this record."""
        unwritten = self._unwritten
        if not unwritten:
            self._added.set()
        unwritten.append(attempt)
        return attempt.finished_at - unwritten[0].finished_at < MOST_LAG

    async def flush(self) -> None:
        """Returns once all that was added before is in the journal."""
        goal = self._written + len(self._unwritten)
        async with self._progress:
            await self._progress.wait_for(lambda: self._written >= goal)

    async def keep_writing(self) -> None:
        while True:
            await self._added.wait()
            self._added.clear()
            while self._unwritten:
                attempts = _first_entry(self._unwritten)
                await self._write(Entry(self._epoch, self._seat.id, attempts))
                del self._unwritten[: len(attempts)]
                self._written += len(attempts)
                async with self._progress:
                    self._progress.notify_all()

    async def _write(self, entry: Entry) -> None:
        while True:
            if self._seat.valid:  # Otherwise the jobs may be someone else's by now; a renewal will tell.
                try:
                    await journal.record(self._storage, entry, f"{self._seat.id}.{self._written}")
                except Unavailable:
                    pass
                else:
                    return
            await asyncio.sleep(0.1)


def _first_entry(attempts: list[Attempt]) -> list[Attempt]:
    attempts, size = attempts[:ENTRY_ATTEMPTS], 0
    for count, attempt in enumerate(attempts, 1):
        size += 64 * (len(attempt.steps) + len(attempt.seqs))
        if attempt.details is not NULL or attempt.failure or attempt.batched:
            size += len(attempt.details) + len(attempt.failure.text if attempt.failure else "")
            size += sum(map(len, attempt.batched or ()))
        if size > ENTRY_BYTES:
            return attempts[:count]
    return attempts
