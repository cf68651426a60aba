"""What the operator reports on a Queue and a Flow."""

from datetime import datetime
from enum import StrEnum
from typing import Literal

from pydantic import ConfigDict, Field

from headrace.spec.model import Model
from headrace.spec.runs import Outcome


class QueuePhase(StrEnum):
    WAITING = "Waiting"  # no job runs
    RUNNING = "Running"  # one does, or has just ended
    PAUSED = "Paused"  # until `spec.paused` is false
    INACTIVE = "Inactive"  # until `spec.active` is true


class FlowPhase(StrEnum):
    IDLE = "Idle"  # has not run yet
    QUEUED = "Queued"
    RUNNING = "Running"
    COMPLETED = "Completed"  # the newest run succeeded
    RESTARTING = "Restarting"  # the newest run failed and will be tried again
    INTERRUPTED = "Interrupted"  # the newest run failed for good
    STANDBY = "Standby"  # another flow consumes the queue
    INACTIVE = "Inactive"  # until `spec.active` is true


class Observed(Model):
    """Lenient, because a newer operator may have written it."""

    model_config = ConfigDict(strict=False, extra="ignore")


class Condition(Observed):
    """One aspect of the resource's health."""

    type: str = Field(description="Ready; and Reconciling or Stalled while they are true.")
    status: Literal["True", "False", "Unknown"] = Field(description="Whether it holds.")
    reason: str = Field(description="The cause, in one word.")
    message: str = Field("", description="The cause and the remedy.")
    last_transition_time: datetime = Field(description="When `status` last changed.")
    observed_generation: int | None = Field(None, description="The generation that it describes.")


class Status(Observed):
    observed_generation: int = Field(-1, description="The generation that this status describes.")
    conditions: list[Condition] = Field(
        [], description="Ready means as specified: it stays true when paused and after a failed run."
    )


class JobCounts(Observed):
    """The queue's jobs by state."""

    waiting: int = Field(0, description="In the backlog.")
    running: int = Field(0, description="With a worker.")
    delayed: int = Field(0, description="Not due yet.")
    blocked: int = Field(0, description="Failed under `exhausted: Block`, and holding up those behind.")
    dead: int = Field(0, description="Failed for good, and kept until redriven or removed.")


class QueueStatus(Status):
    """What the queue is doing."""

    phase: QueuePhase | None = Field(None, description="The queue's state in one word.")
    consumer: str | None = Field(None, description="The flow that takes this queue's messages.")
    jobs: JobCounts | None = None
    replicas: int | None = Field(None, description="Worker pods.")
    ready_replicas: int | None = Field(None, description="Worker pods that can take jobs.")
    oldest_waiting_at: datetime | None = Field(None, description="When the oldest waiting job was queued.")
    updated_at: datetime | None = Field(None, description="When the spec was last edited.")


class RunCounts(Observed):
    """The flow's attempts by outcome."""

    completed: int = Field(0, description="Attempts that succeeded.")
    failed: int = Field(0, description="Attempts that failed.")


class StepStatus(Observed):
    """What one step has done in the newest run."""

    name: str = Field(description="The step.")
    state: Literal["Pending", "Running", "Done", "Failed"] = Field(description="How far it is.")
    taken: int = Field(0, alias="in", description="Messages that it took.")
    emitted: int = Field(0, alias="out", description="Messages that it emitted.")
    errors: int = Field(0, description="Its bad messages.")


class LastRun(Observed):
    """The newest attempt that ended."""

    job: str = Field(description="The job's id.")
    attempt: int = Field(description="The attempt, counted from 1.")
    outcome: Outcome = Field(description="How it ended.")
    started_at: datetime = Field(description="When it started.")
    finished_at: datetime = Field(description="When it ended.")
    error: str | None = Field(None, description="Why it failed, with no message data. The journal has more.")


class FlowStatus(Status):
    """What the flow is doing."""

    phase: FlowPhase | None = Field(None, description="The flow's state in one word.")
    runs: RunCounts | None = None
    steps: list[StepStatus] = Field([], description="The steps of the newest run, live.")
    last_run: LastRun | None = None
    next_run_at: datetime | None = Field(None, description="The next tick of `every` or `cron`.")
    skipped_ticks: int | None = Field(None, description="Ticks that `overlap: Skip` left out.")
    last_skipped_at: datetime | None = Field(None, description="The newest of those ticks.")
    webhook_url: str | None = Field(None, description="Where to POST, with `?token=` added.")
