"""Searching a queue's jobs, and changing them."""

import time
from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta

from headrace.broker.queue import listing
from headrace.broker.queue.listing import QueuedJob
from headrace.dispatch.control import Control
from headrace.gateway.fields import SEARCH_SECONDS, Cursor, Limit, Shape, Where
from headrace.gateway.problems import BadArgument, as_bad_argument
from headrace.gateway.routing import Call, Routes, Who
from headrace.language.errors import EvaluationError
from headrace.language.json import dumps, loads
from headrace.spec.runs import JobState, moment

REDRIVE_SECONDS = 1.0
WHERE_SECONDS = 2.0  # of processor time in one request, during which no other is served
PAGE_BYTES = 8 << 20

route = Routes()


class Job(Shape):
    """`ref` names it alone. `reason` says why it is not starting, and `error` why it last failed."""

    id: str
    ref: str
    state: JobState
    reason: str | None
    flow: str | None
    key: str | None
    attempt: int
    queued_at: datetime
    due_at: datetime | None
    message: Any
    error: str | None


class JobsQuery(Shape):
    state: JobState | None = None
    where: Where | None = None
    contains: Annotated[str, Meta(description="Text in the message's JSON, id or key, in any case.")] = ""
    limit: Limit = 100
    cursor: Cursor | None = None


class Jobs(Shape):
    """`whereError` is why `where` could not be evaluated for some job, which is then left out."""

    jobs: list[Job]
    next: str | None
    where_error: str | None


class Purge(Shape):
    states: Annotated[tuple[JobState, ...], Meta(min_length=1)] = (JobState.WAITING, JobState.DELAYED)


class Purged(Shape):
    purged: int


class Cancel(Shape):
    id: Annotated[str, Meta(min_length=1, description="A ref, or an id that only one job has.")]


class Cancelled(Shape):
    """The state that the job was in."""

    state: JobState


class Redrive(Shape):
    """Choose the jobs with one of `ids`, `all` and `where`. `ids` takes refs too."""

    ids: frozenset[str] = frozenset()
    all: bool = False
    where: Where | None = None
    to: str | None = None
    cursor: Cursor | None = None


class Redriven(Shape):
    redriven: int
    next: str | None


@route("GET", "/queues/{queue}/jobs", Who.READERS)
async def list_jobs(call: Call, query: JobsQuery) -> Jobs:
    """Show a page of jobs, taking none.

    The backlog comes first, in order, then delayed and dead jobs. A search stops after half a second, so a
    page may be short or empty: go on until `next` is null.
    """
    matcher, deadline = _Matcher(query.where), time.monotonic() + SEARCH_SECONDS
    jobs: list[Job] = []
    size, cursor = 0, None
    found = listing.list_jobs(call.store.queue(call["queue"]), call.store.catalog, query.state, query.cursor)
    with as_bad_argument():
        async for job in found:
            if cursor and (len(jobs) == query.limit or size > PAGE_BYTES or time.monotonic() > deadline):
                return Jobs(jobs=jobs, next=cursor, where_error=matcher.error)
            if _mentions(job, query.contains) and matcher(job):
                jobs.append(_job(job))
                size += len(job.message)
            cursor = job.cursor
    return Jobs(jobs=jobs, next=None, where_error=matcher.error)


@route("POST", "/queues/{queue}/purge", Who.MANAGERS)
async def purge(call: Call, body: Purge) -> Purged:
    """Remove the jobs in some states; by default the waiting and delayed ones."""
    async with Control(call.store, call["queue"]) as control:
        with as_bad_argument():
            return Purged(purged=await control.purge(body.states))


@route("POST", "/queues/{queue}/cancel", Who.MANAGERS)
async def cancel(call: Call, body: Cancel) -> Cancelled:
    """Remove one job, and stop it if it is running."""
    async with Control(call.store, call["queue"]) as control:
        return Cancelled(state=await control.cancel(body.id))


@route("POST", "/queues/{queue}/redrive", Who.MANAGERS)
async def redrive(call: Call, body: Redrive) -> Redriven:
    """Queue dead jobs again, and retry blocked ones in place.

    With `to`, these and the waiting jobs move to that queue. A call works for about a second: repeat it with
    `next` as its `cursor` until that is null.
    """
    if [bool(body.ids), body.all, body.where is not None].count(True) != 1:
        raise BadArgument("choose the jobs with exactly one of ids, all and where")
    async with Control(call.store, call["queue"]) as control:
        refs = await control.refs_of(body.ids)
        chosen = (lambda job: job.ref in refs) if body.ids else _Matcher(body.where)
        total, cursor, deadline = 0, body.cursor, time.monotonic() + REDRIVE_SECONDS
        while True:
            with as_bad_argument():
                count, cursor = await control.redrive(chosen, body.to, cursor)
            total += count
            if cursor is None or time.monotonic() > deadline:
                return Redriven(redriven=total, next=cursor)


class _Matcher:
    """Applies `where`. Messages differ in shape, so a job that it cannot be evaluated for does not match."""

    def __init__(self, where: Where | None) -> None:
        self._where = where
        self._spent = 0.0
        self.error: str | None = None

    def __call__(self, job: QueuedJob) -> bool:
        if self._where is None:
            return True
        message = loads(bytes(job.message)) if "message" in self._where.uses else None
        scope = {}
        if "job" in self._where.uses:
            scope["job"] = _job(job).by_name() | {"state": job.state.value, "message": message}
        if self._spent > WHERE_SECONDS:
            raise BadArgument("`where` costs too much to evaluate; use fewer loops in it")
        started = time.thread_time()
        try:
            return bool(self._where.evaluate(message, scope))
        except EvaluationError as error:
            self.error = self.error or f"job {job.id}: {error}"
            return False
        finally:
            self._spent += time.thread_time() - started


def _mentions(job: QueuedJob, text: str) -> bool:
    if not text:
        return True
    message = bytes(job.message)
    if b"\\u" in message:  # Many senders escape all that is not ASCII.
        message = dumps(loads(message))
    return text.casefold() in f"{job.id}\n{job.key or ''}\n{message.decode()}".casefold()


def _job(job: QueuedJob) -> Job:
    return Job(
        id=job.id,
        ref=job.ref,
        state=job.state,
        reason=job.reason,
        flow=job.flow,
        key=job.key,
        attempt=job.attempt,
        queued_at=moment(job.queued_at),
        due_at=moment(job.due_at) if job.due_at else None,
        message=job.message,
        error=job.error,
    )
