"""All that a pass has learned of a namespace, and the reports that follow from it. Nothing here does I/O."""

from dataclasses import dataclass

from headrace.broker.queue.stats import FlowStats, NamespaceStats, QueueStats
from headrace_operator.kube.client import Body
from headrace_operator.kube.kstatus import Condition, Problems
from headrace_operator.kube.resources import Contents, SeenFlow, SeenQueue
from headrace_operator.status import conditions
from headrace_operator.status.fields import flow_status, queue_status
from headrace_operator.tenant.triggers import ScheduleStatus
from headrace_operator.workloads.deployment import deployment_name


@dataclass
class Observed:
    seen: Contents
    stats: NamespaceStats
    consumers: dict[str, str | None]  # by queue
    schedule_statuses: dict[str, ScheduleStatus]
    queue_problems: Problems
    flow_problems: Problems
    full: str | None

    def of_queue(self, queue: SeenQueue) -> tuple[Condition, Body]:
        stats = self.stats.queues.get(queue.name) or QueueStats()
        condition = (
            conditions.invalid(queue)
            or conditions.unfit_image(stats)
            or self.queue_problems.get(queue.name)
            or conditions.edit_pending(stats)
            or conditions.ready_queue(queue.valid_spec, self.full)
        )
        live = self.seen.deployments.get(deployment_name(queue.name))
        return condition, queue_status(queue, stats, live, self.consumers.get(queue.name))

    def of_flow(self, flow: SeenFlow, gateway_url: str) -> tuple[Condition, Body]:
        consumer = self.consumers.get(flow.queue)
        standby = conditions.is_standby(flow, consumer)
        stats = self.stats.flows.get(flow.name) or FlowStats()
        condition = (
            self.flow_problems.get(flow.name)
            or conditions.missing_queue(flow, self.stats.queues)
            or conditions.pod_problem(stats)
            or conditions.edit_pending(stats)
            or conditions.ready_flow(flow.valid_spec, standby, consumer)
        )
        queue = self.stats.queues.get(flow.queue) or QueueStats()
        return condition, flow_status(
            flow, stats, queue, standby, self.schedule_statuses[flow.name], gateway_url
        )
