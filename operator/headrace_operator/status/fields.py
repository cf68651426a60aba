"""The status of a Queue and of a Flow, apart from their conditions. Nothing here does I/O."""

from datetime import datetime

from headrace.broker.queue.events import Attempt, Fate
from headrace.broker.queue.stats import FlowStats, QueueStats
from headrace.spec import FlowSpec, QueueSpec
from headrace.spec.runs import JobState, Outcome, describe_steps, moment
from headrace.spec.status import FlowPhase, QueuePhase
from headrace_operator.kube.client import Body
from headrace_operator.kube.kstatus import LONGEST_MESSAGE, timestamp
from headrace_operator.kube.resources import SeenDeployment, SeenFlow, SeenQueue
from headrace_operator.tenant.triggers import ScheduleStatus


def queue_status(
    queue: SeenQueue, stats: QueueStats, deployment: SeenDeployment | None, consumer: str | None
) -> Body:
    pods = deployment.status if deployment else {}
    return _without_none(
        phase=queue.spec and queue_phase(queue.spec, stats),
        consumer=consumer,
        jobs=job_counts(stats),
        replicas=pods.get("replicas", 0),
        readyReplicas=pods.get("readyReplicas", 0),
        oldestWaitingAt=_time(stats.oldest_waiting_at),
        updatedAt=timestamp(queue.updated_at),
    )


def job_counts(stats: QueueStats) -> dict[str, int]:
    return {state.value: getattr(stats, state) for state in JobState}


def queue_phase(spec: QueueSpec, stats: QueueStats) -> QueuePhase:
    if not spec.active:
        return QueuePhase.INACTIVE
    if spec.paused:
        return QueuePhase.PAUSED
    return QueuePhase.RUNNING if stats.working else QueuePhase.WAITING


def flow_status(
    flow: SeenFlow,
    stats: FlowStats,
    queue: QueueStats,
    standby: bool,
    schedule_status: ScheduleStatus,
    gateway_url: str,
) -> Body:
    spec = flow.spec
    webhook = f"{gateway_url.rstrip('/')}/v1/namespaces/{flow.namespace}/flows/{flow.name}/webhook"
    return _without_none(
        phase=spec and flow_phase(spec, stats, queue, standby),
        runs={"completed": stats.outcomes[Outcome.COMPLETED], "failed": stats.outcomes[Outcome.FAILED]},
        steps=describe_steps(stats.steps),
        lastRun=stats.last and _last_run(stats.last),
        nextRunAt=_time(schedule_status.next_at),
        skippedTicks=schedule_status.skipped or None,
        lastSkippedAt=_time(schedule_status.last_skipped_at),
        webhookUrl=webhook if flow.webhook else None,
    )


def flow_phase(spec: FlowSpec, stats: FlowStats, queue: QueueStats, standby: bool) -> FlowPhase:
    """The queue's counts tell whether a job that was to restart, or that blocked, has since been removed."""
    if not spec.active:
        return FlowPhase.INACTIVE
    if stats.running:
        return FlowPhase.RUNNING
    if standby:
        return FlowPhase.STANDBY
    if stats.restarting and (queue.delayed or stats.queued):
        return FlowPhase.RESTARTING
    if stats.queued and not (stats.last and stats.last.fate is Fate.BLOCK and queue.blocked):
        return FlowPhase.QUEUED
    if stats.last is None or stats.last.outcome is Outcome.REFUSED:
        return FlowPhase.IDLE
    return FlowPhase.COMPLETED if stats.last.outcome is Outcome.COMPLETED else FlowPhase.INTERRUPTED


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
