"""Takes in delayed jobs, and copies them into the backlog when they are due."""

import asyncio

from headrace.broker.formats import envelope_of, rewritten
from headrace.broker.layout import COPY, Log, lane_in, place_in
from headrace.broker.nats.stream import BATCH_BYTES, Outgoing, Stored, batches
from headrace.broker.nats.tail import Tail
from headrace.broker.queue.events import Copied
from headrace.broker.queue.held import load_jobs
from headrace.broker.queue.job_log import Segment
from headrace.broker.queue.summary import next_timer
from headrace.broker.tasks import within
from headrace.dispatch.context import TermContext
from headrace.dispatch.packing import CROWDED
from headrace.dispatch.writer import Writer

SEGMENTS_PER_PASS = 32


class Timers:
    def __init__(self, context: TermContext, writer: Writer) -> None:
        self._context = context
        self._state = context.state
        self._saved = writer.saved

    async def read_stream(self) -> None:
        """The writer's next round packs them."""
        context, log = self._context, self._state.logs[Log.DELAYED]
        async with Tail(context.storage.delayed, [">"], log.position) as tail:
            while True:
                if page := await tail.read():
                    context.cache.add(log.read(page))
                while len(log.in_stream) > CROWDED:
                    context.save_now.set()
                    await asyncio.sleep(0.01)

    async def run(self) -> None:
        now = self._context.storage.connection.now
        await self._saved.wait()
        while True:
            self._saved.clear()
            if (wait := next_timer(self._state) - now()) > 0:
                await within(min(wait, 1), self._saved)
            else:
                async with self._context.changing:
                    await self.release_due(now())

    async def release_due(self, now: float) -> None:
        """Copies the jobs that came due first, in that order. Call it with `changing` held."""
        logs = self._state.logs[Log.DELAYED], self._state.logs[Log.RESTARTS]
        segments = [each for log in logs for each in log.segments if each.due_at <= now and each.count]
        segments.sort(key=lambda each: (each.due_at, each.first))
        loaded: dict[Segment, list[tuple[float, int, Stored]]] = {}
        size = 0
        for segment in segments:
            if len(loaded) == SEGMENTS_PER_PASS or size > BATCH_BYTES:
                now = segment.due_at  # No job may overtake one of this segment.
                break
            jobs = await load_jobs(self._context.storage, segment)
            loaded[segment] = [(envelope_of(job).due_at or 0, job.seq, job) for job in jobs]
            size += segment.count * segment.job_bytes
        due = sorted(timer for timers in loaded.values() for timer in timers if timer[0] <= now)
        await copy_into_backlog(self._context, [(job, rewritten(job)) for _, _, job in due])
        for segment, timers in loaded.items():
            segment.due_at = min((timer[0] for timer in timers if timer[0] > now), default=segment.due_at)


async def copy_into_backlog(context: TermContext, jobs: list[tuple[Stored, bytes]]) -> None:
    """Moves jobs of other logs to the backlog's end, each with a new body. Call it with `changing` held."""
    for some in batches(jobs, lambda each: len(each[1])):
        async with context.copying:
            copies = [Outgoing(place_in(job.subject) + COPY, body) for job, body in some]
            seqs = await context.storage.backlog.append_batch(copies)
            lanes = {job.seq: lane_in(job.subject) for job, _ in some}
            await context.journal.commit(Copied(lanes, seqs[0], seqs[-1]))
        context.cache.drop(lanes)
