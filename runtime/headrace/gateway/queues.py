"""Queues and their counts."""

from datetime import datetime
from typing import Annotated, Literal

from msgspec import Meta

from headrace.broker.errors import NotFound
from headrace.broker.queue.listing import JobState
from headrace.broker.queue.stats import QueueFacts
from headrace.gateway.fields import Shape
from headrace.gateway.routing import Call, Routes, Who
from headrace.spec.runs import Outcome, moment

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
    survey = await call.store.survey()
    return Queues(queues=[_queue(call, name, facts) for name, facts in sorted(survey.queues.items())])


@route("GET", "/queues/{queue}", Who.READERS)
async def get_queue(call: Call) -> Queue:
    """Show one queue's counts."""
    facts, _ = await call.store.survey_queue(call["queue"])
    return _queue(call, call["queue"], facts)


@route("GET", "/queues/{queue}/in-force", Who.READERS)
async def in_force(call: Call, query: Generation) -> InForce:
    """Say whether an edit of the Queue, such as a pause, is in force."""
    try:
        return InForce(in_force=await call.store.queue(call["queue"]).in_force(query.generation))
    except NotFound:  # The operator has yet to see the Queue.
        return InForce(in_force=False)


def _queue(call: Call, name: str, facts: QueueFacts) -> Queue:
    return Queue(
        name=name,
        consumer=call.store.catalog.consumer_of(name),
        jobs={state: getattr(facts, state) for state in JobState},
        runs={"completed": facts.outcomes[Outcome.COMPLETED], "failed": facts.outcomes[Outcome.FAILED]},
        oldest_waiting_at=moment(facts.oldest_waiting_at) if facts.oldest_waiting_at else None,
    )
