"""The chart on a real cluster, and the pods that the end-to-end tests put beside it."""

import json
import os
from pathlib import Path

import pytest

from hack.cluster import CHART, REPOSITORY, Cluster, Finished
from hack.process import wait_for
from tests.support.namespace import Namespace, Resource, is_ready
from tests.support.resources import resource

IMAGE = os.environ.get("HEADRACE_E2E_IMAGE", "headrace:dev")
PROGRAMS = REPOSITORY / "tests/e2e/programs"


class Release:
    """Headrace in a namespace of its own, so that the tests can delete it with its volumes."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.home = Namespace(cluster, "headrace-e2e")

    def install(self, *values: str, chart: Path = CHART, image: str = IMAGE) -> None:
        """Installs or upgrades, with the image and these values and no others."""
        repository, _, tag = image.rpartition(":")
        if not self._exists():
            Namespace.create(self.cluster, self.home.name)
        settings = ",".join([f"image.repository={repository}", f"image.tag={tag}", *values])
        waiting = ("--wait", "--timeout=3m", "--take-ownership")
        self._helm("upgrade", "--install", "headrace", chart, f"--set={settings}", *waiting)

    def uninstall(self) -> None:
        self._helm("uninstall", "headrace", "--wait", "--ignore-not-found")

    def erase(self) -> None:
        """Also deletes the seed and the volumes."""
        self.uninstall()
        self.cluster.kubectl("delete", "namespace", self.home.name, "--ignore-not-found")

    def administer(self, *args: str, input: bytes = b"") -> bytes:
        """Runs one of the operator's own commands in its pod."""
        pod = self.pods("operator")[0]
        command = ("exec", "-i", "-n", self.home.name, pod, "--", "python", "-m", "headrace_operator", *args)
        return self.cluster.kubectl_bytes(*command, input=input)

    def reset(self, *values: str) -> None:
        self.erase()
        self.install(*values)

    def pods(self, component: str) -> list[str]:
        pods = self.home.all("pod", f"app.kubernetes.io/component={component}")
        return [pod["metadata"]["name"] for pod in pods if "deletionTimestamp" not in pod["metadata"]]

    def leader(self) -> str | None:
        return self.home.wait("lease", "headrace-operator")["spec"].get("holderIdentity")

    def _exists(self) -> bool:
        return self.cluster.api.get(url=f"namespaces/{self.home.name}").ok

    def _helm(self, *args: str | Path) -> Finished:
        return self.cluster.helm(*args, "-n", self.home.name)


class Receiver:
    """An HTTP server in the cluster, with a separate record for each name."""

    def __init__(self, namespace: Namespace) -> None:
        self._namespace = namespace
        run_program(namespace, "receiver", readinessProbe={"tcpSocket": {"port": 8080}, "periodSeconds": 1})
        namespace.kubectl("expose", "pod", "receiver", "--port=80", "--target-port=8080")
        pod = namespace.wait(
            "pod", "receiver", lambda pod: is_ready(pod) or "ImagePull" in str(pod["status"])
        )
        if not is_ready(pod):
            pytest.exit(f"The cluster cannot pull {IMAGE}. Run `make image`, and load or push it.", 2)

    def url(self, name: str) -> str:
        return f"http://receiver.{self._namespace.name}.svc/{name}"

    def requests(self, name: str) -> list[Resource]:
        path = f"pods/receiver:8080/proxy/{name}"
        return self._namespace.cluster.api.get(namespace=self._namespace.name, url=path).json()

    def release(self) -> None:
        """Answers the requests whose body has `hold`."""
        self._namespace.cluster.api.delete(
            namespace=self._namespace.name, url="pods/receiver:8080/proxy/hold"
        )

    def bodies(self, name: str, at_least: int = 0) -> list[Resource]:
        wait_for(lambda: len(self.requests(name)) >= at_least, f"{at_least} requests to /{name}")
        return [request["body"] for request in self.requests(name)]


def run_program(namespace: Namespace, name: str, **container: object) -> None:
    """Starts tests/e2e/programs/NAME.py in a pod of that name."""
    command = ["python", "-c", (PROGRAMS / f"{name}.py").read_text()]
    run_pod(namespace, name, image=IMAGE, command=command, **container)


def run_pod(namespace: Namespace, name: str, **container: object) -> None:
    restricted = {
        "runAsNonRoot": True,
        "runAsUser": 65532,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    container |= {"name": name, "securityContext": restricted}
    namespace.wait("serviceaccount", "default")
    metadata = {"name": name, "labels": {"app": name}}
    spec = {"restartPolicy": "Never", "terminationGracePeriodSeconds": 1, "containers": [container]}
    namespace.apply({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})


def deploy(namespace: Namespace, steps: list[Resource], name: str = "work", **queue: object) -> None:
    """A Queue and a Flow of this name that consumes it, both ready."""
    namespace.apply(resource("Queue", name, **queue))
    namespace.apply(resource("Flow", name, queue=name, trigger={"consume": {}}, steps=steps))
    namespace.wait_ready("queue", name)
    namespace.wait_ready("flow", name)


def post_to(url: str, **fields: object) -> list[Resource]:
    return [{"name": "post", "http": {"url": url, **fields}}]


def publish_numbers(namespace: Namespace, count: int, *options: str, first: int = 0) -> None:
    lines = "".join(f"{json.dumps({'number': number})}\n" for number in range(first, first + count))
    namespace.headrace("publish", "work", "-f", "-", *options, input=lines)


def numbers(bodies: list[Resource]) -> list[int]:
    return [body["number"] for body in bodies]
