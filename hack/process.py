"""A server run as a child process, and the waiting that goes with it."""

import fcntl
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Self, TypeVar

import psutil

T = TypeVar("T")

_untried_ports = iter(range(20_000, 32_000))  # Below those that the system gives to outgoing connections.


def free_port() -> int:
    """A port that stays this process's own, also while its server is stopped."""
    for port in _untried_ports:
        with suppress(OSError):
            fcntl.lockf(_port_claims(), fcntl.LOCK_EX | fcntl.LOCK_NB, 1, port)
            socket.create_server(("127.0.0.1", port)).close()
            return port
    raise OSError("every port for test servers is taken")


@cache
def _port_claims() -> int:
    """A file in which each process locks one byte for each of its ports, until it ends."""
    path = Path(tempfile.gettempdir(), f"headrace-ports-{os.getuid()}")
    return os.open(path, os.O_CREAT | os.O_WRONLY, 0o600)


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_for(condition: Callable[[], T | None], what: str, timeout: float = 120) -> T:
    """The first true value of `condition`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(0.1)
    return value


class Process:
    """Can be stopped and started again; all of its output is appended to `log`."""

    def __init__(
        self,
        command: Sequence[str | Path],
        log: Path,
        env: Mapping[str, str] | None = None,
        ready: Callable[[], bool] = lambda: True,
    ) -> None:
        self.command = command
        self.log = log
        self.env = dict(env or {})
        self._ready = ready

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def exit_code(self) -> int | None:
        """None while it runs."""
        return self._child.poll()

    def start(self) -> None:
        with self.log.open("ab") as log:
            self._child = subprocess.Popen(
                self.command,
                cwd=self.log.parent,
                env=os.environ | self.env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        try:
            wait_for(self._came_up, f"{self.log.stem} to start; see {self.log}")
        except BaseException:
            self.kill()
            raise

    def terminate(self) -> None:
        self._child.terminate()

    def stop(self, grace: float = 30) -> None:
        self.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(grace)
        self.kill()

    def kill(self) -> None:
        """Ends it at once with all that it started, as the end of a container would."""
        if self.exit_code is not None:
            return
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(self.pid)
            for member in [parent, *parent.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
        self._child.wait()

    def _came_up(self) -> bool:
        if self._ready():
            return True
        if self.exit_code is not None:
            raise ChildProcessError(f"{self.log.stem} ended at start:\n{self.log.read_text()[-3000:]}")
        return False
