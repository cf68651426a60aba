"""Fetches the real servers and clients that the sandbox and the tests run. Needs no root.

`python -m hack.tools NAME...` prints the path of each tool.
"""

import asyncio
import fcntl
import getpass
import hashlib
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from urllib.request import urlopen

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "headrace"

CONDA_SPECS = {
    "etcd": "etcd",
    "helm": "kubernetes-helm",
    "kube-apiserver": "kubernetes-server=1.34",
    "kube-controller-manager": "kubernetes-server=1.34",
    "kubectl": "kubernetes-client=1.34",
    "node": "nodejs=24",
    "python3.11": "python=3.11",
    "python3.13": "python=3.13",
}

OLDEST_NATS = (2, 14)
NATS_RELEASE = "v2.14.3"
NATS_ARCHIVES = {  # The checksums are those that the official image is built with.
    ("Linux", "x86_64"): (
        f"nats-server-{NATS_RELEASE}-linux-amd64",
        "f3d0c820c749f81d717310fb00d4903919e70e3e66b268bd352a088b9788eb93",
    ),
    ("Linux", "aarch64"): (
        f"nats-server-{NATS_RELEASE}-linux-arm64",
        "1759b6a0ddebade9471b7c02891dfaa8c73b526c6f3ce391d4e21ec3eceffab8",
    ),
}
DEBIAN_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")

# What Playwright's build of Chromium needs, by the names of Ubuntu 24.04 and later.
CHROMIUM_LIBRARIES = (
    *("libasound2t64", "libatk-bridge2.0-0t64", "libatk1.0-0t64", "libatspi2.0-0t64", "libcairo2"),
    *("libcups2t64", "libdbus-1-3", "libdrm2", "libgbm1", "libglib2.0-0t64", "libnspr4", "libnss3"),
    *("libpango-1.0-0", "libx11-6", "libxcb1", "libxcomposite1", "libxdamage1", "libxext6", "libxfixes3"),
    *("libxkbcommon0", "libxrandr2"),
)


class ToolMissing(Exception):
    """A tool cannot be fetched on this machine; the text says how to install it by hand."""


def tool(name: str) -> Path:
    """The path of `nats-server`, `chromium` or a program in CONDA_SPECS, fetched on first use."""
    if name == "nats-server":
        return _nats_server()
    if name == "chromium":
        return cached("chromium", _fetch_chromium) / "chromium"
    return conda_prefix(CONDA_SPECS[name]) / "bin" / name


def conda_prefix(*specs: str) -> Path:
    """The folder in which these conda-forge packages are installed, with programs in `bin`."""
    name = re.sub(r"[^\w.-]+", "_", "+".join(specs))
    return cached(name, lambda prefix: asyncio.run(_install_from_conda_forge(specs, prefix)))


def debian_prefix(package: str) -> Path:
    """The folder in which a package of this machine's apt sources is unpacked, with what it needs besides."""
    return cached(package, lambda folder: _unpack_with_dependencies(folder, package))


def give_playwright_our_node() -> None:
    """Its own needs libatomic, which a fresh machine lacks."""
    os.environ["PLAYWRIGHT_NODEJS_PATH"] = str(tool("node"))


def library_path(prefix: Path) -> str:
    """LD_LIBRARY_PATH for programs among unpacked packages. PulseAudio has a folder of its own."""
    patterns = ("lib/*-linux-gnu", "usr/lib/*-linux-gnu", "usr/lib/*-linux-gnu/pulseaudio")
    return ":".join(str(folder) for pattern in patterns for folder in prefix.glob(pattern))


def cached(name: str, fetch: Callable[[Path], None]) -> Path:
    """A folder that `fetch` fills the first time that any process asks for it."""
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
    if DEBIAN_KEYRING.exists():
        return cached("nats-server", _unpack_nats) / "usr/sbin/nats-server"
    if (machine := (platform.system(), platform.machine())) not in NATS_ARCHIVES:
        raise ToolMissing("put nats-server 2.14 or newer on PATH, as `brew install nats-server` does")
    name, sha256 = NATS_ARCHIVES[machine]
    url = f"https://github.com/nats-io/nats-server/releases/download/{NATS_RELEASE}/{name}.tar.gz"
    return cached(name, lambda folder: unpack_archive(url, sha256, folder)) / name / "nats-server"


def unpack_archive(url: str, sha256: str, folder: Path) -> None:
    with urlopen(url, timeout=60) as answer:
        archive = answer.read()
    if hashlib.sha256(archive).hexdigest() != sha256:
        raise ToolMissing(f"{url} does not have the pinned checksum; put the tool on PATH yourself")
    folder.mkdir()
    subprocess.run(["tar", "-xzf", "-", "-C", folder], input=archive, check=True)


def _nats_version(program: str) -> tuple[int, ...]:
    text = subprocess.check_output([program, "--version"], text=True)
    return tuple(int(number) for number in re.findall(r"\d+", text)[:2])


def _unpack_nats(folder: Path) -> None:
    """conda-forge has no nats-server, and Debian's stable ones are too old: this is the testing suite's."""
    source = f"deb [signed-by={DEBIAN_KEYRING}] {_debian_mirror()} forky main"
    with _unpacking_into(folder, source) as apt:
        apt("download", "nats-server/forky")


def _fetch_chromium(folder: Path) -> None:
    """A headless Chromium with libraries and a font of its own, behind the script `chromium`."""
    if platform.freedesktop_os_release()["ID"] == "debian":
        _unpack_with_dependencies(folder, "chromium-headless-shell", "fonts-dejavu-core")
        program = folder / "usr/lib/chromium/chromium-headless-shell"
    else:  # Ubuntu has Chromium only as a snap, which takes root.
        _unpack_with_dependencies(folder, *CHROMIUM_LIBRARIES, "fonts-dejavu-core")
        give_playwright_our_node()
        install = [sys.executable, "-m", "playwright", "install", "chromium-headless-shell"]
        subprocess.run(install, env=os.environ | {"PLAYWRIGHT_BROWSERS_PATH": str(folder)}, check=True)
        [program] = folder.glob("chromium_headless_shell-*/*/chrome-headless-shell")
    fonts = folder / "fonts.conf"
    fonts.write_text(
        '<fontconfig><dir prefix="relative">usr/share/fonts</dir>'
        '<cachedir prefix="xdg">fontconfig</cachedir></fontconfig>'
    )
    command = ["env", f"LD_LIBRARY_PATH={library_path(folder)}", f"FONTCONFIG_FILE={fonts}", str(program)]
    (folder / "chromium").write_text(f'#!/bin/sh\nexec {shlex.join(command)} "$@"\n')
    (folder / "chromium").chmod(0o755)


def _unpack_with_dependencies(folder: Path, *packages: str) -> None:
    with _unpacking_into(folder) as apt:
        apt("install", "--yes", "--download-only", "--reinstall", "--no-install-recommends", *packages)


@contextmanager
def _unpacking_into(folder: Path, source: str | None = None) -> Iterator[Callable[..., None]]:
    """An apt-get with lists and downloads of its own. It checks signatures, and installs nothing."""
    if not shutil.which("apt-get"):
        raise ToolMissing(f"{folder.name} is fetched with apt-get, which this machine does not have")
    with tempfile.TemporaryDirectory() as state:
        for needed in ("lists/partial", "archives/partial"):
            Path(state, needed).mkdir(parents=True)
        options = [
            f"-oDir::State::lists={state}/lists",
            f"-oDir::Cache={state}",
            f"-oAPT::Sandbox::User={getpass.getuser()}",
            "-oAcquire::Languages=none",
            "-oDebug::NoLocking=1",
        ]
        if source:
            Path(state, "sources.list").write_text(f"{source}\n")
            options += [f"-oDir::Etc::sourcelist={state}/sources.list", "-oDir::Etc::sourceparts=/dev/null"]

        def apt(*args: str) -> None:
            subprocess.run(["apt-get", "-qq", *options, *args], check=True, cwd=state)

        apt("update")
        yield apt
        for package in Path(state).rglob("*.deb"):
            subprocess.run(["dpkg-deb", "--extract", package, folder], check=True)


def _debian_mirror() -> str:
    """The address of Debian's archive in the machine's apt sources, even if they were never updated."""
    query = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"]
    for address in subprocess.check_output(query, text=True).split():
        if re.fullmatch(r"\w+://[^/]+/debian/?|mirror\+file:.*/debian\.list/?", address):
            return address
    raise ToolMissing("no apt source is Debian's archive; put nats-server 2.14 or newer on PATH")


if __name__ == "__main__":
    for wanted in sys.argv[1:]:
        print(tool(wanted))
