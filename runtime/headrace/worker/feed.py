"""Keeps the scheduler supplied with jobs from the line, and no further ahead than it needs."""

import asyncio
import contextlib
from itertools import islice

from headrace.broker.line import Line
from headrace.broker.stream import Stored
from headrace.worker.dispatch import Dispatch
from headrace.worker.scheduler import Group, Scheduler

MOST_SPANS = 40_000  # of finished jobs still in the line; past it the ledger would grow too large
REFILL_JOBS = 64
REFILLS_AT_ONCE = 16


class Feed:
    def __init__(self, line: Line, scheduler: Scheduler, dispatch: Dispatch) -> None:
        self._line = line
        self._scheduler = scheduler
        self._dispatch = dispatch
        self._given = scheduler.known()  # ahead of the line: jobs that were running, or kept in notes

    async def read(self) -> None:
        line, dispatch, scheduler = self._line, self._dispatch, self._scheduler
        async with contextlib.aclosing(line.read()) as pages:
            async for jobs in pages:
                for job in self._new(jobs):
                    scheduler.add(job)
                dispatch.starved = False
                dispatch.poke()
                while not scheduler.wants_more(dispatch.starved) or len(line.done.spans) > MOST_SPANS:
                    await dispatch.next_pass()

    async def refill(self) -> None:
        """Reads again the jobs that were passed over while they waited behind their keys."""
        while True:
            await self._dispatch.next_pass()
            await asyncio.gather(
                *map(self._refill, list(islice(self._scheduler.running_low, REFILLS_AT_ONCE)))
            )

    async def _refill(self, group: Group) -> None:
        (_, key), spill = group, self._scheduler.spills[group]
        size = REFILL_JOBS + self._scheduler.batch
        jobs, resume_at = await self._line.read_again(key, spill.first, spill.last, size)
        self._scheduler.refill(group, self._new(jobs), resume_at)
        self._dispatch.poke()

    def _new(self, jobs: list[Stored]) -> list[Stored]:
        return [job for job in jobs if job.seq not in self._given] if self._given else jobs
