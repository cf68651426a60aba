"""What the journal adds up to: finished jobs, notes on unfinished ones, and each flow's totals."""

import asyncio
import time
from bisect import bisect_left
from typing import Self

from msgspec.structs import replace

from headrace.broker.formats import DURATION_BOUNDS, NULL, Attempt, Fate, Ledger, Note, Totals, encode
from headrace.broker.nats.stream import Stored
from headrace.broker.queue.backlog import move_out
from headrace.broker.spans import Spans
from headrace.broker.storage import QueueStorage, tally
from headrace.spec.runs import Outcome

NOTED_ERROR = 1000  # characters; the journal has all of it
LEAVING = (Fate.DONE, Fate.REQUEUE, Fate.DEAD)


class Books:
    """Kept in memory and saved a few times a second. What was not saved is replayed from the journal."""

    def __init__(
        self, storage: QueueStorage, epoch: str, ledger: Ledger, revision: int, notes: dict[int, Note]
    ) -> None:
        self.ledger = ledger
        self.notes = notes
        self._storage = storage
        self._epoch = epoch
        self._revision = revision
        self._saved = b""
        self.saved_journal = ledger.journal  # No later entry may be trimmed.
        self._finished: list[int] = []
        self._leaving: list[tuple[int, Stored | None, Attempt]] = []
        self._changed: set[int] = set()

    @classmethod
    async def open(cls, storage: QueueStorage, epoch: str) -> Self:
        ledger, revision = await storage.ledger()
        revision = await storage.put_ledger(ledger, revision)  # Now no earlier dispatcher can save.
        return cls(storage, epoch, ledger, revision, await storage.notes())

    @property
    def unsaved(self) -> int:
        """How many jobs have finished since the last save."""
        return len(self._finished)

    async def job(self, seq: int) -> Stored | None:
        return await self._storage.job(seq, self.notes)

    def count(self, attempt: Attempt) -> None:
        ledger, flow, outcome = self.ledger, attempt.flow or "", attempt.outcome
        totals = ledger.totals.get(flow) or ledger.totals.setdefault(flow, Totals())
        totals.outcomes[outcome] = totals.outcomes.get(outcome, 0) + 1
        if attempt.seqs:
            seconds = attempt.finished_at - attempt.started_at
            totals.seconds += seconds
            totals.durations[bisect_left(DURATION_BOUNDS, seconds)] += 1
            totals.last = attempt
            if outcome is Outcome.COMPLETED:
                totals.succeeded_at = attempt.finished_at
            if attempt.started_at > ledger.started_at:
                ledger.started_at = attempt.started_at

    def settle(self, attempt: Attempt) -> None:
        """Carries out an attempt's fate. Settling a stretch of the journal twice gives the same result."""
        fate = attempt.fate
        if fate is Fate.DONE and not self.notes:
            self._finished += attempt.seqs
        elif fate is not Fate.AGAIN:
            for seq in attempt.seqs:
                self._settle_job(seq, attempt)

    def _settle_job(self, seq: int, attempt: Attempt) -> None:
        fate, note = attempt.fate, self.notes.pop(seq, None)
        kept = note.kept if note else None
        if fate in LEAVING:
            self._finished.append(seq)
            if fate is not Fate.DONE:
                self._leaving.append((seq, kept, attempt))
        else:
            assert attempt.failure
            number = attempt.number + (fate is Fate.RETRY)
            error, blocked = attempt.failure.text[:NOTED_ERROR], fate is Fate.BLOCK
            self.notes[seq] = Note(number, attempt.deaths, attempt.due_at, blocked, error, kept, attempt.flow)
        if note or fate not in LEAVING:
            self._changed.add(seq)

    def forget_below(self, floor: int) -> None:
        """Drops the notes of jobs that a person removed as they failed."""
        for seq in [seq for seq, note in self.notes.items() if seq < floor and not note.kept]:
            del self.notes[seq]
            self._changed.add(seq)

    async def save(self, done: Spans) -> Spans:
        """Stores all that is settled so far, and returns `done` with the jobs that may now leave the line."""
        done |= Spans.of(self._finished)
        leaving, notes = self._leaving, {seq: self.notes.get(seq) for seq in self._changed}
        self._finished, self._leaving, self._changed = [], [], set()
        ledger = self._snapshot(done)
        # The ledger goes last: until it is written, the next dispatcher does the rest again.
        await self._move_out(leaving)
        await self._storage.put_notes(notes)
        if (written := encode(ledger)) != self._saved:
            self._revision = await self._storage.put_ledger(ledger, self._revision)
            self._saved, self.saved_journal = written, ledger.journal
        return done

    def _snapshot(self, done: Spans) -> Ledger:
        totals = {
            flow: replace(
                each,
                outcomes=dict(each.outcomes),
                durations=list(each.durations),
                last=each.last and replace(each.last, details=NULL, seqs=[], batched=None),
            )
            for flow, each in self.ledger.totals.items()
        }
        return replace(
            self.ledger, done=done.spans, totals=totals, parked=tally(self.notes.values(), time.time())
        )

    async def _move_out(self, leaving: list[tuple[int, Stored | None, Attempt]]) -> None:
        async def fetch(seq: int, kept: Stored | None) -> Stored | None:
            return kept or await self._storage.line.get(seq=seq)

        for start in range(0, len(leaving), 32):
            some = leaving[start : start + 32]
            jobs = await asyncio.gather(*(fetch(seq, kept) for seq, kept, _ in some))
            present = [(job, attempt) for job, (*_, attempt) in zip(jobs, some, strict=True) if job]
            await move_out(self._storage, self._epoch, present)
