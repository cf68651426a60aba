"""How pods follow the backlog."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace.broker.queue.stats import QueueStats
from headrace.spec import QueueSpec
from headrace.spec.runs import Outcome
from headrace_operator.workloads.autoscale import Scale, busy_pods, rescale

SPEC = QueueSpec.model_validate({"workers": 10, "workersPerPod": 2, "autoscale": {"idleAfter": "1m"}})
IDLE = QueueStats()


def backlog(waiting: int) -> QueueStats:
    return QueueStats(waiting=waiting, startable=True)


def pods_over_time(looks: list[QueueStats], spec: QueueSpec = SPEC) -> list[int]:
    """One look every 30 s, from no pods."""
    scale, pods = Scale(0, 0), []
    for number, facts in enumerate(looks):
        scale = rescale(scale, spec, facts, number * 30)
        pods.append(scale.pods)
    return pods


@pytest.mark.parametrize(
    ("looks", "expected"),
    [
        ([IDLE, backlog(3), backlog(1000)], [0, 2, 5]),
        ([backlog(1000), IDLE, IDLE], [5, 5, 0]),
        ([backlog(1000), backlog(3), IDLE, IDLE, IDLE], [5, 5, 2, 2, 0]),
        ([backlog(0)], [1]),
        ([QueueStats(waiting=50, delayed=50, dead=50)], [0]),
        ([backlog(1), *[QueueStats(running=1, pods={"a": 1})] * 4], [1] * 5),
        ([backlog(1), *(QueueStats(outcomes=Counter({Outcome.COMPLETED: n})) for n in (1, 2, 3))], [1] * 4),
    ],
    ids=[
        "up at once, as far as workers allows",
        "down after idleAfter",
        "down to the recent peak",
        "a trial needs a pod",
        "jobs that cannot start need none",
        "a long job keeps its pod",
        "short jobs between two looks count",
    ],
)
def test_pods_follow_the_backlog(looks, expected):
    assert pods_over_time(looks) == expected


def test_min_pods_stay_but_never_pass_workers():
    spec = QueueSpec.model_validate({"workers": 2, "autoscale": {"minPods": 3, "idleAfter": "0s"}})
    assert pods_over_time([IDLE, IDLE], spec) == [2, 2]


@settings(derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 30), st.lists(st.integers(0, 2), max_size=5)), max_size=20))
def test_there_are_never_fewer_pods_than_busy_ones_nor_more_than_workers_needs(samples):
    looks = [
        QueueStats(
            waiting=waiting,
            running=sum(runs),
            startable=waiting > 0,
            pods=dict(zip("abcde", runs, strict=False)),
        )
        for waiting, runs in samples
    ]
    for facts, pods in zip(looks, pods_over_time(looks), strict=True):
        assert len(busy_pods(facts)) <= pods <= SPEC.replicas
