"""The two ends of a fault test: a publisher, and a receiver that is now and then slow or failing."""

import asyncio
import contextlib
import itertools
import random
import time
from collections import Counter

from aiohttp import web

from hack.process import free_port
from tests.chaos.checker import History, Sent, Visit

KEYS = {"serial": ["all"], "parallel": [None], "keyed": list("abcdefghijkl")}
BACKLOG = 200  # per queue, so that a publisher never runs far ahead


class Traffic:
    def __init__(self, seed):
        self.history = History()
        self.succeeded = set()
        self.progress = Counter()  # successes by queue
        self._port = free_port()
        self.url = f"http://127.0.0.1:{self._port}"
        self._random = random.Random(seed)
        self._numbers = itertools.count()

    @contextlib.asynccontextmanager
    async def receiving(self):
        app = web.Application()
        app.router.add_post("/", self._receive)
        runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", self._port).start()
        try:
            yield
        finally:
            await runner.cleanup()

    async def _receive(self, request):
        visit = Visit(Sent(**await request.json()), time.monotonic())
        self.history.visits.append(visit)
        try:
            await asyncio.sleep(0.3 if self._random.random() < 0.002 else self._random.uniform(0, 0.004))
        finally:
            visit.left = time.monotonic()
        if self._random.random() < 0.005:
            return web.Response(status=503)
        visit.succeeded = True
        self.progress[visit.job.queue] += visit.job not in self.succeeded
        self.succeeded.add(visit.job)
        return web.json_response({})

    async def offer(self, queue, count, send):
        """Sends some jobs. If `send` raises, the publisher was not told that they are stored."""
        jobs = [Sent(queue, self._random.choice(KEYS[queue]), next(self._numbers)) for _ in range(count)]
        self.history.offered += jobs
        await send([job._asdict() for job in jobs])
        self.history.accepted.update(jobs)

    async def publish(self, queue, client, stop):
        key = "{{message.key}}" if queue == "keyed" else None
        sent = 0
        while not stop.is_set():
            if sent - self.progress[queue] < BACKLOG:
                await self.offer(queue, 10, lambda messages: client.publish_many(queue, messages, key=key))
                sent += 10
            await asyncio.sleep(0.05)

    def settled(self):
        return self.history.accepted <= self.succeeded
