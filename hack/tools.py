"""Fetches the real servers and clients that the sandbox and the tests run. Needs no root.

`python -m hack.tools NAME...` prints the path of each tool.
"""

import asyncio
import fcntl
import getpass
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "headrace"

CONDA_SPECS = {
    "etcd": "etcd",
    "helm": "kubernetes-helm",
    "kube-apiserver": "kubernetes-server=1.34",
    "kube-controller-manager": "kubernetes-server=1.34",
    "kubectl": "kubernetes-client=1.34",
    "promtool": "prometheus",
}

OLDEST_NATS = (2, 14)
DEBIAN_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")


class ToolMissing(Exception):
    """A tool cannot be fetched on this machine; the text says how to install it by hand."""


def tool(name: str) -> Path:
    """The path of `nats-server` or of a program in CONDA_SPECS, fetched on first use."""
    if name == "nats-server":
        return _nats_server()
    return conda_prefix(CONDA_SPECS[name]) / "bin" / name


def conda_prefix(*specs: str) -> Path:
    """The folder in which these conda-forge packages are installed, with programs in `bin`."""
    name = re.sub(r"[^\w.-]+", "_", "+".join(specs))
    return _cached(name, lambda prefix: asyncio.run(_install_from_conda_forge(specs, prefix)))


def _cached(name: str, fetch: Callable[[Path], None]) -> Path:
    folder, done = CACHE / name, CACHE / f"{name}.done"
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not done.exists():
            print(f"Fetching {name} into {CACHE}", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            # In a thread of its own, because an async test may be the first to ask.
            with ThreadPoolExecutor() as thread:
                thread.submit(fetch, folder).result()
            done.touch()
    return folder


async def _install_from_conda_forge(specs: tuple[str, ...], prefix: Path) -> None:
    import rattler  # Slow to import, and seldom needed.

    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=False)


def _nats_server() -> Path:
    installed = shutil.which("nats-server")
    if installed and _nats_version(installed) >= OLDEST_NATS:
        return Path(installed)
    if not DEBIAN_KEYRING.exists():
        raise ToolMissing(
            "put nats-server 2.14 or newer on PATH (`brew install nats-server`, or see "
            "https://nats.io/download); on Ubuntu, installing debian-archive-keyring lets Headrace fetch it"
        )
    return _cached("nats-server", _unpack_nats_from_debian_testing) / "usr/sbin/nats-server"


def _nats_version(program: str) -> tuple[int, ...]:
    text = subprocess.check_output([program, "--version"], text=True)
    return tuple(int(number) for number in re.findall(r"\d+", text)[:2])


def _unpack_nats_from_debian_testing(folder: Path) -> None:
    """conda-forge has no nats-server and Debian's stable ones are too old. apt checks the signatures."""
    with tempfile.TemporaryDirectory() as scratch:
        state = Path(scratch)
        (state / "lists/partial").mkdir(parents=True)
        (state / "sources.list").write_text(
            f"deb [signed-by={DEBIAN_KEYRING}] {_debian_mirror()} forky main\n"
        )
        settings = {
            "Dir::Etc::sourcelist": state / "sources.list",
            "Dir::Etc::sourceparts": "/dev/null",
            "Dir::State::lists": state / "lists",
            "Dir::Cache": state,
            "Acquire::Languages": "none",
            "APT::Sandbox::User": getpass.getuser(),
        }
        apt = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in settings.items())]
        subprocess.run([*apt, "update"], check=True)
        subprocess.run([*apt, "download", "nats-server/forky"], check=True, cwd=state)
        subprocess.run(["dpkg-deb", "--extract", next(state.glob("*.deb")), folder], check=True)


def _debian_mirror() -> str:
    query = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian"]
    configured = subprocess.check_output(query, text=True).split()
    return configured[0] if configured else "http://deb.debian.org/debian"


if __name__ == "__main__":
    for wanted in sys.argv[1:]:
        print(tool(wanted))
