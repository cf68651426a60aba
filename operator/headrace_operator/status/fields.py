"""The status of a Queue and of a Flow, apart from their conditions. Nothing here does I/O."""

from datetime import datetime

from headrace.broker.formats import Attempt, Fate
from headrace.broker.queue.listing import JobState
from headrace.broker.queue.stats import FlowFacts, QueueFacts
from headrace.spec import FlowSpec, QueueSpec
from headrace.spec.runs import Outcome, describe_steps, moment
from headrace.spec.status import FlowPhase, QueuePhase
from headrace_operator.kube.client import Body
from headrace_operator.kube.kstatus import LONGEST_MESSAGE, timestamp
from headrace_operator.kube.resources import SeenDeployment, SeenFlow, SeenQueue
from headrace_operator.tenant.triggers import ScheduleStatus


def queue_status(
    queue: SeenQueue, facts: QueueFacts, deployment: SeenDeployment | None, consumer: str | None
) -> Body:
    pods = deployment.status if deployment else {}
    return _without_none(
        phase=queue.spec and queue_phase(queue.spec, facts),
        consumer=consumer,
        jobs=job_counts(facts),
        replicas=pods.get("replicas", 0),
        readyReplicas=pods.get("readyReplicas", 0),
        oldestWaitingAt=_time(facts.oldest_waiting_at),
        updatedAt=timestamp(queue.updated_at),
    )


def job_counts(facts: QueueFacts) -> dict[str, int]:
    return {state.value: getattr(facts, state) for state in JobState}


def queue_phase(spec: QueueSpec, facts: QueueFacts) -> QueuePhase:
    if not spec.active:
        return QueuePhase.INACTIVE
    if spec.paused:
        return QueuePhase.PAUSED
    return QueuePhase.RUNNING if facts.working else QueuePhase.WAITING


def flow_status(
    flow: SeenFlow,
    facts: FlowFacts,
    queue: QueueFacts,
    standby: bool,
    schedule_status: ScheduleStatus,
    gateway_url: str,
) -> Body:
    spec = flow.spec
    webhook = f"{gateway_url.rstrip('/')}/v1/namespaces/{flow.namespace}/flows/{flow.name}/webhook"
    return _without_none(
        phase=spec and flow_phase(spec, facts, queue, standby),
        runs={"completed": facts.outcomes[Outcome.COMPLETED], "failed": facts.outcomes[Outcome.FAILED]},
        steps=describe_steps(facts.steps),
        lastRun=facts.last and _last_run(facts.last),
        nextRunAt=_time(schedule_status.next_at),
        skippedTicks=schedule_status.skipped or None,
        lastSkippedAt=_time(schedule_status.last_skipped_at),
        webhookUrl=webhook if flow.webhook else None,
    )


def flow_phase(spec: FlowSpec, facts: FlowFacts, queue: QueueFacts, standby: bool) -> FlowPhase:
    """The queue's counts tell whether a job that was to restart, or that blocked, has since been removed."""
    if not spec.active:
        return FlowPhase.INACTIVE
    if facts.running:
        return FlowPhase.RUNNING
    if standby:
        return FlowPhase.STANDBY
    if facts.restarting and (queue.delayed or facts.queued):
        return FlowPhase.RESTARTING
    if facts.queued and not (facts.last and facts.last.fate is Fate.BLOCK and queue.blocked):
        return FlowPhase.QUEUED
    if facts.last is None or facts.last.outcome is Outcome.REFUSED:
        return FlowPhase.IDLE
    return FlowPhase.COMPLETED if facts.last.outcome is Outcome.COMPLETED else FlowPhase.INTERRUPTED


def _last_run(attempt: Attempt) -> Body:
    return _without_none(
        job=attempt.job,
        attempt=attempt.number,
        outcome=attempt.outcome,
        startedAt=_time(attempt.started_at),
        finishedAt=_time(attempt.finished_at),
        error=attempt.failure and attempt.failure.summary[:LONGEST_MESSAGE],
    )


def _time(time: datetime | float | None) -> str | None:
    if time is None:
        return None
    return timestamp(time if isinstance(time, datetime) else moment(time))


def _without_none(**fields: object) -> Body:
    return {name: value for name, value in fields.items() if value is not None}
