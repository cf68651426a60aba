"""A namespace on bare NATS with real worker processes, for tests that need no Kubernetes."""

import asyncio
import itertools
import json
import secrets
import sys
from pathlib import Path

import msgspec

from hack.process import Process
from headrace.broker.formats import FlowEntry, QueueEntry
from headrace.broker.nats.connection import Login, connect
from headrace.broker.queue.intake import NewJob
from headrace.broker.queue.journal_search import Query
from headrace.broker.queue.listing import list_jobs
from headrace.broker.store import Store
from headrace.dispatch.control import Control
from headrace.spec.runs import JobState
from tests.support.waiting import eventually


class Rig:
    """Stands in for the operator and the gateway. Methods act on the queue `q` unless told otherwise."""

    def __init__(self, nats, folder, namespace=None):
        self.nats = nats
        self.folder = folder
        self.namespace = namespace or f"test-{secrets.token_hex(4)}"
        self.workers = []
        self._generations = itertools.count(1)

    async def __aenter__(self):
        self.connection = await connect(Login(self.nats.url), "test")
        self.store = Store(self.connection, self.namespace)
        await self.store.prepare(len(self.nats.servers))
        return self

    async def __aexit__(self, *_):
        for worker in self.workers:
            worker.kill()
        await self.store.close()
        await self.connection.close()

    async def queue(self, name="q", **spec):
        generation = next(self._generations)
        await self.store.put_queue(QueueEntry(name, generation, spec), len(self.nats.servers))
        await eventually(lambda: self.store.in_force(name, generation), "the queue's settings")

    async def flow(self, *steps, name="f", queue="q", trigger=None, **spec):
        """Steps are named `s0`, `s1` and so on. The flow consumes, unless it has a trigger."""
        steps = [{"name": f"s{number}"} | step for number, step in enumerate(steps)]
        spec |= {"queue": queue, "steps": steps, "trigger": trigger or {"consume": {}}}
        await self.store.put_flow(FlowEntry(name, generation := next(self._generations), spec))
        return generation

    def worker(self, queue="q", pod=None, nats_url=None):
        pod = pod or f"pod-{len(self.workers)}"
        settings = {
            "HEADRACE_NAMESPACE": self.namespace,
            "HEADRACE_QUEUE": queue,
            "HEADRACE_POD": pod,
            "HEADRACE_NATS_URL": nats_url or self.nats.url,
            "HEADRACE_SECRETS_DIR": str(self.folder / "secrets"),
            "HEADRACE_READY_FILE": str(self.folder / f"{pod}.ready"),
            "HEADRACE_ROOTS": json.dumps([str(self.folder)]),
        }
        worker = Process([sys.executable, "-m", "headrace.worker"], self.folder / f"{pod}.log", settings)
        worker.start()
        self.workers.append(worker)
        return worker

    def ready_file(self, worker):
        return Path(worker.env["HEADRACE_READY_FILE"])

    async def pods(self, count, queue="q"):
        """Starts workers, and waits until they have leases."""
        started = [self.worker(queue) for _ in range(count)]
        pods = {worker.env["HEADRACE_POD"] for worker in started}
        await self.until(lambda facts: pods <= facts.pods.keys(), queue)
        return started

    async def publish(self, *messages, queue="q", flow=None, **options):
        jobs = [NewJob(json.dumps(message).encode(), **options) for message in messages]
        return await self.store.submit(queue, jobs, flow)

    async def facts(self, queue="q"):
        return (await self.store.stats()).queues[queue]

    async def until(self, condition, queue="q"):
        async def check():
            return condition(facts := await self.facts(queue)) and facts

        try:
            return await eventually(check)
        except TimeoutError:
            raise TimeoutError(await self.facts(queue)) from None

    async def counts(self, queue="q", **expected):
        """Waits until the queue has these counts, and none in any other state."""
        expected = dict.fromkeys(("waiting", "running", "delayed", "blocked", "dead"), 0) | expected

        def reached(facts):
            return all(getattr(facts, state) == count for state, count in expected.items())

        while True:  # A job on its way between two streams is in no count for a moment, so look twice.
            await self.until(reached, queue)
            await asyncio.sleep(0.1)
            if reached(facts := await self.facts(queue)):
                return facts

    async def jobs(self, state=None, queue="q"):
        return [
            job
            async for job in list_jobs(self.store.queue(queue), self.store.catalog, state and JobState(state))
        ]

    async def stored_jobs(self, queue="q"):
        """How many jobs are on disk, finished or not."""
        storage = self.store.queue(queue)
        count = sum([(await stream.extent()).messages for stream in storage.log_streams.values()])
        async for page in storage.held.scan("index.*"):
            count += sum(len(msgspec.msgpack.decode(index.body)) for index in page)
        return count

    async def purge(self, *states, queue="q"):
        async with Control(self.store, queue) as control:
            return await control.purge([JobState(state) for state in states or ("waiting", "delayed")])

    async def cancel(self, name, queue="q"):
        async with Control(self.store, queue) as control:
            return await control.cancel(name)

    async def redrive(self, chosen=lambda job: True, to=None, queue="q"):
        async with Control(self.store, queue) as control:
            total, cursor = await control.redrive(chosen, to)
            while cursor:
                count, cursor = await control.redrive(chosen, to, cursor)
                total += count
            return total

    async def journal(self, **query):
        """Oldest first."""
        page = await self.store.journal.search(Query(**query), limit=100_000, seconds=60)
        return [found.record for found in reversed(page.found)]


def post(receiver):
    """A step that sends the message to the receiver, and leaves all retrying to the queue."""
    return {"http": {"url": receiver.url, "retry": {"attempts": 0}}}
