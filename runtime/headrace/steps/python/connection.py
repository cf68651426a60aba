"""In the child: its end of the socket to the worker."""

import os
import select
import signal
import socket
from collections import deque
from threading import Lock

from msgspec import msgpack

from headrace.steps.python.protocol import Command, Reader, Report, frame


class WorkerConnection:
    """One thread receives; any may send."""

    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self._socket = socket.socket(fileno=descriptor)
        self._socket.setblocking(True)
        self._poll = select.poll()
        self._poll.register(descriptor, select.POLLIN)
        self._reader: Reader[Command] = Reader(msgpack.Decoder(list[Command]))
        self._sending = Lock()
        self.outbox: deque[Report] = deque()

    def receive(self, timeout: float | None = None) -> list[Command]:
        """Returns the commands that have come. If the worker has gone, it kills this process group."""
        if timeout is not None and not self._poll.poll(timeout * 1000):
            return []
        try:
            data = self._socket.recv(2**18)
        except ConnectionError:
            data = b""
        if not data:
            os.killpg(os.getpid(), signal.SIGKILL)
        return self._reader.feed(data)

    def send(self, *reports: Report) -> None:
        """Sends what is in the outbox, and then these."""
        with self._sending:
            batch = [*(self.outbox.popleft() for _ in range(len(self.outbox))), *reports]
            if batch:
                self._socket.sendall(frame(batch))
