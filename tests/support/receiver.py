"""An HTTP server that notes what it is sent, and that a test can make slow or failing."""

import asyncio
import contextlib
import time

from aiohttp import web

from hack.process import free_port
from tests.support.waiting import eventually


class Receiver:
    def __init__(self):
        self._port = free_port()
        self.url = f"http://127.0.0.1:{self._port}"
        self.seen = []
        self.times = []
        self.headers = []
        self.open = self.most_open = 0
        self.delay = 0
        self._answers = {}
        self._gates = {}

    async def __aenter__(self):
        app = web.Application(client_max_size=16 * 1024 * 1024)
        app.router.add_post("/{path:.*}", self._receive)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self._port).start()
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    def answer(self, message, *statuses):
        """The statuses for this message's next requests. After them it gets 200."""
        self._answers[repr(message)] = list(statuses)

    @contextlib.asynccontextmanager
    async def holding(self, *messages):
        """Leaves the requests with these messages unanswered during the block."""
        gate = asyncio.Event()
        self._gates |= {repr(message): gate for message in messages}
        try:
            yield
        finally:
            gate.set()

    async def first(self, count):
        await eventually(lambda: len(self.seen) >= count, f"{count} requests")
        return self.seen[:count]

    async def _receive(self, request):
        message = await request.json()
        self.seen.append(message)
        self.times.append(time.monotonic())
        self.headers.append(request.headers)
        self.open += 1
        self.most_open = max(self.most_open, self.open)
        try:
            if gate := self._gates.get(repr(message)):
                await gate.wait()
            await asyncio.sleep(self.delay)
        finally:
            self.open -= 1
        statuses = self._answers.get(repr(message))
        return web.json_response({}, status=statuses.pop(0) if statuses else 200)
