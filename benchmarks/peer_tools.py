"""Installs the peers in the cache, apart from the project's own environment, and runs them."""

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from hack.tools import cached, conda_prefix

PEERS = Path(__file__).parent / "peers"
_PATIENCE = 600  # seconds


def run(command: Sequence[object], folder: Path, env: Mapping[str, object] | None = None) -> str:
    settings = os.environ | {name: str(value) for name, value in (env or {}).items()}
    done = subprocess.run(
        list(map(str, command)), cwd=folder, env=settings, capture_output=True, text=True, timeout=_PATIENCE
    )
    if done.returncode:
        raise ChildProcessError(f"{command[:2]} failed:\n{done.stdout[-2000:]}{done.stderr[-3000:]}")
    return done.stdout


def python() -> Path:
    """An interpreter that has taskiq, Celery and dlt."""
    pins = PEERS / "requirements.txt"

    def install(folder: Path) -> None:
        uv = [sys.executable, "-m", "uv"]
        run([*uv, "venv", "--python", sys.executable, folder], PEERS)
        run([*uv, "pip", "install", "--compile-bytecode", "--python", folder, "-r", pins], PEERS)

    return cached(f"bench-python-{_digest(pins)}", install) / "bin/python"


def bullmq() -> list[Path]:
    """The command that runs bench.js."""
    programs, source = conda_prefix("nodejs=24") / "bin", PEERS / "bullmq"

    def install(folder: Path) -> None:
        shutil.copytree(source, folder)
        run([programs / "npm", "ci"], folder, {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"})

    installed = cached(f"bench-bullmq-{_digest(source / 'package-lock.json', source / 'bench.js')}", install)
    return [programs / "node", installed / "bench.js"]


def _digest(*files: Path) -> str:
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:8]
