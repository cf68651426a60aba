"""Phases and conditions, from tables of facts."""

from datetime import UTC, datetime

import pytest

from headrace.broker.formats import Progress
from headrace.broker.queue.events import Attempt, Fate
from headrace.broker.queue.stats import FlowStats, QueueStats
from headrace.broker.room import room_for
from headrace.spec import FlowStatus, QueueStatus
from headrace.spec.runs import Failure, FailureKind, Outcome, StepCount
from headrace_operator.kube.kstatus import condition_in, ready, reconciling, stalled, to_conditions
from headrace_operator.status.fields import flow_phase, flow_status, queue_phase, queue_status
from headrace_operator.status.reporter import Report, needs_event
from headrace_operator.tenant.capacity import why_full
from headrace_operator.tenant.triggers import ScheduleStatus
from headrace_operator.workloads.pods import rollout_problem
from tests.support.resources import seen_deployment, seen_flow, seen_queue

MONDAY, TUESDAY = datetime(2027, 1, 4, tzinfo=UTC), datetime(2027, 1, 5, tzinfo=UTC)
RUN = Progress("job", 0, [])
FAILURE = Failure(FailureKind.PERMANENT, "bad card number 4111", "step 'say' failed")


def ended(outcome: Outcome, fate: Fate = Fate.DONE) -> Attempt:
    failure = FAILURE if outcome is Outcome.FAILED else None
    return Attempt("job", "import", 1, outcome, 1, 2, 3, [], [1], "-", fate, failure=failure)


@pytest.mark.parametrize(
    ("spec", "facts", "phase"),
    [
        ({}, QueueStats(waiting=3), "Waiting"),
        ({}, QueueStats(working=True), "Running"),
        ({"paused": True}, QueueStats(working=True), "Paused"),
        ({"paused": True, "active": False}, QueueStats(), "Inactive"),
    ],
)
def test_queue_phase(spec, facts, phase):
    assert queue_phase(seen_queue(**spec).valid_spec, facts) == phase


@pytest.mark.parametrize(
    ("facts", "queue", "phase"),
    [
        (FlowStats(), QueueStats(), "Idle"),
        (FlowStats(queued=True), QueueStats(waiting=1), "Queued"),
        (FlowStats(queued=True, running=RUN), QueueStats(), "Running"),
        (FlowStats(last=ended(Outcome.COMPLETED)), QueueStats(), "Completed"),
        (FlowStats(last=ended(Outcome.FAILED, Fate.REQUEUE)), QueueStats(delayed=1), "Restarting"),
        (FlowStats(last=ended(Outcome.FAILED, Fate.REQUEUE)), QueueStats(), "Interrupted"),
        (FlowStats(last=ended(Outcome.FAILED, Fate.DEAD)), QueueStats(dead=1), "Interrupted"),
        (
            FlowStats(last=ended(Outcome.FAILED, Fate.BLOCK), queued=True),
            QueueStats(blocked=1),
            "Interrupted",
        ),
        (FlowStats(last=ended(Outcome.FAILED, Fate.BLOCK), queued=True), QueueStats(waiting=1), "Queued"),
    ],
)
def test_flow_phase(facts, queue, phase):
    assert flow_phase(seen_flow().valid_spec, facts, queue, standby=False) == phase


def test_a_status_has_only_fields_of_its_model_and_no_message_data():
    queue, flow = seen_queue(), seen_flow(trigger={"webhook": {}})
    facts = FlowStats(last=ended(Outcome.FAILED), steps=[StepCount("say", 1, 0, 1, "Failed")])
    of_flow = flow_status(
        flow, facts, QueueStats(), False, ScheduleStatus(MONDAY, 2, MONDAY), "https://jobs.example/"
    )
    of_queue = queue_status(queue, QueueStats(oldest_waiting_at=5), seen_deployment(1), "import")
    for model, resource, status in [(FlowStatus, flow, of_flow), (QueueStatus, queue, of_queue)]:
        whole = Report(resource, ready("Ready", ""), status).full_status(MONDAY)
        assert model.model_validate(whole).model_dump(mode="json", exclude_none=True) == whole
    assert of_flow["lastRun"]["error"] == "step 'say' failed"
    assert of_flow["webhookUrl"] == "https://jobs.example/v1/namespaces/shop/flows/import/webhook"


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        (ready("Paused", "…"), {"Ready": "True"}),
        (reconciling("PodsStarting", "…"), {"Ready": "False", "Reconciling": "True"}),
        (stalled("InvalidSpec", "…"), {"Ready": "False", "Stalled": "True"}),
    ],
)
def test_conditions_follow_kstatus(condition, expected):
    held = to_conditions(condition, 1, {}, MONDAY)
    assert {each["type"]: each["status"] for each in held} == expected
    assert condition_in({"conditions": held}) == condition


def test_a_transition_time_moves_with_the_status_only():
    before = {"conditions": to_conditions(reconciling("A", ""), 1, {}, MONDAY)}
    times = {
        each["type"]: each["lastTransitionTime"]
        for each in to_conditions(stalled("B", ""), 2, before, TUESDAY)
    }
    assert times == {"Ready": "2027-01-04T00:00:00Z", "Stalled": "2027-01-05T00:00:00Z"}


def test_progress_is_no_news_but_another_mistake_is():
    assert not needs_event(reconciling("PodsStarting", "2 of 3"), reconciling("PodsStarting", "1 of 3"))
    assert needs_event(stalled("InvalidSpec", "step b"), stalled("InvalidSpec", "step a"))


UP = {"replicas": 2, "updatedReplicas": 2, "availableReplicas": 2}
REFUSED = {"type": "ReplicaFailure", "message": "exceeded quota"}
TOO_LATE = {"type": "Progressing", "reason": "ProgressDeadlineExceeded"}


@pytest.mark.parametrize(
    ("deployment", "expected"),
    [
        (seen_deployment(2, **UP), None),
        (seen_deployment(0, observedGeneration=0), None),
        (seen_deployment(2, **UP, observedGeneration=0), ("Reconciling", "0 of 2")),
        (seen_deployment(3, **UP), ("Reconciling", "2 of 3")),
        (seen_deployment(2, replicas=3, updatedReplicas=1, availableReplicas=2), ("Reconciling", "0 of 2")),
        (seen_deployment(2, conditions=[REFUSED]), ("Reconciling", "exceeded quota")),
        (seen_deployment(2, conditions=[REFUSED, TOO_LATE]), ("Stalled", "exceeded quota")),
        (seen_deployment(2, conditions=[TOO_LATE]), ("Stalled", "kubectl describe pods")),
    ],
)
def test_a_rollout_gives_its_condition(deployment, expected):
    problem = rollout_problem(deployment)
    assert (problem is None) == (expected is None)
    if problem:
        assert problem.health == expected[0]
        assert expected[1] in problem.message


def test_a_namespace_is_full_at_its_quota_or_before_the_disk_is():
    assert why_full(10**12, quota=0, disk_used=0.8, share_used=False) is None
    assert why_full(99, quota=100, disk_used=0, share_used=False) is None
    assert "namespaceQuota" in why_full(100, quota=100, disk_used=0, share_used=False)
    assert "nats.storage" in why_full(0, quota=0, disk_used=0.9, share_used=False)
    assert "its share" in why_full(0, quota=0, disk_used=0.5, share_used=True)


def test_namespaces_that_fill_their_shares_one_after_another_each_leave_room():
    used, capacity = 0, 10 << 30
    for _ in range(4):
        room = room_for(held=0, queues=72, used=used, capacity=capacity)
        assert 0 < 72 * room.per_journal < room.for_senders < room.for_flows
        used += room.for_flows
    assert used < 0.9 * capacity
