"""A fresh namespace of a cluster, and what tests do in it."""

import base64
import json
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from hack.cluster import Cluster, Finished
from hack.process import wait_for

Resource = dict[str, Any]

API_PATHS = {
    "queue": ("headrace.dev/v1alpha1", "queues"),
    "flow": ("headrace.dev/v1alpha1", "flows"),
    "deployment": ("apps/v1", "deployments"),
    "lease": ("coordination.k8s.io/v1", "leases"),
}


class Namespace:
    def __init__(self, cluster: Cluster, name: str) -> None:
        self.cluster = cluster
        self.name = name

    @classmethod
    def create(cls, cluster: Cluster, name: str | None = None) -> Self:
        """Under Pod Security `restricted`, so that every test checks that our pods meet it."""
        name = name or f"test-{secrets.token_hex(4)}"
        labels = {"pod-security.kubernetes.io/enforce": "restricted"}
        created = cluster.api.post(url="namespaces", json={"metadata": {"name": name, "labels": labels}})
        cluster.api.raise_for_status(created)
        return cls(cluster, name)

    def delete(self) -> None:
        """Starts the deletion, and does not wait for it."""
        self.cluster.api.delete(url=f"namespaces/{self.name}")

    def kubectl(self, *args: str | Path, input: str | None = None, check: bool = True) -> Finished:
        return self.cluster.kubectl("-n", self.name, *args, input=input, check=check)

    def headrace(self, *args: str | Path, input: str | None = None, check: bool = True) -> Finished:
        return self.cluster.headrace(*args, "-n", self.name, input=input, check=check)

    def apply(self, manifests: str | Resource | Path, *, check: bool = True) -> Finished:
        if isinstance(manifests, Path):
            return self.kubectl("apply", "-f", manifests, check=check)
        text = manifests if isinstance(manifests, str) else json.dumps(manifests)
        return self.kubectl("apply", "-f", "-", input=text, check=check)

    def get(self, kind: str, name: str) -> Resource | None:
        version, plural = _api_path(kind)
        reply = self.cluster.api.get(version=version, namespace=self.name, url=f"{plural}/{name}")
        if reply.status_code == 404:
            return None
        self.cluster.api.raise_for_status(reply)
        return reply.json()

    def all(self, kind: str, selector: str = "") -> list[Resource]:
        version, plural = _api_path(kind)
        query = {"labelSelector": selector}
        reply = self.cluster.api.get(version=version, namespace=self.name, url=plural, params=query)
        self.cluster.api.raise_for_status(reply)
        return reply.json()["items"]

    def wait(
        self, kind: str, name: str, condition: Callable[[Resource], object] = bool, timeout: float = 120
    ) -> Resource:
        """The resource, once it exists and meets `condition`. A field that is missing means not yet."""

        def met() -> Resource | None:
            resource = self.get(kind, name)
            try:
                return resource if resource and condition(resource) else None
            except (KeyError, IndexError):
                return None

        try:
            return wait_for(met, f"{kind} {name}", timeout)
        except TimeoutError as error:
            error.add_note(f"Its status: {json.dumps((self.get(kind, name) or {}).get('status'))}")
            raise

    def wait_ready(self, kind: str, name: str) -> Resource:
        return self.wait(
            kind,
            name,
            lambda it: it["status"]["observedGeneration"] == it["metadata"]["generation"] and is_ready(it),
        )

    def pods(self, queue: str) -> list[Resource]:
        """The queue's pods, but for those that are being deleted."""
        deployment = self.get("deployment", f"headrace-{queue}")
        if deployment is None:
            return []
        labels = deployment["spec"]["selector"]["matchLabels"]
        pods = self.all("pod", ",".join(f"{key}={value}" for key, value in labels.items()))
        return [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]

    def secret(self, name: str) -> dict[str, str]:
        data = self.wait("secret", name)["data"]
        return {key: base64.b64decode(value).decode() for key, value in data.items()}


def is_ready(resource: Resource) -> bool:
    conditions = resource["status"].get("conditions", [])
    return any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)


def _api_path(kind: str) -> tuple[str, str]:
    singular = kind.lower().removesuffix("s")
    return API_PATHS.get(singular, ("v1", f"{singular}s"))
