"""Needs the package index, but no cluster."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from hack.cluster import REPOSITORY

UV = Path(sys.executable).with_name("uv")
ORDER = '{"id": 1, "customer": "C-17", "status": "paid", "net": "100.00"}'


def wheel(folder):
    subprocess.run([UV, "build", "-q", "--wheel", "--out-dir", folder, REPOSITORY], check=True)
    return next(folder.glob("*.whl"))


def git_url(_):
    return f"git+{REPOSITORY.as_uri()}"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_it_runs_a_flow_when_installed_outside_the_checkout(source, tmp_path, figures):
    def run(*command):
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True).stdout

    run(UV, "venv", "-q", "--python", sys.executable)
    run(UV, "pip", "install", "-q", "--python", ".venv", source(tmp_path))
    shutil.copy(REPOSITORY / "examples/orders/orders.yaml", tmp_path)
    test = ("test", "-f", "orders.yaml", "import-orders", "--input", ORDER, "-o", "json")

    record = json.loads(run(".venv/bin/headrace", *test))
    started = time.monotonic()
    run(".venv/bin/kubectl-headrace", *test)
    figures["`headrace test -f` on a small flow"] = f"{time.monotonic() - started:.2f} s"

    assert record["steps"][1]["messages"] == [{"order": 1, "customer": "C-17", "gross": 119}]
    assert list(tmp_path.glob(".venv/lib/*/site-packages/headrace/console/static/index.html"))
