"""Purge, cancel and redrive, from the gateway's side: it finds the jobs, and the dispatcher changes them."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable, Collection
from typing import Any

from headrace.broker.cluster import rpc
from headrace.broker.cluster.lease import LEASE_SECONDS, living_pods
from headrace.broker.errors import Ambiguous, NoResponders, NotFound, Refused, Rejected, Unavailable
from headrace.broker.formats import encode
from headrace.broker.layout import LOG_SHIFT, Log, birth_in
from headrace.broker.nats.stream import BATCH_BYTES, BATCH_MESSAGES, OUT_OF_SPACE
from headrace.broker.queue.events import Attempt
from headrace.broker.queue.listing import QueuedJob, find_jobs, list_jobs, seq_in
from headrace.broker.queue.snapshot import stream_ends
from headrace.broker.store import Store
from headrace.dispatch.leadership import standing_in
from headrace.spec.runs import JobState, Outcome

PATIENCE = LEASE_SECONDS + 10  # A sole pod that died is evicted within this time.
ELECTION_PATIENCE = 1.0  # seconds for which pods get to elect a dispatcher before we stand in
REFS_NAMED = 10


class Control(contextlib.AsyncExitStack):
    """Use it in `async with`. If the queue has no dispatcher, this process is one until the block ends."""

    def __init__(self, store: Store, queue: str) -> None:
        super().__init__()
        self._store = store
        self._catalog = store.catalog
        self._storage = store.queue(queue)
        self._standing_in = False

    async def settle(self) -> int:
        """Releases due jobs and brings the counts up to date. Returns the sequence of the next dead job."""
        return int(await self._send(rpc.Settle(), int))

    async def purge(self, states: Collection[JobState] = (JobState.WAITING, JobState.DELAYED)) -> int:
        if JobState.RUNNING in states:
            raise ValueError("running jobs are not purged; cancel each to stop it")
        ends = {log.value: end for log, end in (await stream_ends(self._storage)).items()}
        return int(await self._send(rpc.Purge(list(states), ends), int))

    async def cancel(self, name: str) -> JobState:
        """Removes the job with this ref or id, and stops it if it is running. Returns the state it was in."""
        while job := await self.find(name):
            now = self._storage.connection.now()
            record = Attempt(
                job.id, job.flow, job.attempt, Outcome.CANCELLED, job.queued_at, now, now, [], []
            )
            record.births, name = [job.birth], job.ref
            command = rpc.Cancel(job.stored.seq, job.stored.subject, encode(record))
            if state := await self._send(command, JobState | None):
                return JobState(state)
        raise NotFound(f"queue {self._storage.name!r} has no unfinished or dead job {name!r}")

    async def find(self, name: str) -> QueuedJob | None:
        jobs = await find_jobs(self._storage, self._catalog, name)
        if len(jobs) > 1:
            raise _ambiguous(name, [job.ref for job in jobs])
        return jobs[0] if jobs else None

    async def refs_of(self, names: Collection[str]) -> set[str]:
        """Of the jobs with these refs or ids, in one reading of the queue."""
        found: dict[str, set[str]] = {}
        if ids := {name for name in names if not birth_in(name)}:
            async for job in list_jobs(self._storage, self._catalog, ids=ids):
                found.setdefault(job.id, set()).add(job.ref)
        for id, refs in found.items():
            if len(refs) > 1:
                raise _ambiguous(id, sorted(refs))
        return {*names} - ids | {ref for refs in found.values() for ref in refs}

    async def redrive(
        self, chosen: Callable[[QueuedJob], bool], to: str | None = None, cursor: str | None = None
    ) -> tuple[int, str | None]:
        """Queues dead jobs again and retries blocked ones in place; with `to`, moves these and waiting ones.

        Does one page of the work. Returns how many jobs it took, and the cursor for the next call, if any.
        """
        name = self._storage.name
        to = None if to == name else to
        if not self._catalog.queue_spec(to or name).active:
            raise Refused(f"queue {to or name!r} is inactive; set its spec.active to true")
        # Jobs that die after the first call are left alone: they may be the ones that it redrove.
        place, _, bound = (cursor or "").partition("~")
        if cursor and not bound:
            raise ValueError("the cursor is not one that a redrive gave")
        end = seq_in(bound) if cursor else await self.settle()
        first_dead = Log.DEAD << LOG_SHIFT
        if among_dead := seq_in(place) >= first_dead:
            page, after = await _page_of(list_jobs(self._storage, self._catalog, JobState.DEAD, place), end)
        else:
            jobs = list_jobs(self._storage, self._catalog, None if to else JobState.BLOCKED, place)
            page, after = await _page_of(jobs, Log.DELAYED << LOG_SHIFT)
        subjects = {job.stored.seq: job.stored.subject for job in page if chosen(job)}
        command = rpc.Redrive(subjects, to, more=bool(after) and not among_dead)
        count = await self._send(command, int) if subjects or to else 0
        after = after or (None if among_dead else f"{first_dead:x}")
        return count, after and f"{after}~{end:x}"

    async def _send(self, command: rpc.Command, answer: Any) -> Any:
        began = time.monotonic()
        while True:
            try:
                return await rpc.call(self._storage, rpc.DISPATCHER, command, answer, timeout=10)
            except Unavailable as error:
                waited = time.monotonic() - began
                if waited > PATIENCE:
                    raise Unavailable(
                        f"the dispatcher of queue {self._storage.name!r} does not answer: {error}"
                    ) from None
                if not self._standing_in and (
                    waited > ELECTION_PATIENCE or not await living_pods(self._storage)
                ):
                    await self._stand_in()
                await asyncio.sleep(min(0.002 + waited / 10, 0.2) if isinstance(error, NoResponders) else 0.1)

    async def _stand_in(self) -> None:
        try:
            await self.enter_async_context(standing_in(self._storage, self._catalog))
            self._standing_in = True
        except Rejected as error:
            if error.code not in OUT_OF_SPACE:
                raise
            await self._storage.namespace.release_reserve()


async def tend(store: Store, queue: str) -> None:
    """Stands in for a queue with no pod, until its due jobs are released and its lost pods evicted."""
    async with Control(store, queue) as control:
        await control.settle()
        while (await store.queue_stats(queue))[0].needs_dispatcher:
            await asyncio.sleep(0.5)
            await control.settle()


def _ambiguous(id: str, refs: list[str]) -> Ambiguous:
    more = ", …" if len(refs) > REFS_NAMED else ""
    return Ambiguous(
        f"{len(refs)} jobs have the id {id!r}; name one by its ref: {', '.join(refs[:REFS_NAMED])}{more}"
    )


async def _page_of(jobs: AsyncIterator[QueuedJob], end: int) -> tuple[list[QueuedJob], str | None]:
    """The next jobs below `end`, and the cursor after them unless they are the last."""
    page: list[QueuedJob] = []
    size = 0
    async for job in jobs:
        if job.stored.seq >= end:
            break
        page.append(job)
        size += len(job.stored.body)
        if len(page) == BATCH_MESSAGES or size > BATCH_BYTES:
            return page, job.cursor
    return page, None
