"""The rules of the state machine that only rare orders of events meet."""

import pytest

from headrace.broker.queue import events
from headrace.broker.queue.events import Attempt, Entry, Fate, Running
from headrace.broker.queue.state import QueueState
from headrace.spec.runs import Failure, FailureKind, JobState, Outcome

JOB = 1 << 20
RUN = Running("id", "f", 1, 0, 0, [JOB], ["-.-"], [JOB])
COMPLETED = Attempt("id", "f", 1, Outcome.COMPLETED, 0, 0, 0, [], [JOB], "-")
CRASHED = Attempt(
    "id",
    "f",
    1,
    Outcome.FAILED,
    0,
    0,
    0,
    [],
    [JOB],
    "-",
    Fate.CRASHED,
    failure=Failure(FailureKind.LOST, "", ""),
)


def apply(state, *happened, **writer):
    return state.apply(state.journal + 1, Entry(0, list(happened), **writer))


@pytest.fixture
def state():
    """In term 1, the job runs in the pod `a`."""
    state = QueueState.empty(1)
    apply(state, events.TermBegan())
    apply(state, events.Invited("a"), term=1, number=1)
    apply(state, events.Synced(2, []), lease="a", number=1)
    apply(state, events.Started("a", [RUN]), term=1, number=2)
    assert state.state_of(JOB, 0) is JobState.RUNNING
    return state


def test_a_record_from_an_evicted_lease_is_counted_and_finishes_nothing(state):
    apply(state, CRASHED, events.Evicted("a"), term=1, number=3)
    assert apply(state, COMPLETED, lease="a", number=2) == []
    assert (state.state_of(JOB, 0), state.retries[JOB].crashes) == (JobState.WAITING, 1)
    assert state.totals["f"].outcomes == {"Failed": 1, "Completed": 1}


def test_a_record_that_comes_just_before_the_eviction_stands(state):
    apply(state, COMPLETED, lease="a", number=2)
    apply(state, CRASHED, events.Evicted("a"), term=1, number=3)
    assert (state.state_of(JOB, 0), state.retries, state.totals["f"].outcomes) == (None, {}, {"Completed": 1})


def test_an_entry_that_is_stored_twice_is_applied_once(state):
    for _ in range(2):
        apply(state, CRASHED, lease="a", number=2)
    assert state.retries[JOB].crashes == 1


def test_an_earlier_dispatcher_removes_nothing(state):
    apply(state, events.TermBegan())
    apply(state, events.Removed({JOB: "-"}), term=1, number=3)
    assert state.state_of(JOB, 0) is JobState.RUNNING


def test_a_run_that_never_reached_its_pod_waits_again_with_no_crash_counted(state):
    apply(state, events.Invited("a"), term=1, number=3)
    apply(state, events.Synced(2, []), lease="a", number=2)
    assert state.state_of(JOB, 0) is JobState.RUNNING, "that was the earlier ticket"
    apply(state, events.Synced(5, []), lease="a", number=3)
    assert (state.state_of(JOB, 0), state.retries) == (JobState.WAITING, {})
