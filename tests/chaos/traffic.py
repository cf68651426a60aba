"""The two ends of a fault test: a publisher, and a receiver that is now and then slow or failing."""

import asyncio
import contextlib
import itertools
import random
import time
from collections import Counter, defaultdict

from aiohttp import web

from hack.process import free_port
from headrace.client.errors import ApiError
from tests.chaos.checker import History, Sent, Visit
from tests.chaos.disk import NO_ROOM

KEYS = {"serial": ["all"], "parallel": [None], "keyed": list("abcdefghijkl")}
BACKLOG = 200  # per queue, so that a publisher never runs far ahead
LARGE = 1_000_000  # bytes, just under a message's limit


class Traffic:
    def __init__(self, seed):
        self.history = History()
        self.succeeded = set()
        self.progress = Counter()  # successes by queue
        self.accepted = Counter()
        self.waiting = defaultdict(set)  # by queue: accepted, and not known to have succeeded or been removed
        self.large = Counter()  # how many of each queue's next jobs are to be large
        self.refusing = set()  # the queues and keys whose jobs the receiver refuses for good
        self.refusals = Counter()  # the same for the next so many jobs of a queue
        self.refused = set()  # jobs that need a redrive
        self._sizes = {}
        self._held = {}
        self._port = free_port()
        self.url = f"http://127.0.0.1:{self._port}"
        self._random = random.Random(seed)
        self._numbers = itertools.count()

    @contextlib.asynccontextmanager
    async def receiving(self):
        app = web.Application(client_max_size=2 * LARGE)
        app.router.add_post("/", self._receive)
        runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.1)
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", self._port).start()
        try:
            yield
        finally:
            await runner.cleanup()

    @contextlib.contextmanager
    def holding(self, queue):
        """Leaves the queue's requests unanswered during the block, so that its jobs pile up."""
        self._held[queue] = asyncio.Event()
        try:
            yield
        finally:
            self._held.pop(queue).set()

    async def _receive(self, request):
        message = await request.json()
        job = job_in(message)
        visit = Visit(job, time.monotonic())
        self.history.visits.append(visit)
        try:
            await asyncio.sleep(0.3 if self._random.random() < 0.002 else self._random.uniform(0, 0.004))
            if released := self._held.get(job.queue):
                await released.wait()
        finally:
            visit.left = time.monotonic()
        if self._random.random() < 0.005 or message != self._message(job):  # A damaged job ends up as lost.
            return web.Response(status=503)
        if job not in self.succeeded and ((job.queue, job.key) in self.refusing or self.refusals[job.queue]):
            self.refusals -= Counter([job.queue])
            self.refused.add(job)
            visit.refused = True
            return web.Response(status=400)
        visit.succeeded = True
        self.progress[job.queue] += job not in self.succeeded
        self.succeeded.add(job)
        self.forget(job)
        return web.json_response({})

    def forget(self, job):
        self.waiting[job.queue].discard(job)
        self.refused.discard(job)

    async def offer(self, queue, count, send):
        """Sends some jobs. If `send` raises, the publisher was not told that they are stored."""
        jobs = [Sent(queue, self._random.choice(KEYS[queue]), next(self._numbers)) for _ in range(count)]
        if self.large[queue]:  # One at most, so that they all go in one request.
            self.large[queue] -= 1
            self._sizes[jobs[-1]] = LARGE
        elif self._random.random() < 0.02:
            self._sizes[jobs[-1]] = self._random.randrange(LARGE // 5)
        self.history.offered += jobs
        await send([self._message(job) for job in jobs])
        self.history.accepted.update(jobs)
        self.accepted[queue] += count
        self.waiting[queue].update(job for job in jobs if job not in self.succeeded)

    def _message(self, job):
        return job._asdict() | {"pad": f"{job.number:10}" * (self._sizes.get(job, 0) // 10)}

    async def publish(self, queue, client, stop):
        key = "{{message.key}}" if queue == "keyed" else None
        while not stop.is_set():
            if sum((queue, job.key) not in self.refusing for job in self.waiting[queue]) < BACKLOG:
                try:
                    await self.offer(
                        queue, 10, lambda messages: client.publish_many(queue, messages, key=key)
                    )
                except ApiError as error:
                    if error.status != NO_ROOM:
                        raise
            await asyncio.sleep(0.05)


def job_in(message):
    return Sent(*(message[name] for name in Sent._fields))
