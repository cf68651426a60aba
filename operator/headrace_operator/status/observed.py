"""All that a pass has learned of a namespace, and the reports that follow from it. Nothing here does I/O."""

from dataclasses import dataclass

from headrace.broker.queue.stats import FlowFacts, QueueFacts, Survey
from headrace_operator.kube.client import Body
from headrace_operator.kube.kstatus import Problems, Verdict
from headrace_operator.kube.resources import Contents, SeenFlow, SeenQueue
from headrace_operator.status import conditions as judge
from headrace_operator.status.fields import flow_status, queue_status
from headrace_operator.tenant.triggers import Timetable
from headrace_operator.workloads.deployment import deployment_name


@dataclass
class Findings:
    seen: Contents
    survey: Survey
    consumers: dict[str, str | None]  # by queue
    timetables: dict[str, Timetable]
    queue_problems: Problems
    flow_problems: Problems
    full: str | None

    def of_queue(self, queue: SeenQueue) -> tuple[Verdict, Body]:
        verdict = (
            judge.invalid(queue)
            or self.queue_problems.get(queue.name)
            or judge.sound_queue(queue.valid_spec, self.full)
        )
        facts = self.survey.queues.get(queue.name) or QueueFacts()
        live = self.seen.deployments.get(deployment_name(queue.name))
        return verdict, queue_status(queue, facts, live, self.consumers.get(queue.name))

    def of_flow(self, flow: SeenFlow, gateway_url: str) -> tuple[Verdict, Body]:
        consumer = self.consumers.get(flow.queue)
        standby = judge.stands_by(flow, consumer)
        facts = self.survey.flows.get(flow.name) or FlowFacts()
        verdict = (
            self.flow_problems.get(flow.name)
            or judge.missing_queue(flow, self.survey.queues)
            or judge.unfit_pods(facts)
            or judge.sound_flow(flow.valid_spec, standby, consumer)
        )
        queue = self.survey.queues.get(flow.queue) or QueueFacts()
        return verdict, flow_status(flow, facts, queue, standby, self.timetables[flow.name], gateway_url)
