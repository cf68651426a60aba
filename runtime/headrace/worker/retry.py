"""What becomes of a job whose attempt failed."""

from headrace.broker.formats import Fate
from headrace.spec.policies import Restart
from headrace.spec.runs import Failure, FailureKind

MOST_DEATHS = 5


def after_failure(
    kind: FailureKind, attempt: int, deaths: int, restart: Restart, ordered: bool
) -> tuple[Fate, float]:
    """The job's fate, and the seconds until it runs again.

    `deaths` includes this attempt's. `ordered` says that other jobs must not overtake this one.
    """
    if kind is FailureKind.LOST:
        return Fate.DIED if deaths < MOST_DEATHS else Fate.DEAD, 0
    if attempt <= restart.attempts and (kind is FailureKind.TRANSIENT or not restart.transient_only):
        return Fate.RETRY if ordered else Fate.REQUEUE, restart.delay(attempt)
    return Fate.BLOCK if restart.exhausted == "Block" else Fate.DEAD, 0


def lost(reason: str) -> Failure:
    return Failure(FailureKind.LOST, reason, reason)
