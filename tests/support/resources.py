"""Queues and Flows for tests: as manifests, and as the operator sees them."""

import itertools
from typing import Any

from headrace.spec.names import API_VERSION
from headrace_operator.kube.resources import SeenDeployment, SeenFlow, SeenQueue

Body = dict[str, Any]

NO_PODS = {"autoscale": {"minPods": 0}, "paused": True}
_versions = itertools.count(1)


def resource(kind: str, name: str, **spec: Any) -> Body:
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}


def queue(name: str = "orders", **spec: Any) -> Body:
    return resource("Queue", name, **spec)


def flow(name: str = "import", **spec: Any) -> Body:
    defaults = {"queue": "orders", "trigger": {"manual": {}}, "steps": [log_step("hello")]}
    return resource("Flow", name, **defaults | spec)


def log_step(text: str) -> Body:
    return {"name": "say", "log": {"text": text}}


def together(*manifests: Body) -> Body:
    return {"apiVersion": "v1", "kind": "List", "items": manifests}


def stored(manifest: Body, **metadata: Any) -> Body:
    """With what the API server adds."""
    added = {
        "namespace": "shop",
        "uid": f"uid-of-{manifest['metadata']['name']}",
        "generation": 1,
        "resourceVersion": str(next(_versions)),
        "creationTimestamp": "2027-01-01T00:00:00Z",
    }
    return manifest | {"metadata": manifest["metadata"] | added | metadata}


def seen_queue(**spec: Any) -> SeenQueue:
    return SeenQueue(stored(queue(**spec)))


def seen_flow(**spec: Any) -> SeenFlow:
    return SeenFlow(stored(flow(**spec)))


def seen_deployment(wanted: int, **status: Any) -> SeenDeployment:
    spec = {"replicas": wanted, "template": {"spec": {}}}
    body = {
        "metadata": {"name": "headrace-orders"},
        "spec": spec,
        "status": {"observedGeneration": 1} | status,
    }
    return SeenDeployment(stored(body))


def condition(resource: Body, kind: str = "Ready") -> Body:
    """Empty unless the status has it, and is of the current generation."""
    status = resource["status"]
    current = status["observedGeneration"] == resource["metadata"]["generation"]
    return next((each for each in status.get("conditions", []) if current and each["type"] == kind), {})


def has_reason(reason: str, kind: str = "Ready") -> Any:
    return lambda resource: condition(resource, kind).get("reason") == reason
