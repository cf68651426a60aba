"""A queue's state as of one moment, and its jobs, for those who only read: listings and backups."""

import asyncio
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import Self

from headrace.broker.errors import Outdated
from headrace.broker.layout import LOG_SHIFT, Log
from headrace.broker.nats.stream import PAGE_MESSAGES, Stored
from headrace.broker.queue.events import read_entry
from headrace.broker.queue.held import load_checkpoint, load_jobs
from headrace.broker.queue.job_log import JobLog, Segment
from headrace.broker.queue.state import QueueState
from headrace.broker.storage import QueueStorage

FIRST_PAGE = 128  # messages, which is all that most listings need


async def load_state(storage: QueueStorage) -> QueueState:
    """With every entry applied that was in the journal when the call began."""
    (state, seq), journal = await asyncio.gather(load_checkpoint(storage), storage.journal.extent())
    while state.journal < journal.last_seq:
        page = await storage.journal.page(">", state.journal + 1)
        if not page and (first := await storage.journal.first(">", state.journal + 1)):
            page = [first]
        if not page or page[-1].seq - state.journal > len(page):  # Trimmed, or only refusals are missing.
            newer = await load_checkpoint(storage)
            if newer.state.journal > state.journal and newer.seq != seq:
                state, seq = newer
                continue
        if not page:
            break
        for stored in page:
            state.apply(stored.seq, read_entry(stored.body))
    return state


async def stream_ends(storage: QueueStorage) -> dict[Log, int]:
    """The sequence that each stream's next job will get."""
    held = await asyncio.gather(*(stream.extent() for stream in storage.log_streams.values()))
    return {log: extent.last_seq + 1 for log, extent in zip(storage.log_streams, held, strict=True)}


@dataclass
class Snapshot:
    """Reading raises Outdated if the dispatcher has moved a job's data since."""

    storage: QueueStorage
    state: QueueState
    ends: dict[Log, int]

    @classmethod
    async def take(cls, storage: QueueStorage) -> Self:
        state = await load_state(storage)
        return cls(storage, state, await stream_ends(storage))

    def end_of(self, log: Log) -> int:
        return self.ends.get(log) or self.state.logs[log].position

    async def segments(
        self, log: Log, start: int, chosen: Callable[[Segment], bool] = lambda _: True
    ) -> AsyncIterator[list[Stored]]:
        for segment in self.state.logs[log].segments:
            if segment.last >= start and segment.count and chosen(segment):
                yield [job for job in await load_jobs(self.storage, segment) if job.seq >= start]

    async def pages(self, log: Log, start: int = 0) -> AsyncIterator[list[Stored]]:
        """The log's unfinished jobs from `start` on, in order."""
        jobs = self.state.logs[log]
        async for page in self.segments(log, start):
            yield page
        size = FIRST_PAGE
        while (start := _next_in_stream(jobs, start)) < self.ends.get(log, 0):
            page = await self._read(log, start, min(size, self.ends[log] - start))
            yield [job for job in page if jobs.holds(job)]
            start, size = page[-1].seq + 1, PAGE_MESSAGES

    async def job(self, seq: int) -> Stored | None:
        """None unless an unfinished job has this sequence."""
        if seq >> LOG_SHIFT not in self.state.logs:
            return None
        log, jobs = Log(seq >> LOG_SHIFT), self.state.log_of(seq)
        if seq >= self.end_of(log) or seq not in jobs:
            return None
        segment = jobs.segment_of(seq)
        found = await load_jobs(self.storage, segment) if segment else await self._read(log, seq, 1)
        return next((job for job in found if job.seq == seq and jobs.holds(job)), None)

    async def count(self, log: Log, lane: str) -> int:
        jobs = self.state.logs[log]
        count = jobs.lane_counts()[lane]
        if jobs.position < self.end_of(log):
            count += await self.storage.log_streams[log].count(f"{lane}.>", jobs.position)
            await self._read(log, jobs.position, 1)  # The count holds only if none was purged before it.
        return count

    async def _read(self, log: Log, start: int, size: int) -> list[Stored]:
        if page := await self.storage.log_streams[log].page_exactly(start, size):
            return page
        raise Outdated


def _next_in_stream(jobs: JobLog, start: int) -> int:
    if start >= jobs.position:
        return start
    return next((seq for seq in jobs.in_stream if seq >= start), jobs.position)
