"""Searching and following the journal, and waiting for a run to end."""

import time
from collections.abc import AsyncGenerator
from typing import Annotated

from msgspec import Meta

from headrace.broker.errors import NotFound
from headrace.broker.queue.journal_search import Match, Page, Query
from headrace.broker.queue.listing import find_jobs
from headrace.broker.store import Store
from headrace.gateway.fields import SEARCH_SECONDS, Cursor, Limit, Moment, Seconds, Shape
from headrace.gateway.problems import as_bad_argument
from headrace.gateway.routing import Call, Routes, Who
from headrace.spec.runs import JobState, Outcome, RunRecord

HEARTBEAT_SECONDS = 10
LONGEST_WAIT = 30

route = Routes()


class Filters(Shape):
    queue: str | None = None
    flow: str | None = None
    job: Annotated[str, Meta(description="An id or a ref.")] | None = None
    outcome: Outcome | None = None
    since: Moment | None = None
    until: Moment | None = None
    cursor: Cursor | None = None

    def query(self, call: Call) -> Query:
        if self.queue is not None:
            call.store.catalog.queue_spec(self.queue)
        return Query(self.queue, self.flow, self.job, self.outcome, self.since, self.until)


class Search(Filters):
    limit: Limit = 100


class Follow(Filters):
    last: Annotated[int, Meta(ge=0, le=1000, description="How many earlier records to begin with.")] = 0


class Records(Shape):
    records: list[RunRecord]
    next: str | None


class Awaited(Shape):
    job: str
    wait: Seconds | None = None
    since: Moment | None = None
    cursor: Cursor | None = None


class Result(Shape):
    """The last attempt of a job, or null while the job is unfinished."""

    record: RunRecord | None
    next: str | None = None


@route("GET", "/journal", Who.READERS)
async def search_journal(call: Call, query: Search) -> Records:
    """Show a page of attempts, newest first.

    A search stops after half a second, so a page may be short or empty: go on until `next` is null.
    """
    with as_bad_argument():
        page = await call.store.journal.search(query.query(call), query.cursor, query.limit, SEARCH_SECONDS)
    return Records(records=[found.record for found in page.found], next=page.cursor)


@route("GET", "/journal/follow", Who.READERS)
async def follow_journal(call: Call, query: Follow) -> AsyncGenerator[Records]:
    """Stream attempts as they end, oldest first.

    A line comes at least every 10 seconds. After a lost connection, send the last `next` as `cursor`.
    """
    journal, wanted = call.store.journal, query.query(call)
    cursor = query.cursor or await journal.end(wanted)
    earlier: list[Match] = []
    if query.last and not query.cursor:
        earlier = (await journal.search(wanted, None, query.last, HEARTBEAT_SECONDS)).found
    with as_bad_argument():
        page = await journal.follow(wanted, cursor)
    # What was recorded during the search is in both.
    found = [each for each in reversed(earlier) if each not in page.found] + page.found
    while page.cursor:
        yield Records(records=[each.record for each in found], next=page.cursor)
        page = await journal.follow(wanted, page.cursor, HEARTBEAT_SECONDS)
        found = page.found


@route("GET", "/flows/{flow}/result", Who.READERS)
async def result(call: Call, query: Awaited) -> Result:
    """Wait, for at most 30 seconds, for a started run to end for good.

    While `record` is null, ask again with `next` as `cursor`. `since` shortens the first look in the journal.
    """
    flow, journal = call.store.catalog.flow(call["flow"]), call.store.journal
    wanted = Query(flow.queue, flow.name, query.job, since=query.since)
    deadline = time.monotonic() + min(query.wait or 0, LONGEST_WAIT)
    page = Page([], query.cursor or await journal.end(wanted))
    if not query.cursor:
        page.found = await _last_attempt(call.store, flow.queue, wanted)
    # Asked before the journal is read again, because a job is recorded before it leaves its queue.
    unfinished = not _ended(page) and await call.store.has_unfinished(flow.name, published=True)
    waited = False
    while not _ended(page):
        if waited and not unfinished:
            raise NotFound(f"flow {flow.name!r} has no job {query.job!r}; it may have been purged or moved")
        if waited and time.monotonic() >= deadline:
            return Result(record=None, next=page.cursor)
        with as_bad_argument():
            page = await journal.follow(
                wanted, page.cursor or "", deadline - time.monotonic() if unfinished else 1
            )
        waited = not page.found
    return Result(record=page.found[-1].record)


async def _last_attempt(store: Store, queue: str, wanted: Query) -> list[Match]:
    """Leaves out a failure after which the job was redriven."""
    page = await store.journal.search(wanted, None, 1, LONGEST_WAIT)
    if _ended(page) and (record := page.found[0].record).outcome is Outcome.FAILED:
        jobs = await find_jobs(store.queue(queue), store.catalog, wanted.job or "")
        if any(
            job.flow == record.flow and job.state not in (JobState.DEAD, JobState.BLOCKED) for job in jobs
        ):
            return []
        page = await store.journal.search(wanted, None, 1, LONGEST_WAIT)  # It may have ended again meanwhile.
    return page.found


def _ended(page: Page) -> bool:
    return bool(page.found) and page.found[-1].final
