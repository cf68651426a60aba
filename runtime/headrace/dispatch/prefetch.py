"""Keeps the scheduler supplied with jobs from the backlog, and no further ahead than it needs."""

import asyncio

from headrace.broker.errors import Outdated
from headrace.broker.layout import COPY
from headrace.broker.nats.tail import Tail
from headrace.broker.queue.held import load_index
from headrace.broker.queue.job_log import Segment
from headrace.dispatch.context import TermContext
from headrace.dispatch.dispatcher import Dispatcher
from headrace.dispatch.packing import CROWDED

WINDOW, WINDOW_BYTES = 1000, 8 * 1024 * 1024  # read ahead as a matter of course
# When a worker is free, reading goes on past jobs that cannot start, up to these numbers of them.
MOST_WAITING = 2_000_000
MOST_RETRIES = 100_000


class Prefetcher:
    def __init__(self, context: TermContext, dispatcher: Dispatcher) -> None:
        self._context = context
        self._backlog = context.state.backlog
        self._dispatcher = dispatcher

    @property
    def behind_removals(self) -> bool:
        """Whether jobs that were removed unread should be read past, so that they can leave the stream."""
        removed = self._backlog.removed_ahead
        return self._backlog.position in removed or len(removed) > WINDOW

    async def read_stream(self) -> None:
        context, backlog, dispatcher = self._context, self._backlog, self._dispatcher
        await self._dispatcher.until(self._should_read)
        async with Tail(context.storage.backlog, [">"], backlog.position) as tail:
            while True:
                if page := await tail.read():
                    if context.copying.locked() and any(job.subject.endswith(COPY) for job in page):
                        async with context.copying:  # Only then is it known whether these count.
                            pass
                    in_step = self._in_step()
                    context.cache.add(jobs := backlog.read(page))
                    if in_step:
                        dispatcher.scheduler.add([(job.seq, job.subject) for job in jobs], backlog.position)
                        dispatcher.jobs_arrived()
                    if len(backlog.in_stream) > CROWDED:
                        context.save_now.set()
                await self._dispatcher.until(self._should_read)

    async def read_again(self) -> None:
        """Gives a new scheduler the jobs that have been read before."""
        backlog = self._backlog
        while True:
            await self._dispatcher.until(lambda: not self._in_step() and self._wants_more())
            scheduler = self._dispatcher.scheduler
            if segment := backlog.segment_from(scheduler.position):
                await self._read_index(segment)
            else:
                jobs = [job for job in backlog.in_stream.items() if job[0] >= scheduler.position]
                scheduler.add(jobs, backlog.position)
            self._dispatcher.jobs_arrived()

    async def fetch_bodies(self) -> None:
        dispatcher = self._dispatcher
        while True:
            await self._dispatcher.until(lambda: bool(dispatcher.scheduler.wanted))
            seq, dispatcher.scheduler.wanted = dispatcher.scheduler.wanted, 0
            if await self._context.cache.get(seq):
                dispatcher.jobs_arrived()
            await asyncio.sleep(0)

    async def _read_index(self, segment: Segment) -> None:
        try:
            index = await load_index(self._context.storage, segment)
        except Outdated:
            if segment in self._backlog.segments:
                raise
            return
        scheduler = self._dispatcher.scheduler
        if segment is self._backlog.segment_from(scheduler.position):
            left, start = segment.seqs(), scheduler.position
            scheduler.add(
                [job for job in index.items() if job[0] >= start and job[0] in left], segment.last + 1
            )

    def _in_step(self) -> bool:
        return self._dispatcher.scheduler.position >= self._backlog.position

    def _should_read(self) -> bool:
        if len(self._backlog.in_stream) > 2 * CROWDED:
            return False
        return self.behind_removals or (self._in_step() and self._wants_more())

    def _wants_more(self) -> bool:
        scheduler, context = self._dispatcher.scheduler, self._context
        if scheduler.stopped:
            return False
        if self._dispatcher.starved and not scheduler.wanted:
            return scheduler.waiting < MOST_WAITING and len(context.state.retries) < MOST_RETRIES
        return scheduler.waiting < WINDOW + scheduler.batch and context.cache.bytes < WINDOW_BYTES
