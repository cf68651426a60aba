"""Headrace on the control plane: NATS, operator and gateway as processes, and a node for the workers."""

import base64
import sys
from contextlib import suppress

import pykube
import requests

from hack.cluster import CHART
from hack.process import Process, free_port, listens, wait_for
from hack.sandbox.control_plane import ControlPlane
from hack.sandbox.node import Node
from hack.sandbox.pod import ready_condition
from hack.sandbox.tunnel import POD_ADDRESS
from hack.tools import tool

NAMESPACE = "headrace"
OPERATOR_USER = f"system:serviceaccount:{NAMESPACE}:headrace-operator"
FROM_THE_CHART = (
    "operator/rbac.yaml",
    "gateway/service.yaml",
    "access/gateway-proxy.yaml",
    "access/user-roles.yaml",
)

NATS_CONFIG = """
listen: "127.0.0.1:{port}"
max_payload: 8MB
include "auth.conf"
resolver {{type: full, dir: accounts}}
jetstream {{store_dir: "."}}
"""


class Sandbox(ControlPlane):
    """The operator has only the chart's rights. `operator_env` adds to its settings."""

    def __init__(self, operator_env: dict[str, str] | None = None) -> None:
        super().__init__()
        self._nats_port, self._gateway_port = free_port(), free_port()
        self.nats_url = f"nats://127.0.0.1:{self._nats_port}"
        self.gateway_url = f"http://127.0.0.1:{self._gateway_port}"
        self.node = Node(self.api, self.folder / "pods")
        self.operator = self.new_operator("operator", operator_env)
        self.operator_url = f"http://127.0.0.1:{self.operator.env['HEADRACE_PORT']}"
        self.nats = Process(
            [tool("nats-server"), "--config", "nats.conf"],
            self.folder / "nats.log",
            ready=lambda: listens(self._nats_port),
        )
        self.gateway = self._new_service(
            "gateway",
            "headrace.gateway",
            self._gateway_port,
            {"HEADRACE_SEED_FILE": str(self.folder / "seed"), "HEADRACE_METRICS_PORT": "0"},
        )

    def new_operator(self, name: str, env: dict[str, str] | None = None) -> Process:
        """One more replica, not yet started."""
        settings = {
            "KUBECONFIG": str(self.kubeconfig_for(OPERATOR_USER)),
            "HEADRACE_NAMESPACE": NAMESPACE,
            "HEADRACE_POD": name,
            "HEADRACE_IMAGE": "headrace:sandbox",
            "HEADRACE_GATEWAY_URL": self.gateway_url,
        }
        return self._new_service(name, "headrace_operator", free_port(), settings | (env or {}))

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
        (self.folder / "nats.conf").write_text(NATS_CONFIG.format(port=self._nats_port))
        self._running.enter_context(self.nats)
        self._put_gateway_behind_its_service()
        self._running.enter_context(self.gateway)
        self._running.enter_context(self.node)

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
