"""Moves jobs that must stay into segments, so that streams can be purged from the front.

Each pass does a bounded amount, and says whether more is to be done. None of it lasts without a checkpoint.
"""

import time
from collections.abc import Iterable
from itertools import islice

from headrace.broker.formats import rewritten
from headrace.broker.layout import Log, place_in
from headrace.broker.nats.stream import BATCH_BYTES, Stored
from headrace.broker.queue.events import Fate
from headrace.broker.queue.held import SEGMENT_BYTES, SEGMENT_JOBS, HeldWriter, into_segments, load_jobs
from headrace.broker.queue.job_log import JobLog, Segment
from headrace.dispatch.context import TermContext

LINGER = 1.0  # seconds for which an unfinished job may keep finished ones in the stream
CROWDED = 12_000  # jobs that have been read and not packed, past which all but the newest are packed
SPARED = 2000


class Packer:
    def __init__(self, context: TermContext, held: HeldWriter) -> None:
        self._state = context.state
        self._context = context
        self._held = held
        self._looked_at = time.monotonic()
        self._gap_at_look = 0
        self._pack_below = 0
        self._counts_at_look: dict[int, int] = {}  # by segment
        self._moved_at = -1  # the journal's position when no failed job was left to move

    async def run_pass(self) -> bool:
        backlog, delayed = self._state.backlog, self._state.logs[Log.DELAYED]
        if time.monotonic() > self._looked_at + LINGER:
            self._looked_at = time.monotonic()
            self._pack_below, self._gap_at_look = max(self._pack_below, self._gap_at_look), _last_gap(backlog)
            await self._compact()
        if len(backlog.in_stream) > CROWDED:
            self._pack_below = max(self._pack_below, next(islice(reversed(backlog.in_stream), SPARED, None)))
        more = await self._move_failed()
        more |= await self._pack(backlog, self._pack_below)
        return await self._pack(delayed, delayed.position) or more

    async def _move_failed(self) -> bool:
        """Dead jobs, and those that have given up their place, go to the ends of their logs."""
        state, journal = self._state, self._state.journal
        if journal == self._moved_at:
            return False
        jobs, more = await self._load([seq for seq, retry in state.retries.items() if retry.leaving])
        for number, fate in ((Log.DEAD, Fate.DEAD), (Log.RESTARTS, Fate.REQUEUE)):
            log, moved = state.logs[number], list[Stored]()
            for job in jobs:
                if (retry := state.retries[job.seq]).fate is fate:
                    body = rewritten(
                        job, attempt=retry.attempt, error=retry.error, due_at=retry.due_at or None
                    )
                    moved.append(Stored(log.position + len(moved), place_in(job.subject), body))
            await self._append(log, moved)
        state.remove({job.seq: state.retries[job.seq].lane for job in jobs})
        self._context.cache.drop(job.seq for job in jobs)
        self._moved_at = -1 if more else journal
        return more

    async def _pack(self, log: JobLog, below: int) -> bool:
        if log.floor >= below:
            return False
        jobs, more = await self._load([seq for seq in log.in_stream if seq < below])
        await self._append(log, jobs)
        self._context.cache.drop(job.seq for job in jobs)
        return more

    async def _load(self, seqs: Iterable[int]) -> tuple[list[Stored], bool]:
        """The first of these jobs, and whether some were left."""
        cache, jobs, size = self._context.cache, list[Stored](), 0
        for seq in seqs:
            if size > BATCH_BYTES:
                return jobs, True
            if job := cache.jobs.get(seq) or await cache.get(seq):
                jobs.append(job)
                size += len(job.body)
        return jobs, False

    async def _append(self, log: JobLog, jobs: list[Stored]) -> None:
        contents = into_segments(jobs)
        for segment, content in zip(await self._held.write_segments(contents), contents, strict=True):
            log.add_segment(segment, content)

    async def _compact(self) -> None:
        """Joins small segments, and rewrites those that hold finished jobs and have stopped shrinking."""
        counts, size = self._counts_at_look, 0
        self._counts_at_look = {
            each.id: each.count for log in self._state.logs.values() for each in log.segments
        }
        for log in self._state.logs.values():
            log.drop_empty_segments()
            for old in _neighbours(log.segments):
                first = old[0]
                if size < BATCH_BYTES and (
                    len(old) > 1 or first.stored > first.count == counts.get(first.id)
                ):
                    jobs = [job for segment in old for job in await load_jobs(self._context.storage, segment)]
                    size += sum(len(job.body) for job in jobs) + len(old) * SEGMENT_BYTES // 16
                    for new in await self._held.write_segments([jobs] if jobs else []):
                        log.replace_segments(old, new, jobs)


def _last_gap(log: JobLog) -> int:
    """The highest sequence that has been read and is not an unfinished job in the stream."""
    gap = log.position - 1
    while gap in log.in_stream:
        gap -= 1
    return gap


def _neighbours(segments: list[Segment]) -> list[list[Segment]]:
    """Cuts the segments into runs whose unfinished jobs would fit into one."""
    runs: list[list[Segment]] = []
    size = count = 0
    for segment in segments:
        size, count = size + segment.count * segment.job_bytes, count + segment.count
        if not runs or size > SEGMENT_BYTES or count > SEGMENT_JOBS or len(runs[-1]) == 64:
            runs.append([])
            size, count = segment.count * segment.job_bytes, segment.count
        runs[-1].append(segment)
    return runs
