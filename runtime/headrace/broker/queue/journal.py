"""Writes to a queue's journal, and keeps it within its age and size."""

import asyncio
import secrets
import time
from collections.abc import Callable

from headrace.broker.catalog import Catalog
from headrace.broker.errors import Unavailable
from headrace.broker.formats import encode
from headrace.broker.nats.stream import Stream, once_by
from headrace.broker.queue.events import Attempt, Entry, Event, TermBegan, read_entry
from headrace.broker.storage import QueueStorage

JOURNAL_BYTES = 128 * 1024 * 1024  # per queue, at most; the oldest entries go first
ENTRY_EVENTS = 1000
ENTRY_BYTES = 2 * 1024 * 1024
REFUSED_REQUESTS_KEPT = 100
REFUSALS_PURGED_EVERY = 23  # entries; a prime, so that no rhythm of other entries hides all of them

EVENTS, REFUSALS = "events", "refusals"  # subjects


class JournalWriter:
    """Writes one pod's or one dispatcher's events in order. Those that come together share one entry."""

    def __init__(
        self,
        storage: QueueStorage,
        lease: str = "",
        term: int = 0,
        may_write: Callable[[], bool] = lambda: True,
    ) -> None:
        self.unwritten: list[Event] = []  # oldest first, until the journal has confirmed them
        self.written = 0  # events
        self.behind_since = 0.0  # on the monotonic clock; no unwritten event is older
        self._storage = storage
        self._lease = lease
        self._term = term
        self._may_write = may_write
        self._added = asyncio.Event()
        self._progress = asyncio.Condition()

    def add(self, event: Event) -> None:
        if not self.unwritten:
            self._added.set()
            self.behind_since = time.monotonic()
        self.unwritten.append(event)

    async def flush(self) -> None:
        """Returns once all that was added before is in the journal."""
        goal = self.written + len(self.unwritten)
        async with self._progress:
            await self._progress.wait_for(lambda: self.written >= goal)

    async def keep_writing(self) -> None:
        while True:
            await self._added.wait()
            self._added.clear()
            while self.unwritten:
                began, waiting = time.monotonic(), len(self.unwritten)
                self.written += (count := await self._write())
                if count == waiting:
                    self.behind_since = began
                async with self._progress:
                    self._progress.notify_all()

    async def _write(self) -> int:
        """An entry's number is that of its last event."""
        events, now = self.unwritten[:ENTRY_EVENTS], self._storage.connection.now()
        while True:
            number = self.written + len(events)
            body = encode(Entry(now, events, self._lease, self._term, number))
            if len(body) <= ENTRY_BYTES or len(events) == 1:
                break
            events = events[: len(events) // 2]
        while True:
            if self._may_write():
                try:
                    await self._storage.journal.append(
                        EVENTS, body, once_by(f"{self._lease}{self._term}.{number}")
                    )
                except Unavailable:
                    pass
                else:
                    del self.unwritten[: len(events)]
                    return len(events)
            await asyncio.sleep(0.1)


async def begin_term(storage: QueueStorage) -> int:
    """Returns the new term's number. What earlier dispatchers write after this does not count."""
    body = encode(Entry(storage.connection.now(), [TermBegan()]))
    return await storage.journal.append(EVENTS, body, once_by(secrets.token_hex(8)))


async def record_refusals(storage: QueueStorage, refusals: list[Attempt]) -> None:
    """Whoever adds them also bounds them, since the queue may have no dispatcher."""
    seq = await storage.journal.append(REFUSALS, encode(Entry(storage.connection.now(), [*refusals])))
    if seq % REFUSALS_PURGED_EVERY == 0:
        await storage.journal.purge(REFUSALS, keep=REFUSED_REQUESTS_KEPT)


async def trim(storage: QueueStorage, catalog: Catalog, checkpointed: int) -> None:
    """Removes entries that are older than `journal.keep` or past the size, but none after `checkpointed`."""
    if storage.name not in catalog.queues:
        return
    keep = catalog.queue_spec(storage.name).journal.keep.total_seconds()
    most_bytes = catalog.room.per_journal if catalog.room else JOURNAL_BYTES
    journal, held = storage.journal, await storage.journal.extent()
    if not held.messages:
        return
    start = held.first_seq
    if held.bytes > most_bytes:
        start += int((held.last_seq - start) * (1 - 0.9 * most_bytes / held.bytes)) + 1
    end = checkpointed + 1
    start = await first_since(journal, storage.connection.now() - keep, min(start, end), end)
    if start > held.first_seq:
        await journal.purge_below(start)


async def first_since(journal: Stream, moment: float, start: int, end: int) -> int:
    """The first sequence from `start` to `end` that was written since a time, by the entries' own clocks.

    The server's time stamps would not do: a restore renews them.
    """
    probe = start
    while start < end:
        page = await journal.page(">", probe, 1)
        if page and read_entry(page[0].body).at < moment:
            start = min(page[0].seq + 1, end)
        else:
            end = probe
        probe = (start + end) // 2
    return start
