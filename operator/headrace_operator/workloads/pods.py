"""Keeps the queues' Deployments as they should be, and says what is wrong with their pods."""

import time
from collections.abc import Mapping

from headrace.broker.queue.stats import QueueStats
from headrace_operator.context import Context, for_each
from headrace_operator.kube.client import DEPLOYMENT, POD, Body, KubeError
from headrace_operator.kube.kstatus import Condition, Problems, reconciling, stalled
from headrace_operator.kube.resources import Contents, SeenDeployment, SeenQueue
from headrace_operator.workloads import deployment
from headrace_operator.workloads.autoscale import Scale, busy_pods, rescale
from headrace_operator.workloads.deployment import Needs, deployment_name, needs_of

_DELETION_COST = "controller.kubernetes.io/pod-deletion-cost"
_COST_EPOCH = 1_700_000_000  # keeps the cost, which is a time, within 32 bits
_RETRY_SECONDS = 10  # after a refusal
_SCALING_SECONDS = 120  # for which a queue stays Ready while the pods of a scale-up are starting


def rollout_problem(live: SeenDeployment) -> Condition | None:
    """None if the Deployment has the pods that it asks for."""
    status, wanted = live.status, live.replicas
    current = status.get("observedGeneration", 0) >= live.generation
    old = status.get("replicas", 0) - status.get("updatedReplicas", 0)
    up = max(0, status.get("availableReplicas", 0) - old)
    if wanted == 0 or (current and up >= wanted and not old):
        return None
    refusal = live.condition("ReplicaFailure").get("message")
    if current and live.condition("Progressing").get("reason") == "ProgressDeadlineExceeded":
        why = refusal or f"see `kubectl describe pods -l {deployment.QUEUE_LABEL}` and their logs"
        return stalled("PodsFailing", f"the pods of {live.name} do not become ready: {why}")
    if refusal:
        return reconciling("PodsRefused", refusal)
    return reconciling("PodsStarting", f"{min(up, wanted) if current else 0} of {wanted} pods are ready")


class Workloads:
    """The Deployments of a namespace's queues."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._pods: dict[str, QueueWorkload] = {}

    async def reconcile(self, seen: Contents, healthy: Mapping[str, QueueStats], login: str) -> Problems:
        """Acts for the `healthy` queues only, since workers need streams and a login. Updates `seen`."""
        self._pods = {name: self._pods.get(name) or QueueWorkload(self._context) for name in seen.queues}
        flows_on, problems = seen.flows_by_queue(), {}

        async def reconcile_one(queue: SeenQueue) -> None:
            pods, name = self._pods[queue.name], deployment_name(queue.name)
            live = seen.deployments.get(name)
            if queue.name in healthy:
                needs = needs_of((flow.spec for flow in flows_on[queue.name]), live, login)
                if live := await pods.reconcile(queue, needs, live, healthy[queue.name]):
                    seen.deployments[name] = live
            if problem := pods.problem(live, was_ready=queue.ready):
                problems[queue.name] = problem

        await for_each((queue for queue in seen.queues.values() if queue.spec), reconcile_one)
        return problems


class QueueWorkload:
    """The Deployment of one queue."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._scale: Scale | None = None
        self._scaled_at = -float("inf")
        self._applied: tuple[object, ...] = ()
        self._refusal: Condition | None = None
        self._retry_at = 0.0

    async def reconcile(
        self, queue: SeenQueue, needs: Needs, live: SeenDeployment | None, stats: QueueStats
    ) -> SeenDeployment | None:
        """Returns the Deployment as it now is. Any edit raises its generation, so drift is noticed."""
        replicas = self._rescale(queue, live, stats)
        retry = self._refusal and time.monotonic() > self._retry_at
        # Read before the write: its answer may show a new edit, which the next pass must undo.
        edited = bool(live and live.pod_edited)
        if retry or self._applied != (edited, *_inputs(queue, needs, replicas, live)):
            if live and replicas < live.replicas:
                await self._protect_from_scale_down(queue.namespace, busy_pods(stats))
            outcome = await self._apply(queue, needs, replicas, live)
            live, self._refusal = (live, outcome) if isinstance(outcome, Condition) else (outcome, None)
            self._applied = edited, *_inputs(queue, needs, replicas, live)
            self._retry_at = time.monotonic() + _RETRY_SECONDS
        return live

    def problem(self, live: SeenDeployment | None, was_ready: bool) -> Condition | None:
        if self._refusal or live is None:
            return self._refusal or reconciling("PodsStarting", "the Deployment has yet to be made")
        problem = rollout_problem(live)
        scaling = was_ready and time.monotonic() < self._scaled_at + _SCALING_SECONDS
        return None if problem and problem.reason == "PodsStarting" and scaling else problem

    def _rescale(self, queue: SeenQueue, live: SeenDeployment | None, stats: QueueStats) -> int:
        now = time.monotonic()
        before = self._scale or Scale(live.replicas if live else 0, now)
        self._scale = rescale(before, queue.valid_spec, stats, now)
        if self._scale.pods != before.pods:
            self._context.events.add(queue, "Scaled", f"from {before.pods} to {self._scale.pods} pods")
            if queue.valid_spec.autoscale:
                self._scaled_at = now
        return self._scale.pods

    async def _apply(
        self, queue: SeenQueue, needs: Needs, replicas: int, live: SeenDeployment | None
    ) -> SeenDeployment | Condition:
        kube, name = self._context.kube, deployment_name(queue.name)
        if live is None and _has_other_owner(await kube.get(DEPLOYMENT, queue.namespace, name), queue):
            return stalled("NameTaken", f"the Deployment {name} is not this Queue's; rename one of them")
        wanted = deployment.render(queue, needs, replicas, self._context.settings)
        try:
            if live and live.pod_edited:  # An apply alone would keep the fields that others added.
                pod = wanted["spec"]["template"]["spec"]
                change = [{"op": "replace", "path": "/spec/template/spec", "value": pod}]
                await kube.patch(DEPLOYMENT, queue.namespace, name, change)
            body = await kube.apply(DEPLOYMENT, wanted)
        except KubeError as error:
            if not error.final:
                raise
            return stalled("DeploymentRefused", f"{error}; check spec.pod")
        self._context.cache.put_unless_deleted(DEPLOYMENT, body)
        return SeenDeployment(body)

    async def _protect_from_scale_down(self, namespace: str, pods: list[str]) -> None:
        """Makes Kubernetes remove other pods first. A cost that grows with time never needs resetting."""
        change = {"metadata": {"annotations": {_DELETION_COST: str(int(time.time()) - _COST_EPOCH)}}}
        for pod in pods:
            await self._context.kube.patch(POD, namespace, pod, change)


def _inputs(queue: SeenQueue, needs: Needs, replicas: int, live: SeenDeployment | None) -> tuple[object, ...]:
    return queue.uid, queue.generation, needs, replicas, live and (live.uid, live.generation)


def _has_other_owner(body: Body | None, queue: SeenQueue) -> bool:
    return body is not None and body["spec"]["selector"] != deployment.selector(queue.name)
