"""Gives a queue its jobs and journal all at once: from a backup, or from an earlier stored format."""

from collections.abc import Iterable, Mapping
from typing import Self

from headrace.broker.catalog import Catalog
from headrace.broker.formats import encode, envelope_of
from headrace.broker.layout import LOG_SHIFT, Log, token
from headrace.broker.nats.stream import BATCH_BYTES, Outgoing, Stored, drop_streams, extents
from headrace.broker.queue.events import Attempt, Entry
from headrace.broker.queue.held import HeldWriter, encode_checkpoint, into_segments
from headrace.broker.queue.job_log import JobLog
from headrace.broker.queue.journal import EVENTS
from headrace.broker.queue.state import QueueState, RetryState
from headrace.broker.queue.summary import Summary
from headrace.broker.queue.totals import Totals
from headrace.broker.storage import QueueStorage
from headrace.spec.runs import JobState

# Small entries of the journal are joined, since NATS takes its time for each message.
JOINED_BYTES = 64 * 1024
JOINED_SECONDS = 30.0  # less than journal_search.WRITE_LAG


class Importer:
    """Nothing counts until `finish` has set the queue's epoch, so an import may be cut off at any point.

    Jobs keep their sequences, and so their refs. The storage's epoch must begin after all of them.
    """

    def __init__(self, storage: QueueStorage, catalog: Catalog, claim: int) -> None:
        self._storage = storage
        self._catalog = catalog
        self._claim = claim
        self._held = HeldWriter(storage, 0)
        self._state = QueueState({log.value: JobLog(log.first_seq(0)) for log in Log})
        self._first_waiting_at: float | None = None
        self._jobs: list[Stored] = []  # These and the entries are yet to be written.
        self._entries: list[Entry] = []
        self._job_bytes = self._entry_bytes = self._joined_bytes = 0
        self._joined_since = 0.0

    @classmethod
    async def begin(cls, storage: QueueStorage, catalog: Catalog, replicas: int) -> Self:
        """Raises Conflict if the queue has an epoch."""
        connection, root = storage.connection, storage.namespace.root
        left_over = await extents(connection, f"{root}.q.{token(storage.name)}.>")
        claim = await catalog.claim_epoch(storage.name)  # Now no earlier try can make those streams count.
        await drop_streams(connection, left_over)
        await storage.ensure(replicas)
        return cls(storage, catalog, claim)

    async def add_attempts(self, at: float, attempts: list[Attempt], size: int) -> None:
        """Takes one entry of the journal, which had `size` bytes."""
        if not attempts:
            return
        fits = self._joined_bytes + size <= JOINED_BYTES and abs(at - self._joined_since) < JOINED_SECONDS
        if not (self._entries and fits):
            if self._entry_bytes > BATCH_BYTES:
                await self._write_entries()
            self._entries.append(Entry(at, []))
            self._joined_bytes, self._joined_since = 0, at
        entry = self._entries[-1]
        entry.at = max(entry.at, at)
        entry.events += attempts
        self._joined_bytes += size
        self._entry_bytes += size

    async def add_jobs(self, jobs: list[Stored], retries: Mapping[int, RetryState]) -> None:
        """Takes the next jobs of one log, in order. Of the `retries`, it keeps those of these jobs."""
        if not jobs:
            return
        if self._jobs and (
            self._job_bytes > BATCH_BYTES or jobs[0].seq >> LOG_SHIFT != self._jobs[0].seq >> LOG_SHIFT
        ):
            await self._write_jobs()
        self._jobs += jobs
        self._job_bytes += sum(len(job.body) for job in jobs)
        if retries:
            self._state.retries |= {job.seq: retries[job.seq] for job in jobs if job.seq in retries}

    async def finish(self, totals: dict[str, Totals], last_start: float) -> None:
        storage, state = self._storage, self._state
        await self._write_entries()
        await self._write_jobs()
        for log in Log:
            assert state.logs[log].position <= log.first_seq(storage.epoch)
            state.logs[log].position = log.first_seq(storage.epoch)
        state.totals, state.last_start = totals, last_start
        await self._held.write_checkpoint(encode_checkpoint(state))
        summary = Summary.of(state, storage.epoch, storage.connection.now())
        summary.first_waiting_at, summary.checkpointed = self._first_waiting_at, state.journal
        await storage.kv.put(storage.keys.summary, summary)
        await self._catalog.set_epoch(storage.name, storage.epoch, self._claim)

    async def _write_entries(self) -> None:
        entries, self._entries, self._entry_bytes = self._entries, [], 0
        if acks := await self._storage.journal.append_all(Outgoing(EVENTS, encode(each)) for each in entries):
            self._state.journal = acks[-1].seq

    async def _write_jobs(self) -> None:
        jobs, self._jobs, self._job_bytes = self._jobs, [], 0
        contents = into_segments(jobs)
        for segment, content in zip(await self._held.write_segments(contents), contents, strict=True):
            self._state.log_of(segment.first).add_segment(segment, content)
        self._first_waiting_at = self._first_waiting_at or self._waiting_since(jobs)

    def _waiting_since(self, jobs: Iterable[Stored]) -> float | None:
        now = self._storage.connection.now()
        waiting = (job for job in jobs if self._state.state_of(job.seq, now) is JobState.WAITING)
        return next((envelope_of(job).waits_since for job in waiting), None)
