import pytest

from headrace.broker.queue.events import Fate
from headrace.dispatch.rate_limiter import RateLimiter
from headrace.spec.policies import Restart
from headrace.spec.queue import RateLimit
from headrace.spec.runs import FailureKind
from headrace.worker.retry import after_failure

TWICE = {"attempts": 2, "interval": "2s", "backoff": 3}


@pytest.mark.parametrize(
    ("kind", "attempt", "crashes", "restart", "ordered", "expected"),
    [
        (FailureKind.PERMANENT, 1, 0, TWICE, True, (Fate.RETRY, 2)),
        (FailureKind.PERMANENT, 2, 0, TWICE, False, (Fate.REQUEUE, 6)),
        (FailureKind.PERMANENT, 3, 0, TWICE, True, (Fate.DEAD, 0)),
        (FailureKind.TRANSIENT, 3, 0, TWICE | {"exhausted": "Block"}, True, (Fate.BLOCK, 0)),
        (FailureKind.PERMANENT, 1, 0, TWICE | {"transientOnly": True}, True, (Fate.DEAD, 0)),
        (FailureKind.TRANSIENT, 1, 0, TWICE | {"transientOnly": True}, True, (Fate.RETRY, 2)),
        (FailureKind.LOST, 1, 4, {"attempts": 0}, True, (Fate.CRASHED, 0)),
        (FailureKind.LOST, 1, 5, TWICE, True, (Fate.DEAD, 0)),
    ],
)
def test_the_fate_of_a_failed_job(kind, attempt, crashes, restart, ordered, expected):
    assert after_failure(kind, attempt, crashes, Restart.model_validate(restart), ordered) == expected


@pytest.mark.parametrize(("jobs", "seconds"), [(5, 10), (50, 1), (2000, 1)])
def test_no_period_holds_more_starts_than_the_limit_even_after_idling(jobs, seconds):
    limiter = RateLimiter(RateLimit.model_validate({"jobs": jobs, "per": f"{seconds}s"}), 0, 0)
    starts = []
    for now in (tick / 1000 for tick in range(60_000, 120_000)):
        while now >= limiter.next_start:
            limiter.started(now)
            starts.append(now)
    assert min(later - earlier for earlier, later in zip(starts, starts[jobs:], strict=False)) > seconds
    assert len(starts) >= 0.98 * jobs * 60 / seconds
