"""What happens when a message, a step or a run fails."""

import math
from datetime import timedelta
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from headrace.spec.durations import Duration
from headrace.spec.model import RULES, Model

_LONGEST_GROWTH = timedelta(days=1).total_seconds()
_THRESHOLD_RULE = "`threshold` goes with `policy: Threshold`; write both or neither"


class Retry(Model):
    """Tries a step again in place after a transient failure. The job keeps its worker meanwhile."""

    attempts: int = Field(3, ge=0, le=10_000, description="Further attempts after the first.")
    interval: Duration = Field(timedelta(seconds=1), description="The wait after the first failure.")
    backoff: float = Field(2, ge=1, le=100, description="Multiplies each later wait, up to a day.")

    def delay(self, failures: int) -> float:
        """Seconds to wait after that many failures, counted from 1."""
        first = self.interval.total_seconds()
        growth = math.exp(min((failures - 1) * math.log(self.backoff), 30))
        return round(min(first * growth, max(first, _LONGEST_GROWTH)), 6)


class Restart(Retry):
    """Runs a failed job again from its start.

    Without it a failed job is dead, except that jobs of `consume` and `webhook` restart after an
    outage: `{attempts: 12, interval: 5s, backoff: 2, transientOnly: true}`.
    """

    interval: Duration = Field(timedelta(seconds=5), description="The wait after the first failure.")
    backoff: float = Field(1, ge=1, le=100, description="Multiplies each later wait, up to a day.")
    transient_only: bool = Field(False, description="Restart after an outage only.")
    exhausted: Literal["DeadLetter", "Block"] = Field(
        "DeadLetter",
        description="After the last attempt the job is dead, or it holds up its key (the whole queue at "
        "`workers: 1`) until it is redriven or cancelled.",
    )


class OnError(Model):
    """What bad messages do to the run, unless a step takes them from `STEP.errors`."""

    policy: Literal["Stop", "Threshold", "Ignore"] = Field(
        "Stop", description="The first fails the run, the one at `threshold` does, or none does."
    )
    threshold: int | None = Field(
        None, ge=1, description="The bad message, counted from 1, that fails the run."
    )

    @model_validator(mode="after")
    def _check_threshold(self) -> Self:
        if (self.policy == "Threshold") != (self.threshold is not None):
            raise ValueError(_THRESHOLD_RULE)
        return self

    @classmethod
    def schema_extras(cls) -> dict[str, Any]:
        rule = "(has(self.policy) && self.policy == 'Threshold') == has(self.threshold)"
        return {RULES: [{"rule": rule, "message": _THRESHOLD_RULE}]}

    @property
    def limit(self) -> float:
        """The count of bad messages at which the run fails."""
        return math.inf if self.policy == "Ignore" else self.threshold or 1
