"""A queue's line, as its dispatcher reads it and takes finished jobs out of it."""

import asyncio
import time
from collections.abc import AsyncGenerator, Collection
from itertools import islice

import msgspec

from headrace.broker.cluster.lease import Seat
from headrace.broker.errors import Conflict, Unavailable
from headrace.broker.formats import Attempt, DeadJob, Fate, encode, read_envelope
from headrace.broker.layout import digest, place_of
from headrace.broker.nats.stream import Outgoing, Stored, once_by
from headrace.broker.nats.tail import Tail
from headrace.broker.queue.intake import timer
from headrace.broker.spans import Spans
from headrace.broker.storage import QueueStorage

LINGER = 1.0  # seconds for which a finished job may stand behind an unfinished one before it is deleted alone
DELETES_PER_SWEEP = 128


class Line:
    """Finished jobs leave in one purge of all below the first unfinished one, which costs a single sync.

    A job leaves `done` only when it is known to be out of the line. Otherwise it would run again.
    """

    def __init__(
        self, storage: QueueStorage, lanes: Collection[str], done: Spans, epoch: str, seat: Seat
    ) -> None:
        self.position = 0  # of the last job read
        self.done = done  # finished, and still in the line
        self._storage = storage
        self._lanes = lanes
        self._epoch = epoch
        self._seat = seat
        self._inherited = done  # finished in earlier terms, so reading passes over them
        self._unsure = done  # These may be of other lanes, which a purge of ours does not reach.
        self._pinned: int | None = None  # the first job of a lane that is not read
        self._looked_at = time.monotonic()
        self._last_at_look = 0  # the last of `done` at that look
        self._lingering = 0  # the same at the look before: jobs up to it have stood long enough

    def adopt(self, seqs: list[int]) -> None:
        """Takes note of jobs that an earlier term started, whose lanes may not be read any more."""
        self._unsure |= Spans.of(seqs)

    async def read(self) -> AsyncGenerator[list[Stored], None]:
        """The unfinished jobs of the lanes, in order, for ever."""
        stream, root, finished = self._storage.line, self._storage.names.line, self._inherited
        async with Tail(stream, [f"{root}.>"]) as tail:
            while self._pinned is None:
                jobs = _without(await tail.read(), finished)
                subjects = {job.subject for job in jobs}
                if others := {subject for subject in subjects if place_of(subject)[0] not in self._lanes}:
                    self._pinned = next(job.seq for job in jobs if job.subject in others)
                    jobs = [job for job in jobs if job.subject not in others]
                self.position = tail.position
                yield jobs
        # From here on the server skips the other lanes, however many jobs they hold.
        if self._lanes:
            async with Tail(stream, [f"{root}.{lane}.*" for lane in self._lanes], self.position + 1) as tail:
                while True:
                    jobs = _without(await tail.read(), finished)
                    self.position = tail.position
                    yield jobs

    async def read_again(self, key: str, first: int, last: int, size: int) -> tuple[list[Stored], int]:
        """Some jobs with a key's digest (`*`: any) from `first` on, and the sequence to go on from."""
        stream, subject = self._storage.line, f"{self._storage.names.line}.*.{key}"
        found = await stream.page(subject, first, size)
        if not found and (job := await stream.get(seq=first, next_by_subj=subject)):  # The replica lagged.
            found = [job]
        jobs = _without([job for job in found if job.seq <= last], self._inherited)
        return jobs, min(found[-1].seq, last) + 1 if found else last + 1

    def clear_below(self, floor: int) -> int:
        """Where the unfinished jobs of all lanes begin, given where those of the lanes that are read do."""
        return min(floor, self._pinned or floor)

    async def sweep(self, floor: int) -> bool:
        """Removes finished jobs. The lanes that are read have no unfinished job below `floor`.

        Returns whether any went from behind an unfinished one, which the line's own counts do not show.
        """
        stream, clear = self._storage.line, self.clear_below(floor)
        if self.done and self.done.spans[0][0] < clear:
            await self._check_ownership()
            await stream.purge(below=clear)
            self.done = self.done.since(clear)
        behind = self.done
        if time.monotonic() > self._looked_at + LINGER:
            self._looked_at = time.monotonic()
            self._lingering, self._last_at_look = self._last_at_look, self.done.last
            await self._purge_lanes(floor)
        if stale := [seq for seq in islice(self.done, DELETES_PER_SWEEP) if seq <= self._lingering]:
            await self._check_ownership()
            await asyncio.gather(*map(stream.delete, stale))
            self.done = self.done.since(stale[-1] + 1)
        return self.done is not behind

    async def _purge_lanes(self, floor: int) -> None:
        rest = self.done.since(floor) | (self.done & self._unsure)
        if len(self.done) - len(rest) > DELETES_PER_SWEEP:
            for lane in self._lanes:
                await self._check_ownership()
                await self._storage.line.purge(f"{self._storage.names.line}.{lane}.*", below=floor)
            self.done = rest

    async def _check_ownership(self) -> None:
        """In a queue that was deleted and made again, our sequences name other jobs."""
        if await self._storage.epoch() != self._epoch:
            raise Conflict("the queue was deleted and made again")
        if not self._seat.valid:
            raise Unavailable("this pod's seat has lapsed")


def _without(jobs: list[Stored], finished: Spans) -> list[Stored]:
    return (
        jobs if not jobs or jobs[0].seq > finished.last else [job for job in jobs if job.seq not in finished]
    )


async def move_out(storage: QueueStorage, epoch: str, leaving: list[tuple[Stored, Attempt]]) -> None:
    """Copies failed jobs to the dead jobs, or onto a timer. Done twice, it copies them once."""
    dead, timers = [], []
    for job, attempt in leaving:
        assert attempt.failure
        token, error = digest(f"{epoch}.{job.seq}"), attempt.failure.text
        if attempt.fate is Fate.DEAD:
            body = encode(DeadJob(job.subject, job.body, attempt.number, error, attempt.finished_at))
            dead.append(Outgoing(f"{storage.names.dead}.job", body, once_by(token)))
        else:
            again = msgspec.structs.replace(
                read_envelope(job.body), attempt=attempt.number + 1, due_at=attempt.due_at, error=error
            )
            message = timer(storage, job.subject, again, token)
            timers.append(message._replace(headers=message.headers + once_by(token)))
    await storage.dead.append_all(dead)
    await storage.timers.append_all(timers)
