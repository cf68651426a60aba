"""What a dispatcher does when it is asked to cancel, purge or redrive. Other jobs go on starting."""

import asyncio

from headrace.broker.cluster import rpc
from headrace.broker.errors import Outdated, Unavailable
from headrace.broker.formats import NULL, decode, rewritten
from headrace.broker.layout import LOG_SHIFT, MOVED, NO_FLOW, Log, key_in, lane_in, lane_of
from headrace.broker.nats.stream import Outgoing, Stored, once_by
from headrace.broker.queue import events
from headrace.broker.queue.state import Effect, JobsRemoved
from headrace.broker.queue.summary import next_timer
from headrace.dispatch.context import TermContext
from headrace.dispatch.dispatcher import Dispatcher
from headrace.dispatch.prefetch import Prefetcher
from headrace.dispatch.timers import Timers, copy_into_backlog
from headrace.dispatch.writer import Writer
from headrace.spec.runs import JobState

MOVE_PATIENCE = 10.0  # seconds for which the keys of moved jobs wait for the next page of the move


class Commands:
    def __init__(
        self,
        context: TermContext,
        dispatcher: Dispatcher,
        prefetcher: Prefetcher,
        writer: Writer,
        timers: Timers,
    ) -> None:
        self._context = context
        self._state = context.state
        self._now = context.storage.connection.now
        self._dispatcher = dispatcher
        self._prefetcher = prefetcher
        self._writer = writer
        self._timers = timers

    async def run(self, command: rpc.Command) -> object:
        """In a task of the term, so that an error which leaves a write in doubt ends the term."""
        match command:
            case rpc.Settle():
                work = self._context.spawn(self.settle())
            case rpc.Cancel():
                work = self._context.spawn(self._cancel(command))
            case rpc.Purge():
                work = self._context.spawn(self._purge(command))
            case rpc.Redrive():
                work = self._context.spawn(self._redrive(command))
        result = await asyncio.shield(work)
        if isinstance(result, Unavailable):
            raise result
        return result

    async def settle(self) -> int:
        context, state, now = self._context, self._state, self._now()
        await context.journal.catch_up()
        delayed, end = state.logs[Log.DELAYED], (await context.storage.delayed.extent()).last_seq
        leaving = {seq for seq, retry in state.retries.items() if retry.leaving}
        while True:
            async with context.changing:
                await self._timers.release_due(now)
                await self._writer.round()
            behind = delayed.floor <= end or self._prefetcher.behind_removals
            if not (behind or leaving & state.retries.keys() or next_timer(state) <= now):
                return state.logs[Log.DEAD].position
            await asyncio.sleep(0.005)

    async def _cancel(self, cancel: rpc.Cancel) -> JobState | None:
        context, seq = self._context, cancel.seq
        removed, record = (
            events.Removed({seq: lane_in(cancel.subject)}),
            decode(cancel.record, events.Attempt),
        )
        async with context.changing:
            state, pod = self._state.state_of(seq, self._now()), self._dispatcher.pool.holders().get(seq)
            if not state or (
                pod and any(job.seq == seq for first in pod.released for job in pod.runs[first].jobs)
            ):
                return None
            with self._dispatcher.withdrawing({seq}):
                effects = await (
                    context.journal.commit(removed) if pod else context.journal.commit(removed, record)
                )
        if not pod:
            return state
        if not _removed(effects):  # It has completed after all.
            return None
        if not await self._dispatcher.stop_run(pod, seq):
            await context.journal.commit(record)
        return JobState.RUNNING

    async def _purge(self, purge: rpc.Purge) -> int:
        context = self._context
        async with context.changing:
            with self._dispatcher.pausing():
                await self._read_jobs_that_have_run()
                await self._writer.checkpoint()  # A replay must have read the jobs that are spared.
                ends = {number: log.position for number, log in self._state.logs.items()} | purge.ends
                spared = list(self._dispatcher.pool.holders().keys() - self._state.running)
                effects = await context.journal.commit(events.Purged(purge.states, ends, spared, self._now()))
            await self._writer.round()
        return _removed(effects)

    async def _read_jobs_that_have_run(self) -> None:
        """An earlier term may have started jobs beyond the position of its last checkpoint."""
        state, backlog = self._state, self._state.backlog
        while (start := backlog.position) <= max((*state.running, *state.retries), default=0):
            if not (page := await self._context.storage.backlog.page_exactly(start)):
                raise Outdated
            backlog.read(page)

    async def _redrive(self, redrive: rpc.Redrive) -> int | Unavailable:
        context, state = self._context, self._state
        async with context.changing:
            running = self._dispatcher.pool.holders()
            states = {seq: state.state_of(seq, self._now()) for seq in redrive.subjects if seq not in running}
            if redrive.to:
                self._dispatcher.hold_groups(redrive.subjects.values() if redrive.more else ())
                try:
                    return await self._move([seq for seq, each in states.items() if each], redrive.to)
                except Unavailable as error:  # The other queue's trouble is no reason to end this term.
                    return error
                finally:
                    self._dispatcher.release_groups(MOVE_PATIENCE if redrive.more else 0)
            dead = await self._load(
                [seq for seq, each in states.items() if each and seq >> LOG_SHIFT == Log.DEAD]
            )
            await copy_into_backlog(context, [(job, _afresh(job)) for job in dead])
            if blocked := [seq for seq, each in states.items() if each is JobState.BLOCKED]:
                await context.journal.commit(events.Unblocked(blocked))
                for seq in blocked:
                    self._dispatcher.scheduler.resume(seq)
                self._dispatcher.poke()
        return len(dead) + len(blocked)

    async def _move(self, seqs: list[int], to: str) -> int:
        context = self._context
        target = context.storage.namespace.queue(to, context.catalog.epoch(to))
        lanes = {lane_of(flow.name) for flow in context.catalog.flows_on(to)}

        def moved(job: Stored) -> Outgoing:
            stays = (
                lane_in(job.subject) not in lanes
            )  # Its flow stays behind, so it is for the consumer there.
            subject = f"{NO_FLOW if stays else lane_in(job.subject)}.{key_in(job.subject)}{MOVED}"
            body = _afresh(job, params=NULL) if stays else _afresh(job)
            return Outgoing(subject, body, once_by(f"moved.{context.storage.name}.{job.seq}"))

        with self._dispatcher.withdrawing(set(seqs)):
            if jobs := await self._load(seqs):
                # First: if we die here, a job is in both queues rather than in none.
                await target.backlog.append_all(map(moved, jobs))
                await context.journal.commit(events.Removed({job.seq: lane_in(job.subject) for job in jobs}))
        return len(jobs)

    async def _load(self, seqs: list[int]) -> list[Stored]:
        return [job for seq in seqs if (job := await self._context.cache.get(seq))]


def _afresh(job: Stored, **changes: object) -> bytes:
    return rewritten(job, attempt=1, error=None, due_at=None, **changes)


def _removed(effects: list[Effect]) -> int:
    return sum(effect.count for effect in effects if isinstance(effect, JobsRemoved))
