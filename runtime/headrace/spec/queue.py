"""What a Queue says."""

from datetime import timedelta
from typing import Annotated, Literal

from pydantic import Field

from headrace.spec.durations import Duration, PositiveDuration, at_least
from headrace.spec.model import Model
from headrace.spec.pod import Pod


class RateLimit(Model):
    """How many attempts may start, across all pods. Starts are evenly spaced, so there are no bursts."""

    jobs: int = Field(ge=1, le=1_000_000, description="Attempts in each period.")
    per: PositiveDuration = Field(timedelta(seconds=1), description="The period.")

    @property
    def interval(self) -> float:
        """Seconds between two starts."""
        return self.per.total_seconds() / self.jobs


class Autoscale(Model):
    """Lets the number of pods follow the backlog, up to what `workers` needs."""

    min_pods: int = Field(0, ge=0, le=10_000, description="Pods that stay when there is no work.")
    idle_after: Duration = Field(timedelta(minutes=5), description="How long a pod stays without work.")


class Journal(Model):
    """The record of attempts. It is also bounded in bytes, oldest first. Dead jobs never expire."""

    keep: Annotated[Duration, at_least("1s")] = Field(
        timedelta(days=7), description="How long a record is kept."
    )


class QueueSpec(Model):
    """How many jobs run at once, how fast, and in what pods."""

    group: str | None = Field(None, max_length=63, description="A word to list and filter queues by.")
    workers: int = Field(
        1,
        ge=0,
        le=10_000,
        description="Jobs at once, across all pods; 1 runs them strictly in order. `kubectl scale` sets it.",
    )
    workers_per_pod: int = Field(1, ge=1, le=1000, description="Jobs at once in one pod.")
    active: bool = Field(
        True, description="If false, new jobs are refused; stored ones stay and none starts."
    )
    paused: bool = Field(False, description="If true, new jobs are stored, none starts, running ones finish.")
    rate_limit: RateLimit | None = None
    max_waiting: int = Field(
        1_000_000,
        ge=1,
        le=1_000_000_000,
        description="A flow with this many waiting jobs refuses senders. Nothing stored is ever evicted.",
    )
    dedupe_window: Annotated[Duration, at_least("1s")] = Field(
        timedelta(hours=24), description="A job that is given an id is stored once in this time."
    )
    autoscale: Autoscale | None = None
    journal: Journal = Field(default_factory=Journal)
    deletion_policy: Literal["KeepUnfinished", "Delete"] = Field(
        "KeepUnfinished",
        description="Whether unfinished and dead jobs outlive the resource, to return with its name.",
    )
    pod: Pod = Field(default_factory=Pod)

    @property
    def replicas(self) -> int:
        """The pods that `workers` needs."""
        return -(-self.workers // self.workers_per_pod)
