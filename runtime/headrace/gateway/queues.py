"""Queues and their counts."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta

from headrace.broker.errors import NotFound
from headrace.broker.queue.stats import QueueStats
from headrace.gateway.fields import Shape
from headrace.gateway.routing import Call, Routes, Who
from headrace.spec.runs import JobState, Outcome, moment

route = Routes()


class Queue(Shape):
    """`jobs` counts by state, and `runs` the completed and failed attempts so far."""

    name: str
    consumer: str | None
    jobs: dict[JobState, int]
    runs: dict[Literal["completed", "failed"], int]
    oldest_waiting_at: datetime | None


class Queues(Shape):
    queues: list[Queue]


class Generation(Shape):
    generation: Annotated[int, Meta(description="The Queue's `metadata.generation`.")]


class InForce(Shape):
    in_force: bool


@route("GET", "/queues", Who.READERS)
async def list_queues(call: Call) -> Queues:
    """List the queues, with their counts."""
    found = await call.store.stats()
    for error in found.unreachable.values():
        raise error
    return Queues(queues=[_queue(call, name, stats) for name, stats in sorted(found.queues.items())])


@route("GET", "/queues/{queue}", Who.READERS)
async def get_queue(call: Call) -> Queue:
    """Show one queue's counts."""
    stats, _ = await call.store.queue_stats(call["queue"])
    return _queue(call, call["queue"], stats)


@route("GET", "/queues/{queue}/in-force", Who.READERS)
async def in_force(call: Call, query: Generation) -> InForce:
    """Say whether an edit of the Queue, such as a pause, is in force."""
    try:
        return InForce(in_force=await call.store.in_force(call["queue"], query.generation))
    except NotFound:  # The operator has yet to see the Queue.
        return InForce(in_force=False)


def _queue(call: Call, name: str, stats: QueueStats) -> Queue:
    return Queue(
        name=name,
        consumer=call.store.catalog.consumer_of(name),
        jobs={state: getattr(stats, state) for state in JobState},
        runs={"completed": stats.outcomes[Outcome.COMPLETED], "failed": stats.outcomes[Outcome.FAILED]},
        oldest_waiting_at=moment(stats.oldest_waiting_at) if stats.oldest_waiting_at else None,
    )
