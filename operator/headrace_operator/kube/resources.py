"""Queues, Flows and Deployments, cut down to what a pass reads."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from typing import ClassVar, Generic, TypeVar

from pydantic import ValidationError

from headrace.spec import FlowSpec, QueueSpec, explain
from headrace.spec.triggers import Webhook
from headrace_operator.kube.client import FLOW, MANAGER, QUEUE, Body, Kind
from headrace_operator.kube.kstatus import condition_in

Spec = TypeVar("Spec", QueueSpec, FlowSpec)


class Seen:
    """One generation of an object. Its spec never changes; the rest follows the newest version."""

    def __init__(self, body: Body) -> None:
        metadata = body["metadata"]
        self.namespace: str = metadata["namespace"]
        self.name: str = metadata["name"]
        self.uid: str = metadata["uid"]
        self.generation: int = metadata["generation"]
        self.refresh(body)

    def refresh(self, body: Body) -> None:
        metadata = body["metadata"]
        self.version = int(metadata["resourceVersion"])
        self.deleting = "deletionTimestamp" in metadata
        self.finalizers: list[str] = metadata.get("finalizers", [])
        self.status: Body = body.get("status", {})


class Resource(Seen, Generic[Spec]):
    kind: ClassVar[Kind]
    model: type[Spec]

    def __init__(self, body: Body) -> None:
        super().__init__(body)
        self.written: Body = body.get("spec", {})
        self.created_at = datetime.fromisoformat(body["metadata"]["creationTimestamp"])

    @property
    def spec(self) -> Spec | None:
        """None if it is invalid; then `mistake` says why."""
        return None if isinstance(self._checked, str) else self._checked

    @property
    def valid_spec(self) -> Spec:
        """For callers that have already looked at `mistake`."""
        assert not isinstance(self._checked, str)
        return self._checked

    @property
    def mistake(self) -> str | None:
        return self._checked if isinstance(self._checked, str) else None

    @property
    def observed(self) -> bool:
        """Whether the status describes this generation."""
        return self.status.get("observedGeneration") == self.generation

    @property
    def ready(self) -> bool:
        """Whether the status says so of this generation."""
        condition = condition_in(self.status)
        return self.observed and condition is not None and condition.ready

    @property
    def reference(self) -> Body:
        return {
            "apiVersion": self.kind.api_version,
            "kind": self.kind.name,
            "name": self.name,
            "uid": self.uid,
        }

    @cached_property
    def _checked(self) -> Spec | str:
        try:
            return self.model.model_validate(self.written)
        except ValidationError as error:
            return explain(error, self.written)


class SeenQueue(Resource[QueueSpec]):
    kind = QUEUE
    model = QueueSpec

    @property
    def queue(self) -> str:
        return self.name

    @cached_property
    def updated_at(self) -> datetime:
        """When an operator first saw this generation."""
        if self.generation == 1:
            return self.created_at
        if self.observed and "updatedAt" in self.status:
            return datetime.fromisoformat(self.status["updatedAt"])
        return datetime.now(UTC).replace(microsecond=0)


class SeenFlow(Resource[FlowSpec]):
    kind = FLOW
    model = FlowSpec

    @property
    def queue(self) -> str:
        return str(self.written.get("queue"))

    @cached_property
    def webhook(self) -> Webhook | None:
        """Read by itself, so that deliveries are still stored while a step has a mistake."""
        try:
            return Webhook.model_validate(self.written["trigger"]["webhook"])
        except (KeyError, ValidationError):
            return None


class SeenDeployment(Seen):
    def __init__(self, body: Body) -> None:
        super().__init__(body)
        self.replicas: int = body["spec"]["replicas"]
        volumes = body["spec"]["template"]["spec"].get("volumes", [])
        self.secrets = {each["name"]: each["secret"]["secretName"] for each in volumes if "secret" in each}
        self.pod_edited = any(  # other than by our applying it
            "f:spec" in entry.get("fieldsV1", {}).get("f:spec", {}).get("f:template", {})
            for entry in body["metadata"].get("managedFields", [])
            if (entry["manager"], entry["operation"]) != (MANAGER, "Apply")
        )

    def condition(self, kind: str) -> Body:
        return next((each for each in self.status.get("conditions", []) if each["type"] == kind), {})


@dataclass
class Contents:
    """What one namespace holds, by name."""

    queues: dict[str, SeenQueue] = field(default_factory=dict)
    flows: dict[str, SeenFlow] = field(default_factory=dict)
    deployments: dict[str, SeenDeployment] = field(default_factory=dict)

    @property
    def resources(self) -> list[SeenQueue | SeenFlow]:
        return [*self.queues.values(), *self.flows.values()]

    def without_deleting(self) -> "Contents":
        queues = {name: queue for name, queue in self.queues.items() if not queue.deleting}
        flows = {name: flow for name, flow in self.flows.items() if not flow.deleting}
        return Contents(queues, flows, self.deployments)

    def without_queues(self, names: Collection[str]) -> "Contents":
        """Nor their flows."""
        queues = {name: queue for name, queue in self.queues.items() if name not in names}
        flows = {name: flow for name, flow in self.flows.items() if flow.queue not in names}
        return Contents(queues, flows, self.deployments)

    def flows_by_queue(self) -> defaultdict[str, list[SeenFlow]]:
        grouped = defaultdict(list)
        for flow in self.flows.values():
            grouped[flow.queue].append(flow)
        return grouped
