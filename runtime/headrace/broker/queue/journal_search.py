"""Searches and follows the attempts in a namespace's journals."""

import asyncio
import base64
import time
from dataclasses import dataclass
from functools import cached_property

import msgspec
from msgspec import Struct

from headrace.broker.catalog import Catalog
from headrace.broker.formats import FORMAT, encode
from headrace.broker.layout import birth_in
from headrace.broker.nats.stream import PAGE_MESSAGES, Extent, Stored, extents
from headrace.broker.queue.events import Attempt, read_entry
from headrace.broker.queue.journal import first_since
from headrace.broker.storage import NamespaceStorage, QueueStorage
from headrace.language import json
from headrace.spec.runs import Outcome, RunRecord, describe_steps, moment

WRITE_LAG = 60.0  # `until` misses an entry that was stored later than this after its attempts ended
ATTEMPT_BYTES = 200  # about what one takes of an entry


def describe(attempt: Attempt, queue: str) -> RunRecord:
    return RunRecord(
        job=attempt.job,
        flow=attempt.flow,
        queue=queue,
        attempt=attempt.number,
        outcome=attempt.outcome,
        queued_at=moment(attempt.queued_at),
        started_at=moment(attempt.started_at),
        finished_at=moment(attempt.finished_at),
        error=attempt.failure.text if attempt.failure else None,
        steps=describe_steps(attempt.steps, json.loads(bytes(attempt.details))),
        ref=next(iter(attempt.refs), None),
    )


@dataclass(frozen=True)
class Query:
    queue: str | None = None
    flow: str | None = None
    job: str | None = None  # an id or a ref
    outcome: Outcome | None = None
    since: float | None = None
    until: float | None = None

    def attempts_in(self, stored: Stored) -> list[tuple[int, Attempt]]:
        """The matching attempts of one entry, with their places in it."""
        if not all(any(word in stored.body for word in spellings) for spellings in self._words):
            return []
        return [found for found in enumerate(read_entry(stored.body).attempts()) if self._matches(found[1])]

    @cached_property
    def _words(self) -> list[list[bytes]]:
        """An entry that matches holds one spelling of each of these."""
        words = [[encode(word)] for word in (self.job, self.flow, self.outcome) if word]
        if birth := birth_in(self.job or ""):
            words[0].append(encode(birth))
        return words

    def _matches(self, attempt: Attempt) -> bool:
        return (
            self.flow in (None, attempt.flow)
            and (self.job in (None, attempt.job) or self.job in (*(attempt.batched or ()), *attempt.refs))
            and self.outcome in (None, attempt.outcome)
            and (self.since or 0) <= attempt.finished_at <= (self.until or attempt.finished_at)
        )


class Match(Struct):
    record: RunRecord
    final: bool  # no further attempt of this job follows by itself


class Page(Struct):
    found: list[Match]
    cursor: str | None  # where to go on; None at the end


class _Cursor(Struct, array_like=True):
    at: float
    places: dict[str, tuple[int, int]]  # by queue: an entry's sequence, and an index in it

    def text(self) -> str:
        return base64.urlsafe_b64encode(encode(self)).decode()

    @classmethod
    def parse(cls, text: str) -> "_Cursor":
        try:
            return msgspec.json.decode(base64.urlsafe_b64decode(text), type=cls)
        except ValueError:
            raise ValueError("the cursor is not one that the journal gave") from None


class _Backwards:
    """One queue's matching attempts, newest first."""

    def __init__(
        self, storage: QueueStorage, held: Extent, query: Query, place: tuple[int, int] | None, wanted: int
    ) -> None:
        self.storage = storage
        end = held.last_seq + 1, 0
        self.place = min(place or end, end)  # All before it is yet to be given.
        self.newest = held.last_ts.timestamp()  # No attempt still to come is newer.
        self._first = held.first_seq
        self._query = query
        self._unread = self.place[0] + (self.place[1] > 0)
        self._size = 1 + wanted * ATTEMPT_BYTES * held.messages // held.bytes  # entries to read next
        self._loaded: list[tuple[tuple[int, int], Attempt]] = []

    @property
    def spent(self) -> bool:
        return not self._loaded and (self._unread <= self._first or self.newest < (self._query.since or 0))

    async def step(self) -> Attempt | None:
        """Gives the next attempt, or else reads further back."""
        attempt = None
        if self._loaded:
            self.place, attempt = self._loaded.pop()
        else:
            await self._load()
        if self._loaded:
            self.newest = self._loaded[-1][1].finished_at
        else:
            self.place = self._unread, 0
        return attempt

    async def _load(self) -> None:
        journal = self.storage.journal
        if (until := self._query.until) and self.newest > until + WRITE_LAG:
            self._unread = await first_since(journal, until + WRITE_LAG, self._first, self._unread)
        start, end = max(self._first, self._unread - min(self._size, PAGE_MESSAGES)), self._unread
        entries: list[Stored] = []
        while (at := entries[-1].seq + 1 if entries else start) < end:
            if not (page := await journal.page(">", at, end - at)):
                break
            entries += page
        self._loaded = [
            ((stored.seq, index), attempt)
            for stored in entries
            for index, attempt in self._query.attempts_in(stored)
            if (stored.seq, index) < self.place
        ]
        if entries:
            self.newest = read_entry(entries[0].body).at
        self._unread = start
        self._size = (end - start) * (2 if self._loaded else 4)


class Journal:
    def __init__(self, storage: NamespaceStorage, catalog: Catalog) -> None:
        self._storage = storage
        self._catalog = catalog

    async def search(
        self, query: Query, cursor: str | None = None, limit: int = 100, seconds: float = 2
    ) -> Page:
        """Attempts, newest first. When the time runs out, the page is short and its cursor goes on."""
        deadline = time.monotonic() + seconds
        start = _Cursor.parse(cursor) if cursor else _Cursor(self._storage.connection.now(), {})
        held = await self._extents(query)
        sources = [
            _Backwards(self._queue(name), extent, query, start.places.get(name), limit)
            for name, extent in held.items()
            if extent.messages
        ]
        found: list[Match] = []
        while (sources := [source for source in sources if not source.spent]) and len(found) < limit:
            source = max(sources, key=lambda source: source.newest)
            place, attempt = source.place, await source.step()
            start.places[source.storage.name] = (0, 0) if source.spent else source.place
            if attempt and not (cursor and attempt.finished_at > start.at):
                found.append(_found(attempt, source.storage.name))
            if time.monotonic() > deadline and source.place != place:  # A page always gets further.
                break
        return Page(found, None if all(source.spent for source in sources) else start.text())

    async def end(self, query: Query) -> str:
        """The cursor from which `follow` gives what is recorded from now on."""
        held = await self._extents(query)
        return _Cursor(
            self._storage.connection.now(), {name: (extent.last_seq, 0) for name, extent in held.items()}
        ).text()

    async def follow(self, query: Query, cursor: str, seconds: float = 0) -> Page:
        """Attempts recorded since the cursor, oldest first. Waits up to `seconds` for one."""
        deadline, since = time.monotonic() + seconds, _Cursor.parse(cursor)
        while True:
            found: list[Match] = []
            behind = False
            for name, extent in (await self._extents(query)).items():
                seen, _ = since.places.get(name, (0, 0))
                if extent.last_seq > seen:
                    for stored in await self._queue(name).journal.page(">", seen + 1):
                        found += [_found(attempt, name) for _, attempt in query.attempts_in(stored)]
                        since.places[name] = stored.seq, 0
                        behind = stored.seq < extent.last_seq
            if found or time.monotonic() >= deadline:
                return Page(sorted(found, key=lambda each: each.record.finished_at), since.text())
            await asyncio.sleep(0 if behind else 0.05 if query.queue else 0.5)

    async def _extents(self, query: Query) -> dict[str, Extent]:
        if query.queue:
            self._catalog.queue_spec(query.queue)
            extent = await self._queue(query.queue).journal.extent_if_any()
            return {query.queue: extent} if extent else {}
        held = await extents(self._storage.connection, f"{self._storage.root}.q.*.*.journal.>")
        queues = (self._queue(name) for name, each in self._catalog.storages.items() if each.format == FORMAT)
        return {queue.name: held[queue.journal.name] for queue in queues if queue.journal.name in held}

    def _queue(self, name: str) -> QueueStorage:
        return self._storage.queue(name, self._catalog.epoch(name))


def _found(attempt: Attempt, queue: str) -> Match:
    return Match(describe(attempt, queue), attempt.final)
