"""Decides what becomes of a job whose attempt failed."""

from headrace.broker.queue.events import Fate
from headrace.spec.policies import Restart
from headrace.spec.runs import Failure, FailureKind

MOST_CRASHES = 5
MOST_INTERRUPTIONS = 20


def after_failure(
    kind: FailureKind, attempt: int, crashes: int, restart: Restart, ordered: bool
) -> tuple[Fate, float]:
    """The job's fate, and the seconds until it runs again.

    `crashes` includes this attempt's. `ordered` says that other jobs must not overtake this one.
    """
    if kind is FailureKind.LOST:
        return Fate.CRASHED if crashes < MOST_CRASHES else Fate.DEAD, 0
    if attempt <= restart.attempts and (kind is FailureKind.TRANSIENT or not restart.transient_only):
        return Fate.RETRY if ordered else Fate.REQUEUE, restart.delay(attempt)
    return Fate.BLOCK if restart.exhausted == "Block" else Fate.DEAD, 0


def exhausted(crashes: int, interruptions: int) -> Failure | None:
    """Why a job that keeps losing its worker is dead, in place of running again."""
    if crashes >= MOST_CRASHES:
        return lost(
            f"its worker died under it {MOST_CRASHES} times; it may need more memory than the pod has"
        )
    if interruptions >= MOST_INTERRUPTIONS:
        return lost(
            f"its worker's lease lapsed under it {MOST_INTERRUPTIONS} times; check the pod's CPU and NATS"
        )
    return None


def lost(reason: str) -> Failure:
    return Failure(FailureKind.LOST, reason, reason)
