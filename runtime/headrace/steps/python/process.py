"""In the worker: one child process, and the socket to it."""

import asyncio
import os
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import suppress

from msgspec import msgpack

from headrace.steps.python.protocol import Command, Reader, Report, frame

_STDERR = 2


class Process(asyncio.Protocol):
    def __init__(self, on_reports: Callable[[list[Report]], None]) -> None:
        self._on_reports = on_reports
        self._loop = asyncio.get_running_loop()
        self._reader: Reader[Report] = Reader(msgpack.Decoder(list[Report]))
        self._outbox: list[Command] = []
        self._drained = asyncio.Event()
        self._kill_requested = asyncio.Event()

    async def run(self, first: Command) -> str:
        """Runs the child until it dies or is killed, and says how it ended."""
        ours, theirs = socket.socketpair()
        self._transport, _ = await self._loop.create_unix_connection(lambda: self, sock=ours)
        try:
            with theirs:
                child = await asyncio.create_subprocess_exec(
                    *(sys.executable, "-P", "-u", "-m", "headrace.steps.python.child", str(theirs.fileno())),
                    stdin=asyncio.subprocess.DEVNULL,
                    stdout=_STDERR,  # `print` must not spoil the output of `headrace test -o json`.
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,  # A group of its own, to kill with all that it starts.
                )
            self.send(first)
            return _ending(await self._supervise(child))
        finally:
            self._transport.close()

    def kill(self) -> None:
        self._kill_requested.set()

    def send(self, command: Command) -> None:
        """Commands given in one turn of the event loop travel together."""
        self._outbox.append(command)
        if len(self._outbox) == 1:
            self._loop.call_soon(self._flush)

    def data_received(self, data: bytes) -> None:
        self._on_reports(self._reader.feed(data))

    def connection_lost(self, error: Exception | None) -> None:
        self._drained.set()

    async def _supervise(self, child: asyncio.subprocess.Process) -> int:
        waits = [asyncio.create_task(child.wait()), asyncio.create_task(self._kill_requested.wait())]
        try:
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        finally:
            waits[1].cancel()
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(child.pid, signal.SIGKILL)
        status = await child.wait()
        with suppress(TimeoutError):  # What it reported before it died still counts.
            await asyncio.wait_for(self._drained.wait(), 1)
        return status

    def _flush(self) -> None:
        batch, self._outbox = self._outbox, []
        if not self._transport.is_closing():
            self._transport.write(frame(batch))


def _ending(status: int) -> str:
    if status == -signal.SIGKILL:
        return "was killed, most likely for lack of memory; raise the queue's `pod.resources`"
    return f"exited with status {status}" if status >= 0 else f"crashed: {signal.strsignal(-status)}"
