"""One seeded simulation: real workers, dispatchers and controls, a made-up flow, and faults."""

import asyncio
import contextlib
import itertools
import json
import random

from headrace.broker.errors import BrokerError, NotFound, Unavailable
from headrace.broker.formats import FlowEntry, QueueEntry
from headrace.broker.layout import birth_in
from headrace.broker.queue.events import Fate, Unblocked, read_entry
from headrace.broker.queue.intake import NewJob
from headrace.broker.queue.journal import trim
from headrace.broker.queue.listing import list_jobs
from headrace.broker.store import Store
from headrace.broker.tasks import persistently
from headrace.dispatch.control import Control, tend
from headrace.engine import Result
from headrace.spec.runs import Failure, FailureKind, JobState
from headrace.worker.session import work
from headrace.worker.settings import Settings
from tests.simulation.checker import Checker, Job
from tests.simulation.loop import PROCESS, START, Process
from tests.simulation.network import Server

NAMESPACE, QUEUE = "simulated", "q"
CONSUMER, STARTED, STATEFUL = "consumer", "started", "stateful"
STEPS = {
    CONSUMER: [{"name": "work", "log": {"text": "x"}}],
    STARTED: [{"name": "work", "log": {"text": "x"}}],
    STATEFUL: [{"name": "work", "readFile": {"path": "/in/*.csv", "onlyNew": True}}],
}


class Pod(Process):
    stopping: asyncio.Event
    task: asyncio.Task
    client = None


class World:
    def __init__(self, seed):
        self.random = draw = random.Random(seed)
        self.loop = loop = asyncio.get_running_loop()
        self.server = Server(lambda: START + loop.time(), seed)
        self.server.replica_lag = draw.choice([0, 0, 0.01])
        self.server.slowest = draw.choice([0.002, 0.002, 0.05])
        self.server.on_append = self._note_fates
        workers = draw.choice([1, 1, 2, 4, 8])
        self.spec = {"workers": workers, "workersPerPod": draw.choice([1, 2, 8]), "journal": {"keep": "1s"}}
        self.checker = Checker(loop.time, serial=workers == 1, exclusive={STATEFUL})
        self.restart = {"attempts": 2, "interval": draw.choice(["10ms", "2s"])}
        self.restart["exhausted"] = draw.choice(["Block", "DeadLetter"])
        self.batch = draw.choice([None, None, {"size": 3, "wait": "300ms"}])
        self.immediate = draw.random() < 0.2
        self.keys = draw.choice([[None], ["a", "b"], [None, "a", "b", "c", "d"]])
        self.inactive = set()
        self.pods = []
        self.processes = []
        self._names = itertools.count()
        self._generations = itertools.count(1)

    async def open(self):
        """The operator is the simulation's own process, and meets no faults but those of NATS."""
        self.store = Store(await self.server.connect(), NAMESPACE)
        await self.store.prepare(1)
        await self.put_queue()
        await self.put_flows()
        await self.start_gateway()

    async def put_queue(self):
        entry = QueueEntry(QUEUE, next(self._generations), dict(self.spec))
        self.checker.cap = max(self.checker.cap, self.spec["workers"])
        await persistently(lambda: self.store.put_queue(entry, 1))
        return entry.generation

    async def put_flows(self):
        for name, steps in STEPS.items():
            consume = {"batch": self.batch} if self.batch else {}
            spec = {
                "queue": QUEUE,
                "steps": steps,
                "restart": self.restart,
                "active": name not in self.inactive,
            }
            entry = FlowEntry(
                name,
                next(self._generations),
                spec | ({"trigger": {"consume": consume}} if name == CONSUMER else {}),
            )
            await persistently(lambda entry=entry: self.store.put_flow(entry))

    async def start_gateway(self):
        self.gateway = gateway = self._process(Pod("gateway"))

        async def connect():
            store = Store(await self.server.connect(), NAMESPACE)
            gateway.client = store.storage.connection.nats
            await persistently(store.watch)
            return store

        self.gateway_store = await gateway.spawn(connect())

    def start_pod(self, name=None):
        pod = self._process(Pod(name or f"pod-{next(self._names)}"))
        pod.stopping = asyncio.Event()
        pod.task = pod.spawn(self._work(pod))
        self.pods.append(pod)

    def _process(self, process):
        process.skew = self.random.choice([0, 0, 0, 3600, -3600])
        self.processes.append(process)
        return process

    async def _work(self, pod):
        connection = await self.server.connect()
        pod.client, store = connection.nats, Store(connection, NAMESPACE)
        variables = {"NAMESPACE": NAMESPACE, "QUEUE": QUEUE, "POD": pod.name, "NATS_URL": ""}
        settings = Settings.model_validate({f"HEADRACE_{name}": value for name, value in variables.items()})
        try:
            await persistently(store.watch)
            await work(store, settings, pod.stopping)
        except Exception as error:
            self.loop.call_exception_handler({"message": "a worker failed", "exception": error})
        finally:
            await store.close()
            await connection.close()

    def kill(self, pod, restart):
        """With `restart` its container starts again; otherwise a new pod takes its place."""
        if pod.dead:
            return
        pod.dead = True
        self.checker.trouble(pod, 0)
        self.checker.excuse_runs(pod)
        if pod.client:
            pod.client.cut()
            pod.client.is_closed = True
        pod.thaw()
        pod.task.cancel()
        if pod in self.pods:
            self.pods.remove(pod)
            self.start_pod(pod.name if restart else None)

    def stop_pod(self, pod):
        self.pods.remove(pod)
        pod.stopping.set()

    async def upkeep(self):
        """As the operator does."""
        while True:
            await asyncio.sleep(2)
            with contextlib.suppress(BrokerError):
                stats, _ = await self.store.queue_stats(QUEUE)
                if stats.needs_dispatcher:
                    await tend(self.store, QUEUE)
                if not stats.pods:
                    await trim(self.store.queue(QUEUE), self.store.catalog, stats.checkpointed)

    async def send(self):
        draw, checker = self.random, self.checker
        flow, delay = draw.choice([CONSUMER, CONSUMER, STARTED, STATEFUL]), draw.choice([0] * 6 + [0.1, 5])
        jobs = [self._new_job(flow, delay) for _ in range(draw.choice([1, 1, 3, 10]))]
        messages = [json.dumps({"n": job.number, "pad": "x" * draw.choice([0, 0, 0, 900])}) for job in jobs]
        sent = [
            NewJob(message.encode(), job.key, delay=delay)
            for job, message in zip(jobs, messages, strict=True)
        ]

        def submit():
            return self.gateway_store.submit(
                QUEUE, sent, None if flow == CONSUMER else flow, str(jobs[0].number)
            )

        for _ in range(30):
            with contextlib.suppress(Unavailable, NotFound):
                for job, receipt in zip(jobs, await submit(), strict=True):
                    job.ref, job.birth = receipt.ref, birth_in(receipt.ref)
                    job.may_be_gone |= job.incarnation != checker.incarnation
                return
            await asyncio.sleep(0.5)

    def _new_job(self, flow, delay):
        draw, checker = self.random, self.checker
        job = Job(
            number=len(checker.jobs) + 1,
            flow=flow,
            key=draw.choice(self.keys),
            seconds=draw.choice([0, 0, 0.01, 0.01, 0.1, 0.4, 3]),
            outages=draw.choice([0] * 8 + [1, 2]),
            bad=draw.random() < 0.05,
            kills=draw.random() < 0.01,
            incarnation=checker.incarnation,
            due_at=self.loop.time() + delay if delay else 0,
            moved=bool(delay),
        )
        checker.jobs.append(job)
        return job

    def _note_fates(self, stream, body):
        if stream.startswith("journal_") and (b"Failed" in body or b"unblocked" in body):
            self._note_blocks(read_entry(body))
        if stream.startswith("journal_") and b"Failed" in body:
            births = {
                birth
                for each in read_entry(body).attempts()
                if each.fate in (Fate.DEAD, Fate.REQUEUE)
                for birth in each.births or each.seqs
            }
            for job in self.checker.jobs:
                job.moved |= job.birth in births or (not job.birth and bool(births))

    def _note_blocks(self, entry):
        blocked = {seq for each in entry.attempts() if each.fate is Fate.BLOCK for seq in each.seqs}
        redriven = any(isinstance(event, Unblocked) for event in entry.events)
        for job in self.checker.jobs:
            job.blocked = (job.blocked and not redriven) or (job.birth in blocked)

    async def listing(self, state=None, store=None):
        store = store or self.store
        return [job async for job in list_jobs(store.queue(QUEUE), store.catalog, state)]

    async def cancel(self):
        if unfinished := [job for job in self.checker.jobs if job.ref and not job.completions]:
            job = self.random.choice(unfinished)
            job.may_be_gone = True
            async with Control(self.gateway_store, QUEUE) as control:
                # A run may still be on its way to a pod that does not answer.
                if await control.cancel(job.ref) is not JobState.RUNNING:
                    job.cancelled_at = self.loop.time()

    async def purge(self):
        states = self.random.sample([JobState.WAITING, JobState.DELAYED, JobState.BLOCKED, JobState.DEAD], 2)
        self._excuse_losses(spare_blocked := JobState.BLOCKED not in states)
        async with Control(self.gateway_store, QUEUE) as control:
            try:
                await control.purge(states)
            finally:
                self._excuse_losses(spare_blocked)

    def _excuse_losses(self, spare_blocked=False):
        for job in self.checker.jobs:
            job.may_be_gone |= not (spare_blocked and job.blocked)

    async def redrive(self, store=None):
        for job in self.checker.jobs:
            job.bad = False
        async with Control(store or self.gateway_store, QUEUE) as control:
            _, cursor = await control.redrive(lambda job: not self.job_of(job).kills)
            while cursor:
                _, cursor = await control.redrive(lambda job: not self.job_of(job).kills, None, cursor)

    def job_of(self, listed):
        return self.checker.jobs[json.loads(bytes(listed.message))["n"] - 1]

    async def recreate_queue(self):
        self._excuse_losses()
        await persistently(lambda: self.store.remove_queue(QUEUE, delete_data=True))
        self._excuse_losses()
        self.checker.incarnation += 1
        await self.put_queue()


class Plan:
    """Stands in for the engine: each job does what was drawn for it."""

    def __init__(self, world, name, spec):
        self.immediate = world.immediate and name != STATEFUL
        self._world = world

    def new_counts(self):
        return []

    def run_now(self, job, host):
        return self._end(self._begin(job), job)

    async def run(self, job, host, counts):
        run = self._begin(job)
        try:
            await asyncio.sleep(max(each.seconds for each in run.jobs) if run else 0)
        except asyncio.CancelledError:
            if run:
                self._world.checker.ended(run, completed=False)
            raise
        return self._end(run, job)

    def _begin(self, job):
        checker, process = self._world.checker, PROCESS.get()
        messages = job.input if isinstance(job.input, list) else [job.input]
        return (
            None
            if process.dead
            else checker.started([checker.jobs[each["n"] - 1] for each in messages], process)
        )

    def _end(self, run, job):
        if not run:
            return Result(None, [])
        if any(each.kills for each in run.jobs):
            self._world.kill(run.process, restart=True)
        failed = any(each.bad or job.attempt <= each.outages for each in run.jobs)
        self._world.checker.ended(run, completed=not failed and not run.process.dead)
        return Result(Failure(FailureKind.TRANSIENT, "it failed", "it failed") if failed else None, [])

    async def close(self):
        pass
