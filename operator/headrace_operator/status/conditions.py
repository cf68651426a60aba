"""The conditions that follow from the resources themselves. Nothing here does I/O."""

from collections.abc import Collection

from headrace.broker.queue.stats import FlowStats, QueueStats
from headrace.spec import FlowSpec, QueueSpec
from headrace_operator.kube.kstatus import Condition, ready, reconciling, stalled
from headrace_operator.kube.resources import SeenFlow, SeenQueue

FORMER_JOBS = stalled(
    "FormerNamespace",
    "an earlier namespace of this name left jobs in the external NATS; "
    "an administrator must run `tenants adopt` or `tenants drop`",
)


def invalid(resource: SeenQueue | SeenFlow) -> Condition | None:
    return stalled("InvalidSpec", resource.mistake) if resource.mistake else None


def missing_queue(flow: SeenFlow, queues: Collection[str]) -> Condition | None:
    """Not Stalled, since resources may arrive in any order."""
    if flow.queue in queues:
        return None
    return reconciling("QueueMissing", f"waiting for a valid Queue {flow.queue!r} in this namespace")


def pod_problem(stats: FlowStats) -> Condition | None:
    """A problem that the workers report, such as a new Secret that has not reached their pods."""
    return reconciling("PodsUnfit", stats.problem) if stats.problem else None


def unfit_image(stats: QueueStats) -> Condition | None:
    return stalled("ImageUnfit", f"its pods run nothing: {stats.problem}") if stats.problem else None


def edit_pending(stats: QueueStats | FlowStats) -> Condition | None:
    return (
        None if stats.in_force else reconciling("EditPending", "the pods have yet to take up the last edit")
    )


def outage(resource: SeenQueue | SeenFlow, error: Exception) -> Condition:
    if resource.deleting:
        return reconciling(
            "DeletionBlocked",
            f"deletionPolicy is Delete, but the jobs cannot be deleted: {error}. "
            "Wait for NATS, or set deletionPolicy to KeepUnfinished",
        )
    return invalid(resource) or reconciling("NatsUnavailable", str(error))


def ready_queue(spec: QueueSpec, full: str | None) -> Condition:
    # Said in advance: after an uninstall, no operator is left to explain why a deletion hangs.
    note = (
        "; deleting it waits for the operator to delete its jobs" if spec.deletion_policy == "Delete" else ""
    )
    if not spec.active:
        return ready("Inactive", f"new jobs are refused, and none starts{note}")
    if full:
        return ready("Full", f"{full}{note}")
    if spec.paused:
        return ready("Paused", f"new jobs are stored, and none starts{note}")
    return ready("Ready", f"the queue takes and runs jobs{note}")


def is_standby(flow: SeenFlow, consumer: str | None) -> bool:
    return bool(flow.spec and flow.spec.active and flow.spec.trigger.consume and consumer != flow.name)


def ready_flow(spec: FlowSpec, standby: bool, consumer: str | None) -> Condition:
    if not spec.active:
        return ready("Inactive", "no trigger fires, and the flow's jobs wait")
    if standby:
        return ready("Standby", f"flow {consumer!r} takes the messages of queue {spec.queue!r}")
    return ready("Ready", f"the flow runs on queue {spec.queue!r}")
