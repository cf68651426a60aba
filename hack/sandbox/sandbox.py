"""Headrace on the control plane: NATS, operator and gateway as processes, and a node for the workers."""

import base64
import sys
from collections.abc import Callable
from contextlib import suppress

import pykube
import requests

from hack.cluster import CHART
from hack.nats import Nats
from hack.process import Process, free_port, wait_for
from hack.sandbox.control_plane import ControlPlane
from hack.sandbox.node import Node
from hack.sandbox.pod import ready_condition
from hack.sandbox.tunnel import POD_ADDRESS

NAMESPACE = "headrace"
OPERATOR_USER = f"system:serviceaccount:{NAMESPACE}:headrace-operator"
FROM_THE_CHART = (
    "operator/rbac.yaml",
    "gateway/service.yaml",
    "access/gateway-proxy.yaml",
    "access/user-roles.yaml",
)


class Sandbox(ControlPlane):
    """The operator has only the chart's rights, and `operator_env` adds to its settings.

    `reach_nats` gives the address at which operator, gateway and workers find NATS.
    """

    def __init__(
        self,
        operator_env: dict[str, str] | None = None,
        *,
        nats_servers: int = 1,
        sync: str = "2m",
        disk: str = "",
        reach_nats: Callable[[Nats], str] = lambda nats: nats.url,
    ) -> None:
        super().__init__()
        self.nats = Nats(self.folder, nats_servers, sync, accounts=True, disk=disk)
        self.nats_url = reach_nats(self.nats)
        self._gateway_port, metrics_port = free_port(), free_port()
        self.gateway_url = f"http://127.0.0.1:{self._gateway_port}"
        self.gateway_metrics_url = f"http://127.0.0.1:{metrics_port}/metrics"
        self.node = Node(self.api, self.folder / "pods")
        self.operator = self.new_operator("operator", operator_env)
        self.operator_url = f"http://127.0.0.1:{self.operator.env['HEADRACE_PORT']}"
        self.gateway = self._new_service(
            "gateway",
            "headrace.gateway",
            self._gateway_port,
            {"HEADRACE_SEED_FILE": str(self.folder / "seed"), "HEADRACE_METRICS_PORT": str(metrics_port)},
        )

    def new_operator(self, name: str, env: dict[str, str] | None = None) -> Process:
        """One more replica, not yet started."""
        settings = {
            "KUBECONFIG": str(self.kubeconfig_for(OPERATOR_USER)),
            "HEADRACE_NAMESPACE": NAMESPACE,
            "HEADRACE_POD": name,
            "HEADRACE_IMAGE": "headrace:sandbox",
            "HEADRACE_NATS_REPLICAS": str(len(self.nats.servers)),
            "HEADRACE_GATEWAY_URL": self.gateway_url,
        }
        return self._new_service(name, "headrace_operator", free_port(), settings | (env or {}))

    def recent_logs(self) -> dict[str, str]:
        """The ends of the operator's log, the gateway's, and those of the two pods that wrote last."""
        pods = sorted(self.folder.glob("pods/*.log"), key=lambda log: log.stat().st_mtime)
        logs = (self.operator.log, self.gateway.log, *pods[-2:])
        return {log.name: log.read_text(errors="replace")[-4000:] for log in logs}

    def _new_service(self, name: str, module: str, port: int, env: dict[str, str]) -> Process:
        shared = {
            "HEADRACE_NATS_URL": self.nats_url,
            "HEADRACE_HOST": "127.0.0.1",
            "HEADRACE_PORT": str(port),
        }
        log = self.folder / f"{name}.log"
        return Process([sys.executable, "-m", module], log, shared | env, ready=lambda: _is_ready(port))

    def _start(self) -> None:
        super()._start()
        self._apply_chart()
        self._running.enter_context(self.operator)
        self._write_files_of("headrace-seed")
        self._write_files_of("headrace-nats-auth")
        self._running.enter_context(self.nats)
        self._put_gateway_behind_its_service()
        self._running.enter_context(self.gateway)
        self._running.enter_context(self.node)
        proxied = "services/headrace-gateway:80/proxy/readyz"
        wait_for(lambda: self.api.get(namespace=NAMESPACE, url=proxied).ok, "the gateway's Service")

    def _apply_chart(self) -> None:
        only = (f"--show-only=templates/{name}" for name in FROM_THE_CHART)
        self.kubectl("create", "namespace", NAMESPACE)
        rendered = self.helm("template", "headrace", CHART, "-n", NAMESPACE, *only).stdout
        self.kubectl("apply", "-f", "-", input=rendered)

    def _write_files_of(self, name: str) -> None:
        secrets = pykube.Secret.objects(self.api, namespace=NAMESPACE)
        secret = wait_for(lambda: secrets.get_or_none(name=name), f"the operator to make the Secret {name}")
        for key in secret.obj["data"].keys() & {"seed", "auth.conf"}:
            (self.folder / key).write_bytes(base64.b64decode(secret.obj["data"][key]))

    def _put_gateway_behind_its_service(self) -> None:
        """The service proxy goes to pods only, so the gateway's process gets one that stands for it."""
        service = pykube.Service.objects(self.api, namespace=NAMESPACE).get(name="headrace-gateway")
        metadata = {"name": service.name, "namespace": NAMESPACE, "labels": service.obj["spec"]["selector"]}
        ports = [{"name": "http", "containerPort": self._gateway_port}]
        spec = {"nodeName": "host", "containers": [{"name": "gateway", "image": "none", "ports": ports}]}
        pod = pykube.Pod(self.api, {"metadata": metadata, "spec": spec})
        pod.create()
        status = {"phase": "Running", "podIP": POD_ADDRESS, "conditions": [ready_condition(True)]}
        pod.patch({"status": status}, subresource="status")


def _is_ready(port: int) -> bool:
    with suppress(requests.RequestException):
        return requests.get(f"http://127.0.0.1:{port}/readyz", timeout=5).ok
    return False
