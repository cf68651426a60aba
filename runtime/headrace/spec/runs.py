"""The words that the engine, the journal and the API share about a run."""

from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

from msgspec import Struct


class JobState(StrEnum):
    WAITING = "waiting"  # in the backlog; starts when it is its turn
    RUNNING = "running"  # completes, or fails into one of the states below
    DELAYED = "delayed"  # by its sender, or before a restart; waits again when due
    BLOCKED = "blocked"  # out of restarts; holds its key until a person redrives or cancels it
    DEAD = "dead"  # out of restarts; stays until a person redrives or removes it


class Outcome(StrEnum):
    COMPLETED = "Completed"
    FAILED = "Failed"
    REFUSED = "Refused"  # never stored: its queue was inactive
    CANCELLED = "Cancelled"


class FailureKind(StrEnum):
    TRANSIENT = "Transient"  # an outage; `restart.transientOnly` restarts only these
    PERMANENT = "Permanent"
    LOST = "Lost"  # the process died; the job runs again, and that counts as no restart


class Failure(Struct, frozen=True):
    """Why a run failed."""

    kind: FailureKind
    text: str  # for the journal: names the step, the place and the remedy, and may quote data
    summary: str  # for status, Events and logs: quotes no message data


class StepCount(Struct, array_like=True, gc=False):
    """What one step has done in one run."""

    name: str
    taken: int = 0
    emitted: int = 0
    errors: int = 0
    state: str = "Pending"  # Pending, Running, Done or Failed


class RunRecord(Struct, rename="camel"):
    """One attempt, as users see it."""

    job: str
    flow: str | None
    queue: str
    attempt: int
    outcome: Outcome
    queued_at: datetime
    started_at: datetime
    finished_at: datetime
    error: str | None
    steps: list[dict[str, Any]]
    ref: str | None = None  # of the job, or of a batch's first; none for a test or a refusal


# What a run keeps beside its counts, by step name: `badMessages`, `logs`, and in a test `messages`.
Details = dict[str, dict[str, Any]]


def describe_steps(counts: list[StepCount], details: Details | None = None) -> list[dict[str, Any]]:
    """The steps of a run under the names that users see."""
    return [
        {"name": step.name, "state": step.state, "in": step.taken, "out": step.emitted, "errors": step.errors}
        | (details or {}).get(step.name, {})
        for step in counts
    ]


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
