"""What a flow's attempts on one queue add up to."""

from bisect import bisect_left

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from headrace.broker.formats import NULL
from headrace.broker.queue.events import Attempt
from headrace.spec.runs import Outcome

DURATION_BOUNDS = (0.01, 0.1, 1.0, 10.0, 60.0, 600.0, 3600.0)  # seconds


class Totals(Struct):
    outcomes: dict[Outcome, int] = {}
    seconds: float = 0.0
    durations: list[int] = msgspec.field(default_factory=lambda: [0] * (len(DURATION_BOUNDS) + 1))
    last: Attempt | None = None
    succeeded_at: float | None = None

    def add(self, attempt: Attempt) -> None:
        outcome = attempt.outcome
        self.outcomes[outcome] = self.outcomes.get(outcome, 0) + 1
        if attempt.seqs:
            seconds = attempt.finished_at - attempt.started_at
            self.seconds += seconds
            self.durations[bisect_left(DURATION_BOUNDS, seconds)] += 1
            self.last = attempt
            if outcome is Outcome.COMPLETED:
                self.succeeded_at = attempt.finished_at

    def shortened(self) -> "Totals":
        """A copy without what only the journal needs to keep."""
        last = self.last and replace(self.last, details=NULL, seqs=[], batched=None, births=None)
        return replace(self, outcomes=dict(self.outcomes), durations=list(self.durations), last=last)
