"""All that a pass has learned of a namespace, and the reports that follow from it. Nothing here does I/O."""

from dataclasses import dataclass

from headrace.broker.queue.stats import FlowFacts, QueueFacts, Survey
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
    survey: Survey
    consumers: dict[str, str | None]  # by queue
    schedule_statuses: dict[str, ScheduleStatus]
    queue_problems: Problems
    flow_problems: Problems
    full: str | None

    def of_queue(self, queue: SeenQueue) -> tuple[Condition, Body]:
        condition = (
            conditions.invalid(queue)
            or self.queue_problems.get(queue.name)
            or conditions.ready_queue(queue.valid_spec, self.full)
        )
        facts = self.survey.queues.get(queue.name) or QueueFacts()
        live = self.seen.deployments.get(deployment_name(queue.name))
        return condition, queue_status(queue, facts, live, self.consumers.get(queue.name))

    def of_flow(self, flow: SeenFlow, gateway_url: str) -> tuple[Condition, Body]:
        consumer = self.consumers.get(flow.queue)
        standby = conditions.is_standby(flow, consumer)
        facts = self.survey.flows.get(flow.name) or FlowFacts()
        condition = (
            self.flow_problems.get(flow.name)
            or conditions.missing_queue(flow, self.survey.queues)
            or conditions.pod_problem(facts)
            or conditions.ready_flow(flow.valid_spec, standby, consumer)
        )
        queue = self.survey.queues.get(flow.queue) or QueueFacts()
        return condition, flow_status(
            flow, facts, queue, standby, self.schedule_statuses[flow.name], gateway_url
        )
