"""A queue's jobs as people see them: each with its state, and why it is not starting."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Collection
from functools import cached_property

from msgspec import Raw, Struct

from headrace.broker.catalog import Catalog
from headrace.broker.cluster.lease import living_pods
from headrace.broker.errors import Outdated
from headrace.broker.formats import LeaseReport, envelope_of, envelope_prefix
from headrace.broker.layout import LOG_SHIFT, Log, birth_in, flow_of, lane_in, ref_of
from headrace.broker.nats.stream import Stored
from headrace.broker.queue.snapshot import Snapshot
from headrace.broker.queue.summary import Summary
from headrace.broker.storage import QueueStorage
from headrace.spec.runs import JobState

_LOGS_WITH = {JobState.DELAYED: (Log.DELAYED, Log.RESTARTS), JobState.DEAD: (Log.DEAD,)}
_FEW = 32  # jobs that are quicker to read one by one than to look for


class QueuedJob(Struct):
    id: str
    birth: int
    state: JobState
    reason: str | None
    flow: str | None
    key: str | None
    attempt: int
    queued_at: float
    due_at: float | None
    message: Raw
    error: str | None
    stored: Stored

    @property
    def ref(self) -> str:
        return ref_of(self.birth, self.id)

    @property
    def cursor(self) -> str:
        return f"{self.stored.seq:x}"


async def list_jobs(
    storage: QueueStorage,
    catalog: Catalog,
    state: JobState | None = None,
    cursor: str | None = None,
    ids: Collection[str] = (),
) -> AsyncIterator[QueuedJob]:
    """The backlog in its order, then delayed jobs, then dead ones. Goes on after the job with `cursor`."""
    start, prefixes = seq_in(cursor) + 1, tuple(map(envelope_prefix, ids)) if 0 < len(ids) <= _FEW else b""
    while True:
        with contextlib.suppress(Outdated):
            listing = await Listing.of(storage, catalog)
            async for page in listing.pages(state, start):
                for job in listing.describe(page, prefixes):
                    if state in (None, job.state) and (not ids or job.id in ids):
                        yield job
                start = page[-1].seq + 1 if page else start
            return


async def find_jobs(storage: QueueStorage, catalog: Catalog, name: str) -> list[QueuedJob]:
    """The job with this ref, or else those with this id."""
    while birth := birth_in(name):
        with contextlib.suppress(Outdated):
            if (job := await (await Listing.of(storage, catalog)).find(birth)) and job.ref == name:
                return [job]
            break
    return list({job.birth: job async for job in list_jobs(storage, catalog, ids=[name])}.values())


def seq_in(cursor: str | None) -> int:
    try:
        return int(cursor or "0", 16)
    except ValueError:
        raise ValueError("the cursor is not one that a listing gave") from None


class Listing:
    """A look at one queue. A job that has run for under a quarter of a second may be shown as waiting."""

    def __init__(self, snapshot: Snapshot, catalog: Catalog, pods: list[LeaseReport]) -> None:
        self._snapshot = snapshot
        self._state = snapshot.state
        self._catalog = catalog
        self._queue = snapshot.storage.name
        self._pods = pods
        self._now = snapshot.storage.connection.now()
        self._listed_keys: set[tuple[str | None, str]] = set()

    @classmethod
    async def of(cls, storage: QueueStorage, catalog: Catalog) -> "Listing":
        snapshot, pods = await asyncio.gather(Snapshot.take(storage), living_pods(storage))
        return cls(snapshot, catalog, list(pods.values()))

    async def pages(self, state: JobState | None, start: int) -> AsyncIterator[list[Stored]]:
        """Among them are all the jobs from `start` on that are in this state."""
        snapshot = self._snapshot
        if state in (None, JobState.WAITING):
            seqs = None
        else:  # In the backlog, the state knows these by their sequences.
            known = (seq for seq in {*self._state.running, *self._state.retries} if seq >= start)
            seqs = sorted(seq for seq in known if self._state.state_of(seq, self._now) is state)
        if seqs is None or len(seqs) > _FEW:
            async for page in snapshot.pages(Log.BACKLOG, seqs[0] if seqs else start):
                yield page
                if seqs and page and page[-1].seq >= seqs[-1]:
                    break
        else:
            for seq in seqs:
                yield [job] if (job := await snapshot.job(seq)) else []
        for log in _LOGS_WITH.get(state, ()) if state else list(Log)[1:]:
            async for page in snapshot.pages(log, start):
                yield page

    async def find(self, birth: int) -> QueuedJob | None:
        """A job that has not moved is found at once. One that has is looked for among those that have."""
        if stored := await self._snapshot.job(birth):
            return self._job(stored)
        async for page in self._moved(birth):
            for stored in page:
                if envelope_of(stored).birth == birth:
                    return self._job(stored)
        return None

    async def _moved(self, birth: int) -> AsyncIterator[list[Stored]]:
        snapshot, backlog = self._snapshot, self._state.backlog
        for log in Log:
            async for page in snapshot.segments(
                log, 0, lambda each: each.births[0] <= birth <= each.births[1]
            ):
                yield page
        async for page in snapshot.storage.backlog.scan("*.*.*", backlog.floor):
            yield [job for job in page if backlog.holds(job)]
        if backlog.floor < (await snapshot.storage.backlog.extent()).first_seq:
            raise Outdated

    def describe(self, page: list[Stored], prefix: bytes | tuple[bytes, ...]) -> list[QueuedJob]:
        return [self._job(stored) for stored in page if stored.body.startswith(prefix)]

    def _job(self, stored: Stored) -> QueuedJob:
        sent, state = envelope_of(stored), self._state.state_of(stored.seq, self._now)
        assert state
        job = QueuedJob(
            id=sent.id,
            birth=sent.birth or stored.seq,
            state=state,
            reason=None,
            flow=flow_of(lane_in(stored.subject)) or self._consumer,
            key=sent.key,
            attempt=sent.attempt,
            queued_at=sent.queued_at,
            due_at=sent.due_at,
            message=sent.message,
            error=sent.error,
            stored=stored,
        )
        if retry := self._state.retries.get(stored.seq):
            job.attempt, job.error, job.due_at = retry.attempt, retry.error, retry.due_at
        if state is not JobState.DELAYED:
            job.due_at = None
        job.reason = self._reason(job, in_place=bool(retry and not retry.leaving))
        if job.key is not None and not stored.seq >> LOG_SHIFT:
            self._listed_keys.add((job.flow, job.key))
        return job

    def _reason(self, job: QueuedJob, in_place: bool) -> str | None:
        match job.state:
            case JobState.WAITING:
                return self._why_waiting(job)
            case JobState.BLOCKED:
                return "it has used its restarts and holds its place: redrive or cancel it"
            case JobState.DELAYED if in_place:
                return "it holds its place until its restart is due"
            case JobState.DELAYED:
                return "its restart is not yet due" if job.attempt > 1 else "its delay has not passed"
            case JobState.DEAD:
                return "it failed for good: redrive it to run it again"
        return None

    def _why_waiting(self, job: QueuedJob) -> str:
        spec = self._catalog.queue_spec(self._queue)
        if not spec.active:
            return "the queue is inactive"
        if spec.paused:
            return "the queue is paused"
        if reason := self._why_flow_waits(job.flow):
            return reason
        if not self._pods:
            return "no worker pod is running"
        if self._held_up:
            return "an earlier job holds the queue until its restart or redrive"
        if sum(len(member.runs) for member in self._state.members.values()) >= spec.workers:
            return "every worker is busy"
        if (job.flow, job.key) in self._listed_keys:
            return "an earlier job with its key goes first"
        if spec.rate_limit:
            return "the rate limit spaces out the starts"
        return "it waits for its turn" + ("" if job.key is None else ", behind any earlier job with its key")

    def _why_flow_waits(self, name: str | None) -> str | None:
        if name is None:
            return "no active flow consumes this queue"
        if not (flow := self._catalog.flows.get(name)):
            return f"flow {name!r} does not exist"
        if flow.queue != self._queue:
            return f"flow {name!r} has moved to queue {flow.queue!r}: redrive the job to it"
        if not flow.active:
            return f"flow {name!r} is inactive"
        problem = flow.problem or next(
            (pod.problems[name] for pod in self._pods if name in pod.problems), None
        )
        return problem and f"flow {name!r} is stalled: {problem}"

    @cached_property
    def _consumer(self) -> str | None:
        return self._catalog.consumer_of(self._queue)

    @cached_property
    def _held_up(self) -> bool:
        return self._catalog.is_held_up(self._queue, Summary.of(self._state, 0, self._now).holding)
