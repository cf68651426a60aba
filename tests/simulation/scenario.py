"""What happens in a simulation: traffic and faults in a seeded order, then calm until all work ends."""

import asyncio
import contextlib
import gc
import random
import secrets
import time
import traceback
from functools import partial
from unittest.mock import patch

from headrace.broker.cluster.lease import reports_in
from headrace.broker.errors import BrokerError
from headrace.broker.queue import held
from headrace.broker.queue.state import QueueState
from headrace.broker.tasks import persistently, within
from headrace.dispatch import job_cache, packing, prefetch, timers
from headrace.spec.runs import JobState
from headrace.worker import flows
from tests.simulation.checker import Broken
from tests.simulation.loop import VirtualLoop
from tests.simulation.world import QUEUE, STARTED, Plan, World

STEPS = 40
CALM = 400  # seconds in which all work must end


class Scenario:
    def __init__(self, world):
        self.world = world
        self.random = world.random
        self.checker = world.checker
        self.under_way = []
        self.editing = asyncio.Lock()

    async def run(self):
        world, draw = self.world, self.random
        await asyncio.wait_for(world.open(), CALM)
        for _ in range(draw.choice([0, 1, 1, 2, 3])):
            world.start_pod()
        upkeep = asyncio.create_task(world.upkeep())
        faults = [self.kill, self.freeze, self.cut, self.hold, self.roll, self.scale, self.restart_nats]
        faults += [self.crash_after_a_write] * 3
        faults += [self.fill_disk, self.jump_clock, self.edit, self.pause, self.lose_gateway]
        controls = [world.cancel, world.cancel, world.redrive, world.listing] + [world.purge] * (
            draw.random() < 0.3
        )
        faults = draw.sample(faults, draw.randint(1, 6)) + [self.recreate] * (draw.random() < 0.1)
        for _ in range(STEPS):
            if (kind := draw.random()) < 0.3:
                self.under_way.append(asyncio.create_task(draw.choice(faults)()))
            else:
                self.under_way.append(
                    world.gateway.spawn(self.request(draw.choice(controls) if kind < 0.45 else world.send))
                )
            await asyncio.sleep(draw.choice([0, 0.002, 0.02, 0.3, 1, 4]))
        async with asyncio.timeout(CALM):
            await asyncio.gather(*self.under_way)
            await self.calm()
        upkeep.cancel()

    async def request(self, call):
        with contextlib.suppress(BrokerError):
            await call()

    def victim(self):
        return self.random.choice([pod for pod in self.world.pods if pod.client] or [self.world.gateway])

    def duration(self, process):
        seconds = self.random.choice([0.05, 1, 5, 25])
        self.checker.trouble(process, seconds + 1)
        return seconds

    async def kill(self):
        if self.world.pods:
            self.world.kill(self.random.choice(self.world.pods), restart=self.random.random() < 0.6)

    async def crash_after_a_write(self):
        """Or, as the gateway has no restart here, is cut off from that write on."""
        victim, writes, reached = self.victim(), self.random.randint(1, 12), asyncio.Event()

        def count():
            nonlocal writes
            if not (writes := writes - 1):
                victim.client.cut() if victim is self.world.gateway else self.world.kill(victim, restart=True)
                reached.set()

        victim.client.after_write = count
        await within(10, reached)
        victim.client.after_write = lambda: None
        await asyncio.sleep(5)
        victim.client.mend()

    async def freeze(self):
        if not (pod := self.victim()).frozen:
            pod.frozen, seconds = True, self.duration(pod)
            if seconds > 1:  # With another fault, that may pass its lease. It then ends its runs as it wakes.
                self.checker.excuse_runs(pod)
            await asyncio.sleep(seconds)
            pod.waking = seconds > 1
            pod.thaw()
            await asyncio.sleep(0.001)
            pod.waking = False

    async def cut(self):
        pod = self.victim()
        pod.client.cut()
        await asyncio.sleep(self.duration(pod))
        pod.client.mend()

    async def hold(self):
        pod = self.victim()
        pod.client.hold(seconds := self.duration(pod))
        await asyncio.sleep(seconds)

    async def lose_gateway(self):
        client = self.world.gateway.client
        client.cut()
        await asyncio.sleep(self.random.choice([0.01, 20]))
        client.mend()

    async def restart_nats(self):
        clients = list(self.world.server.clients)
        for client in clients:
            client.cut()
        self.world.server.forget_consumers()
        await asyncio.sleep(self.duration(None))
        for client in clients:
            client.mend()

    async def fill_disk(self):
        self.world.server.full = True
        await asyncio.sleep(self.duration(None))
        self.world.server.full = False

    async def jump_clock(self):
        self.victim().skew = self.random.choice([0, 30, 3600, -3600])

    async def roll(self):
        old = self.world.pods[:1]
        self.world.start_pod()
        await asyncio.sleep(self.random.choice([0, 1]))
        for pod in old:
            if pod in self.world.pods:
                self.world.stop_pod(pod)

    async def scale(self):
        world, wanted = self.world, self.random.randint(0, 3)
        for pod in world.pods[wanted:]:
            world.stop_pod(pod)
        while len(world.pods) < wanted:
            world.start_pod()

    async def edit(self):
        async with self.editing:
            self.world.inactive ^= {STARTED}
            await self.world.put_flows()

    async def pause(self):
        world = self.world
        async with self.editing:
            world.spec["paused"] = True
            generation = await world.put_queue()
            await asyncio.sleep(0.5)
            calm = not self.checker.troubled_lately()
            self.checker.paused = calm and await persistently(lambda: world.store.in_force(QUEUE, generation))
            await asyncio.sleep(2)
            self.checker.paused = world.spec["paused"] = False
            await world.put_queue()

    async def recreate(self):
        async with self.editing:
            await self.world.recreate_queue()

    async def calm(self):
        world = self.world
        world.inactive = set()
        await world.put_flows()
        if not world.pods:
            await self.until_tended()
            world.start_pod()
        await self.until_quiet()
        await self.check_storage()
        while any(
            job.state is not JobState.DEAD or not world.job_of(job).kills for job in await world.listing()
        ):
            with contextlib.suppress(BrokerError):
                await world.redrive(world.store)
            await self.until_quiet()
        await self.check_storage()
        self.checker.check_end(await world.listing())

    async def leases(self):
        storage = self.world.store.queue(QUEUE)
        return reports_in(storage, await storage.kv.read_stale("live.*.lease.*"))

    async def until_tended(self):
        """With no pod, lost pods are evicted and due jobs are released, and then nobody leads."""
        while True:
            await asyncio.sleep(4)
            stats, _ = await self.world.store.queue_stats(QUEUE)
            leases = await self.leases()
            if not (stats.delayed or stats.running or stats.needs_dispatcher or leases):
                return

    async def until_quiet(self):
        """Until nothing is left but jobs that are dead or blocked, or that wait behind blocked ones."""
        before = None
        while not self.checker.problems:
            await asyncio.sleep(4)
            stats, _ = await self.world.store.queue_stats(QUEUE)
            still = not (stats.running or stats.delayed) and (stats.blocked or not stats.waiting)
            leases = await self.leases()
            evicted = len(leases) == len(self.world.pods)
            if still and stats == before and evicted and not self.checker.troubled_lately():
                return
            before = stats
        raise Broken

    async def check_storage(self):
        """The counts are those of a listing, and no finished job is left on disk."""
        world, storage = self.world, self.world.store.queue(QUEUE)
        jobs, (stats, _) = await world.listing(), await world.store.queue_stats(QUEUE)
        listed = {state: sum(job.state is state for job in jobs) for state in JobState}
        counted = {state: getattr(stats, state) for state in JobState}
        self.checker.require(listed == counted, f"the counts are {counted}, and the listing has {listed}")
        stored = sum([(await stream.extent()).messages for stream in storage.log_streams.values()])
        for message in world.server.streams[storage.held.name].messages:
            stored += len(held._read_jobs(message.body)) if ".segment." in message.subject else 0
        removed_unread = len((await held.load_checkpoint(storage)).state.backlog.removed_ahead)
        self.checker.require(
            stored - removed_unread <= len(jobs), f"{stored} jobs are stored, and {len(jobs)} are unfinished"
        )


def simulate(seed):
    """Raises Broken, with all that went wrong."""
    loop, problems = VirtualLoop(), []
    loop.set_exception_handler(lambda _, context: problems.append(_describe(context)))
    with contextlib.ExitStack() as patches:
        _make_repeatable(patches, loop, seed)
        try:
            loop.run_until_complete(_run(seed, patches, problems))
        finally:
            loop.close()
    if problems:
        raise Broken(f"seed {seed}: " + "\n".join(problems[:5]))


async def _run(seed, patches, problems):
    world, apply = World(seed), QueueState.apply
    world.checker.problems = problems

    def apply_and_compare(state, seq, entry):
        effects = apply(state, seq, entry)
        world.checker.applied(state)
        return effects

    patches.enter_context(patch.object(flows, "Plan", partial(Plan, world)))
    patches.enter_context(patch.object(QueueState, "apply", apply_and_compare))
    _shrink_limits(patches, world.random)
    try:
        await Scenario(world).run()
    except TimeoutError:
        problems.append(f"work does not end: {(await world.store.queue_stats(QUEUE))[0]}")
    except Broken:
        pass
    finally:
        asyncio.get_running_loop().set_exception_handler(lambda *_: None)
        world.checker.problems = []
        await _end_all_tasks(world)


async def _end_all_tasks(world):
    for process in world.processes:
        process.dead = True
        process.thaw()
    while tasks := asyncio.all_tasks() - {asyncio.current_task()}:
        for task in tasks:
            task.cancel()
        await asyncio.sleep(1)
    gc.collect(1)


def _make_repeatable(patches, loop, seed):
    draw = random.Random(seed)
    for target, name, value in (
        (time, "time", loop.wall_time),
        (time, "monotonic", loop.time),
        (time, "thread_time", lambda: 0.0),
        (secrets, "token_hex", lambda size: draw.randbytes(size).hex()),
        (secrets, "randbelow", draw.randrange),
    ):
        patches.enter_context(patch.object(target, name, value))


def _shrink_limits(patches, draw):
    """So that a hundred small jobs reach what takes a million large ones."""
    for modules, name, values in (
        ([held, packing], "SEGMENT_BYTES", [200, 2000, 100_000]),
        ([packing, prefetch, timers], "CROWDED", [6, 12_000]),
        ([packing], "SPARED", [2]),
        ([packing, timers], "BATCH_BYTES", [1000, 1 << 22]),
        ([prefetch], "WINDOW", [2, 1000]),
        ([prefetch], "WINDOW_BYTES", [1000, 1 << 23]),
        ([job_cache], "MOST_BYTES", [1500, 1 << 24]),
    ):
        value = draw.choice(values)
        for module in modules:
            patches.enter_context(patch.object(module, name, value))


def _describe(context):
    error = context.get("exception")
    return context["message"] + ("\n" + "".join(traceback.format_exception(error)) if error else "")
