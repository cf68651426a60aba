"""Any Kubernetes cluster, reached through a kubeconfig with the commands that a user would type."""

import os
import subprocess
import sys
from functools import cached_property
from pathlib import Path

import pykube

from hack.tools import tool

REPOSITORY = Path(__file__).parent.parent
CHART = REPOSITORY / "charts/headrace"
HEADRACE = Path(sys.executable).with_name("headrace")

Finished = subprocess.CompletedProcess[str]


class CommandFailed(Exception):
    pass


class Cluster:
    def __init__(self, kubeconfig: Path) -> None:
        self.kubeconfig = kubeconfig

    @cached_property
    def api(self) -> pykube.HTTPClient:
        return pykube.HTTPClient(pykube.KubeConfig.from_file(self.kubeconfig), timeout=60)

    def kubectl(self, *args: str | Path, input: str | None = None, check: bool = True) -> Finished:
        return self._run(tool("kubectl"), *args, input=input, check=check)

    def helm(self, *args: str | Path, check: bool = True) -> Finished:
        return self._run(tool("helm"), *args, input=None, check=check)

    def headrace(self, *args: str | Path, input: str | None = None, check: bool = True) -> Finished:
        return self._run(HEADRACE, *args, input=input, check=check)

    def kubectl_bytes(self, *args: str, input: bytes = b"") -> bytes:
        command = [str(tool("kubectl")), f"--kubeconfig={self.kubeconfig}", *args]
        return subprocess.check_output(command, input=input)

    def _run(self, *command: str | Path, input: str | None, check: bool) -> Finished:
        env = os.environ | {"KUBECONFIG": str(self.kubeconfig)}
        done = subprocess.run(
            command, input=input or "", env=env, text=True, capture_output=True, check=False
        )
        if check and done.returncode:
            raise CommandFailed(f"{' '.join(map(str, command))}\n{done.stdout}{done.stderr}")
        return done
