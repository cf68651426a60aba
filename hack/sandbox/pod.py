"""One pod's life on the stand-in node: what a kubelet does, with a process in place of a container."""

import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pykube
import requests

from hack.process import Process
from hack.sandbox.mounts import Mounts, secret_data

NODE = "sandbox"
TICK = 0.1
REFRESH_MOUNTS = 1.0
RESTART_AFTER = 1.0


class LocalPod(threading.Thread):
    def __init__(self, pod: pykube.Pod, folder: Path) -> None:
        super().__init__(daemon=True)
        self.process: Process | None = None
        self._pod = pod
        self._container = pod.obj["spec"]["containers"][0]
        self._log = folder / f"{pod.namespace}_{pod.name}.log"
        self._mounts = Mounts(pod, folder / pod.metadata["uid"])
        self._ending = threading.Event()
        self._deadline = float("inf")
        self._restarts = 0
        self._last_state: dict[str, Any] = {}

    def end(self, grace: float) -> None:
        self._deadline = min(self._deadline, time.monotonic() + grace)
        self._ending.set()

    def run(self) -> None:
        with suppress(requests.ConnectionError):  # Ctrl-C ends the API server too.
            self._live()

    def _live(self) -> None:
        self._bind()
        while not self._ending.is_set():
            if self._mounts.refresh():
                self._run_container()
            self._ending.wait(RESTART_AFTER)
        options = {"gracePeriodSeconds": 0, "preconditions": {"uid": self._pod.metadata["uid"]}}
        self._pod.api.delete(**self._pod.api_kwargs(json=options))

    def _bind(self) -> None:
        binding = {"metadata": {"name": self._pod.name}, "target": {"name": NODE}}
        self._pod.api.post(**self._pod.api_kwargs(subresource="binding", json=binding))

    def _run_container(self) -> None:
        command = [*self._container.get("command", []), *self._container.get("args", [])]
        with Process(command, self._log, self._environment()) as self.process:
            self._supervise(self.process)
        code = self.process.exit_code or 0
        ended = {"exitCode": 128 - code if code < 0 else code, "reason": "Error" if code else "Completed"}
        self._last_state = {"terminated": ended | {"finishedAt": _now()}}
        self._report(self._last_state, ready=False)
        self._restarts += 1

    def _supervise(self, process: Process) -> None:
        running = {"running": {"startedAt": _now()}}
        self._report(running, ready=False)
        ready = terminated = False
        refreshed = time.monotonic()
        while process.exit_code is None and time.monotonic() < self._deadline:
            if self._ending.is_set() and not terminated:
                terminated = True
                process.terminate()
            if not ready and (ready := self._passes_probes()):
                self._report(running, ready=True)
            if time.monotonic() > refreshed + REFRESH_MOUNTS:
                refreshed = time.monotonic()
                self._mounts.refresh()
            time.sleep(TICK)

    def _passes_probes(self) -> bool:
        probes = [
            self._container[kind] for kind in ("startupProbe", "readinessProbe") if kind in self._container
        ]
        commands = [[self._mounts.local(word) for word in probe["exec"]["command"]] for probe in probes]
        return all(subprocess.call(command) == 0 for command in commands)

    def _environment(self) -> dict[str, str]:
        env = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
        for variable in self._container.get("env", []):
            name, value = variable["name"], self._value_of(variable)
            env[name] = self._mounts.local(value) if name.startswith("HEADRACE_") else value
        return env

    def _value_of(self, variable: dict[str, Any]) -> str:
        match variable.get("valueFrom"):
            case {"fieldRef": {"fieldPath": path}}:
                return str(self._pod.metadata.get(path.removeprefix("metadata."), ""))
            case {"secretKeyRef": {"name": name, "key": key}}:
                return (secret_data(self._pod, name) or {}).get(key, b"").decode()
            case _:
                return str(variable.get("value", ""))

    def _report(self, state: dict[str, Any], *, ready: bool) -> None:
        container = {
            "name": self._container["name"],
            "image": self._container["image"],
            "ready": ready,
            "restartCount": self._restarts,
            "state": state,
            "lastState": self._last_state,
        }
        status = {
            "phase": "Running",
            "conditions": [ready_condition(ready)],
            "containerStatuses": [container],
        }
        with suppress(pykube.exceptions.HTTPError):  # It was force-deleted; the node will call `end`.
            self._pod.patch({"status": status}, subresource="status")


def ready_condition(ready: bool) -> dict[str, str]:
    return {"type": "Ready", "status": str(ready), "lastTransitionTime": _now()}


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
