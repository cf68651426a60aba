"""Runs an example with a test's own Secrets: by `headrace test -f`, or deployed in the sandbox."""

import json
import subprocess
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from tests.support.namespace import Namespace

EXAMPLES = Path(__file__).parents[2] / "examples"

Secrets = Mapping[str, Mapping[str, str]]
Run = Callable[[], dict[str, Any]]  # gives the run's record


def run_test_command(*arguments: str | Path, cwd: Path) -> dict[str, Any]:
    command = [sys.executable, "-m", "headrace.cli", "test", "-o", "json", *arguments]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def direct(example: str, secrets: Secrets, folder: Path) -> Run:
    (folder / "secrets.yaml").write_text(_manifests(secrets))
    flow = EXAMPLES / example / "flow.yaml"
    return lambda: run_test_command("-f", flow, "-f", "secrets.yaml", "--state", "state.json", cwd=folder)


def deployed(example: str, secrets: Secrets, namespace: Namespace) -> Run:
    namespace.apply(_manifests(secrets))
    namespace.apply(EXAMPLES / example / "flow.yaml")
    for kind in ("queue", "flow"):
        names = [resource["metadata"]["name"] for resource in namespace.all(kind)]
        for name in names:
            namespace.wait_ready(kind, name)
    [flow] = names
    return lambda: json.loads(namespace.headrace("start", flow, "--wait", "-o", "json").stdout)


def _manifests(secrets: Secrets) -> str:
    return "\n---\n".join(
        json.dumps({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": values})
        for name, values in secrets.items()
    )
