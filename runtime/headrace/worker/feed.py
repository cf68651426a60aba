"""Keeps the scheduler supplied with jobs from the line, and no further ahead than it needs."""

import asyncio
import contextlib
from itertools import islice

from headrace.broker.nats.stream import Stored
from headrace.broker.queue.backlog import Line
from headrace.worker.books import Books
from headrace.worker.dispatch import Dispatch
from headrace.worker.scheduler import Group, Scheduler

MOST_SPANS = 40_000  # of finished jobs still in the line; past it the ledger would grow too large
REFILLS_AT_ONCE = 16


class Feed:
    def __init__(self, line: Line, scheduler: Scheduler, dispatch: Dispatch, books: Books) -> None:
        self._line = line
        self._scheduler = scheduler
        self._dispatch = dispatch
        self._books = books
        self._given = scheduler.known()  # ahead of the line: jobs that were running, or kept in notes

    async def read(self) -> None:
        line, dispatch, scheduler = self._line, self._dispatch, self._scheduler
        async with contextlib.aclosing(line.read()) as pages:
            async for jobs in pages:
                for job in self._new(jobs):
                    scheduler.add(job)
                dispatch.jobs_arrived()
                while not scheduler.wants_more(dispatch.starved) or len(line.done.spans) > MOST_SPANS:
                    await dispatch.next_pass()

    async def refill(self) -> None:
        """Reads again the jobs that were let go while they waited behind their keys or for a restart."""
        while True:
            await self._dispatch.next_pass()
            groups = list(islice(self._scheduler.running_low, REFILLS_AT_ONCE))
            await asyncio.gather(*map(self._refill, groups))
            due = self._scheduler.to_fetch(REFILLS_AT_ONCE, self._dispatch.starved)
            await asyncio.gather(*map(self._fetch, due))

    async def _fetch(self, seq: int) -> None:
        self._scheduler.fetched(seq, await self._books.job(seq))
        self._dispatch.poke()

    async def _refill(self, group: Group) -> None:
        (_, key), spill = group, self._scheduler.spills[group]
        size = self._scheduler.refill_size(group)
        jobs, resume_at = await self._line.read_again(key, spill.first, spill.last, size)
        self._scheduler.refill(group, self._new(jobs), resume_at)
        self._dispatch.poke()

    def _new(self, jobs: list[Stored]) -> list[Stored]:
        return [job for job in jobs if job.seq not in self._given] if self._given else jobs
