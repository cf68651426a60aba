"""Reads a queue of format 1 whose streams are sealed, and imports what is unfinished in it."""

from bisect import bisect_right
from collections.abc import AsyncIterator
from operator import itemgetter
from typing import Any

import msgspec

from headrace.broker.backup.importer import Importer
from headrace.broker.catalog import Catalog
from headrace.broker.formats import Envelope, decode, encode, envelope_of, read_envelope
from headrace.broker.layout import Log, digest, epoch_after, lane_in, new_epoch
from headrace.broker.migrations import format1
from headrace.broker.migrations.format1 import DeadJob, Ledger, Note, OldQueue
from headrace.broker.nats.stream import Stored, Stream
from headrace.broker.nats.tail import Tail
from headrace.broker.queue.events import Attempt, Fate
from headrace.broker.queue.state import KEPT_ERROR, RetryState
from headrace.broker.queue.totals import Totals
from headrace.broker.storage import NamespaceStorage

SOON = 86_400.0  # seconds; a timer that is due later will not fire while we read

_read_entry = msgspec.json.Decoder(format1.Entry).decode


async def copy_queue(old: OldQueue, namespace: NamespaceStorage, catalog: Catalog, replicas: int) -> None:
    epoch = new_epoch()
    extents = [await stream.extent_if_any() for stream in (old.line, old.timers, old.dead)]
    last = max(each.last_seq for each in extents if each)
    end = Log.BACKLOG.first_seq(epoch) + 2 * last  # Each timer that fires meanwhile gets a new sequence.
    importer = await Importer.begin(namespace.queue(old.name, epoch_after(end)), catalog, replicas)
    ledger, _ = await old.kv.get(old.ledger, Ledger)
    notes = {
        int(key.rpartition(".")[2]): decode(stored.body, Note)
        for key, stored in (await old.kv.read(old.notes)).items()
    }
    await _Converter(old, importer, epoch, ledger or Ledger(), notes).run()


class _Converter:
    """A job's new sequence is its old one, counted from the start of its log in `epoch`."""

    def __init__(
        self, old: OldQueue, importer: Importer, epoch: int, ledger: Ledger, notes: dict[int, Note]
    ) -> None:
        self._old = old
        self._importer = importer
        self._starts = {log: log.first_seq(epoch) for log in Log}
        self._ledger = ledger
        self._totals = {flow: self._new_totals(totals) for flow, totals in ledger.totals.items()}
        self._kept = [note.kept for _, note in sorted(notes.items()) if note.kept]
        self._retries = {seq: _retry_in(note) for seq, note in notes.items() if note.attempt or note.deaths}
        self._done: set[int] = set()  # since the ledger
        # Failed jobs that are still in the line. The old dispatcher may have copied them out before it died.
        self._leaving: set[tuple[Fate, str, float, int]] = set()
        # Timers go on firing, so one job may be read as a timer, as a fired timer and in the line.
        self._fired: set[str] = set()  # the digests of their bodies, before the line is read
        self._taken: set[str] = set()  # the same for those that have been dealt with

    async def run(self) -> None:
        old = self._old
        await self._copy_journal()
        async for page in _pages(old.timers, "due.>"):
            self._fired.update(digest(timer.body) for timer in page)
        first = (await old.line.extent()).first_seq
        await self._copy_line([job for job in self._kept if job.seq < first])
        async with Tail(old.line, [">"]) as tail:  # It is quicker than pages, and reads ahead.
            while not tail.caught_up or await old.line.first(">", tail.position + 1):
                await self._copy_line(await tail.read())
        async for page in _pages(old.timers, ">"):
            await self._copy_timers(page)
        async for page in _pages(old.dead, f"{old.token}.>"):
            await self._copy_dead(page)
        await self._importer.finish(self._totals, self._ledger.started_at)

    async def _copy_journal(self) -> None:
        epoch = (await self._old.line.info())["config"]["metadata"]["epoch"]
        async for page in _pages(self._old.journal, ">"):
            for stored in page:
                entry = _read_entry(stored.body)
                attempts = list(map(self._new_attempt, entry.attempts))
                if stored.seq > self._ledger.journal:
                    for old, new in zip(entry.attempts, attempts, strict=True):
                        self._totals.setdefault(new.flow or "", Totals()).add(new)
                        if entry.epoch == epoch:
                            self._settle(old)
                at = max((attempt.finished_at for attempt in attempts), default=0)
                await self._importer.add_attempts(at, attempts, len(stored.body))

    def _settle(self, attempt: format1.Attempt) -> None:
        fate = attempt.fate
        self._ledger.started_at = max(self._ledger.started_at, attempt.started_at)
        if fate is Fate.DONE:
            self._done.update(attempt.seqs)
        elif fate is not Fate.AGAIN and attempt.failure:
            number = attempt.number + (fate in (Fate.RETRY, Fate.REQUEUE))
            error = attempt.failure.text[:KEPT_ERROR]
            for seq in attempt.seqs:
                self._retries[seq] = RetryState("", number, fate, attempt.due_at, error, attempt.deaths)

    async def _copy_line(self, page: list[Stored]) -> None:
        if self._fired:
            self._taken |= self._fired.intersection(digest(job.body) for job in page)
        jobs, retries = [], {}
        for old in page:
            if self._is_done(old.seq) or self._is_copy(old.body, Fate.REQUEUE):
                continue
            jobs.append(job := self._new_job(Log.BACKLOG, old))
            if retry := self._retries.get(old.seq):
                sent = envelope_of(old)
                retry.lane, retry.attempt = lane_in(job.subject), retry.attempt or sent.attempt
                retries[job.seq] = retry
                if retry.leaving:
                    self._leaving.add((retry.fate, sent.id, sent.queued_at, retry.attempt))
        await self._importer.add_jobs(jobs, retries)

    async def _copy_timers(self, page: list[Stored]) -> None:
        jobs, soon = [], self._old.timers.connection.now() + SOON
        for timer in page:
            if (name := digest(timer.body)) not in self._taken and not self._is_copy(
                timer.body, Fate.REQUEUE
            ):
                jobs.append(self._new_job(Log.DELAYED, timer))
                if (envelope_of(timer).due_at or 0) < soon:
                    self._taken.add(name)
        await self._importer.add_jobs(jobs, {})

    async def _copy_dead(self, page: list[Stored]) -> None:
        jobs = []
        for stored in page:
            dead = decode(stored.body, DeadJob)
            if not self._is_copy(dead.envelope, Fate.DEAD, dead.attempt):
                job = Stored(stored.seq, dead.subject, dead.envelope)
                jobs.append(self._new_job(Log.DEAD, job, attempt=dead.attempt, error=dead.error, due_at=None))
        await self._importer.add_jobs(jobs, {})

    def _is_done(self, seq: int) -> bool:
        spans = self._ledger.done
        index = bisect_right(spans, seq, key=itemgetter(0)) if spans else 0
        return seq in self._done or (index > 0 and seq <= spans[index - 1][1])

    def _is_copy(self, body: bytes, fate: Fate, attempt: int = 0) -> bool:
        if not self._leaving:
            return False
        sent = envelope_of(Stored(0, "", body))
        return (fate, sent.id, sent.queued_at, attempt or sent.attempt) in self._leaving

    def _new_job(self, log: Log, old: Stored, **changes: Any) -> Stored:
        try:
            sent: Envelope = msgspec.structs.replace(read_envelope(old.body), migrated=True, **changes)
            body = encode(sent)
        except ValueError:
            body = old.body  # Its run will fail, and say why.
        return Stored(self._starts[log] + old.seq, ".".join(old.subject.rsplit(".", 2)[-2:]), body)

    def _new_attempt(self, old: format1.Attempt) -> Attempt:
        start = self._starts[Log.BACKLOG]
        return Attempt(
            old.job,
            old.flow,
            old.number,
            old.outcome,
            old.queued_at,
            old.started_at,
            old.finished_at,
            old.steps,
            [start + seq for seq in old.seqs],
            fate=old.fate,
            details=old.details,
            failure=old.failure,
            due_at=old.due_at,
            batched=old.batched,
        )

    def _new_totals(self, old: format1.Totals) -> Totals:
        last = self._new_attempt(old.last) if old.last else None
        return Totals(old.outcomes, old.seconds, old.durations, last, old.succeeded_at)


def _retry_in(note: Note) -> RetryState:
    """Its lane is filled in when the job is read."""
    fate = Fate.BLOCK if note.blocked else Fate.RETRY if note.due_at else Fate.AGAIN
    return RetryState("", note.attempt, fate, note.due_at, note.error, note.deaths)


async def _pages(stream: Stream, subject: str) -> AsyncIterator[list[Stored]]:
    """All of a stream's messages, if it exists. Only its leader can say that there are no more."""
    start = 1
    while start > 1 or await stream.extent_if_any():
        if not (page := await stream.page(subject, start)):
            if not (first := await stream.first(subject, start)):
                return
            page = [first]
        yield page
        start = page[-1].seq + 1
