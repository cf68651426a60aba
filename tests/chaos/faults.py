"""What the fault test does to a running sandbox."""

import asyncio
import contextlib
import json
import os
import signal
import subprocess
import time

from headrace.broker.cluster.lease import LEASE_SECONDS
from headrace.client.errors import ApiError
from tests.chaos.checker import SLACK, Backup, Purge
from tests.chaos.traffic import KEYS, job_in
from tests.support.namespace import is_ready
from tests.support.waiting import eventually

QUEUES = {
    "serial": {"workers": 1},
    "parallel": {"workers": 8, "workersPerPod": 4},
    "keyed": {"workers": 6, "workersPerPod": 3},
}


class Faults:
    """Each public method is one kind of fault. It is given the record to fill in."""

    def __init__(self, sandbox, namespace, client, relays, traffic, clocks, neighbour, folder, random):
        self._sandbox = sandbox
        self._namespace = namespace
        self._client = client
        self._relays = relays
        self._traffic = traffic
        self._history = traffic.history
        self._clocks = clocks
        self._neighbour = neighbour
        self._folder = folder
        self._random = random

    async def kill_worker(self, fault):
        """Its container is restarted."""
        fault.costs_a_lease = True
        _, process = await self._some_worker()
        await asyncio.to_thread(process.kill)

    async def lose_pod(self, fault):
        """As when a node dies: it never comes back, and its lease has to run out."""
        fault.costs_a_lease = True
        pod, process = await self._some_worker()
        os.kill(process.pid, signal.SIGSTOP)
        await self._kubectl("delete", "pod", pod, "--force", "--grace-period=0")
        await asyncio.to_thread(process.kill)

    async def freeze_worker(self, fault):
        fault.costs_a_lease = True
        await self._freeze(LEASE_SECONDS + 5)
        fault.thawed = time.monotonic()

    async def stall_worker(self, fault):
        await self._freeze(self._random.uniform(0.5, 3))

    async def roll_pod(self, fault):
        pod, _ = await self._some_worker()
        await self._kubectl("delete", "pod", pod, "--wait=false")

    async def kill_operator(self, fault):
        await self._bounce(self._sandbox.operator)

    async def kill_gateway(self, fault):
        await self._bounce(self._sandbox.gateway)

    async def kill_nats(self, fault):
        """The only server, or the one that leads a queue's backlog."""
        nats = self._sandbox.nats
        stream = self._random.choice(
            ["state_", *(f"backlog_{self._namespace.name}_{queue}" for queue in QUEUES)]
        )
        await self._bounce(await asyncio.to_thread(nats.leader_of, stream))
        await eventually(lambda: asyncio.to_thread(nats.healthy), "NATS to recover")

    async def cut_connections(self, fault):
        for relay in self._relays:
            relay.cut()

    async def partition(self, fault):
        with contextlib.ExitStack() as stack:
            for relay in self._relays:
                stack.enter_context(relay.silent())
            await asyncio.sleep(self._random.uniform(0.5, 4))

    async def scale(self, fault):
        queue, workers = self._random.choice(["parallel", "keyed"]), self._random.randint(2, 9)
        caps = self._history.caps[queue]
        caps.append((time.monotonic(), max(workers, caps[-1][1])))
        await self._change(queue, workers=workers)
        await asyncio.sleep(SLACK)  # Jobs that had started before may still be on their way.
        caps.append((time.monotonic(), workers))

    async def pause(self, fault):
        queue = self._random.choice(list(QUEUES))
        caps = self._history.caps[queue]
        await self._change(queue, paused=True)
        await asyncio.sleep(SLACK)
        caps.append((time.monotonic(), 0))
        await asyncio.sleep(0.5)
        caps.append((time.monotonic(), caps[-2][1]))
        await self._change(queue, paused=False)

    async def edit_flow(self, fault):
        patch = {"spec": {"parameters": {"edit": self._random.randrange(10**6)}}}
        await self._kubectl(
            "patch", "flow", self._random.choice(list(QUEUES)), "--type=merge", "-p", json.dumps(patch)
        )

    async def edit_pod(self, fault):
        pod = pod_with(self._clocks.env | {"EDIT": str(self._random.randrange(10**6))})
        await self._change(self._random.choice(list(QUEUES)), pod=pod)

    async def jump_clocks(self, fault):
        _, worker = await self._some_worker()
        await self._clocks.jump(worker, self._sandbox.gateway, self._sandbox.operator)

    async def large_messages(self, fault):
        self._traffic.large.update(dict.fromkeys(QUEUES, 2))
        await eventually(lambda: not self._traffic.large.total(), "the large messages to be sent")

    async def refuse_jobs(self, fault):
        """Until the next redrive three keys are blocked, and some jobs of the parallel queue are dead."""
        traffic = self._traffic
        traffic.refusing = {("keyed", key) for key in KEYS["keyed"][:3]}
        traffic.refusals["parallel"] = 10

        async def have_failed():
            keyed, parallel = [(await self._client.queue(queue))["jobs"] for queue in ("keyed", "parallel")]
            return keyed["blocked"] == 3 and parallel["dead"] and not traffic.refusals.total()

        await eventually(have_failed, "blocked and dead jobs")

    async def redrive(self, fault):
        traffic, began = self._traffic, time.monotonic()
        traffic.refusing = set()

        async def all_ran():  # A job that was refused just now may not be blocked yet.
            for queue in {job.queue for job in traffic.refused}:
                await self._client.redrive(queue, all=True)
            return not traffic.refused

        await eventually(all_ran, "the redriven jobs")
        self._history.redrives.append((began, time.monotonic()))

    async def cancel(self, fault):
        """In each queue: the first job, which is running or blocked, and some that wait."""

        async def cancel_in(queue):
            async with self._piled_up(queue):
                jobs, page = [], {"next": None}
                while len(jobs) < 20:  # A page ends early on a slow machine.
                    page = await self._client.jobs(queue, limit=20, cursor=page["next"])
                    jobs += page["jobs"]
                    assert page["next"] or len(jobs) >= 20, jobs
                for listed in (jobs[0], *self._random.sample(jobs[1:], 3)):
                    try:
                        await self._client.cancel(queue, listed[self._random.choice(["ref", "id"])])
                    except ApiError as error:
                        if error.status != 404 or job_in(listed["message"]) not in self._traffic.succeeded:
                            raise
                    else:
                        self._history.cancels[job := job_in(listed["message"])] = time.monotonic()
                        self._traffic.forget(job)

        await asyncio.gather(*map(cancel_in, QUEUES))

    async def purge(self, fault):
        history = self._history

        async def purge(queue):
            async with self._piled_up(queue):
                began, accepted = time.monotonic(), set(self._traffic.waiting[queue])
                count = await self._client.purge(queue)
                history.purges.append(
                    Purge(queue, began, time.monotonic(), accepted, len(history.offered), count)
                )
                self._traffic.waiting[queue].clear()

        await asyncio.gather(*map(purge, QUEUES))

    async def flood(self, fault):
        """Another namespace fills its share of the disk. Ours must still take jobs, and run them."""
        traffic = self._traffic
        async with self._neighbour.flooding():
            for counts in (traffic.accepted, traffic.progress):
                await grown(counts, "every queue to move beside a flood")

    async def fill_disk(self, fault):
        await self._neighbour.fill_to_the_limit(seconds=1)

    async def back_up(self, fault):
        """One queue has a backlog meanwhile, and the others run at full speed."""
        operator, backups = self._sandbox.operator, self._history.backups
        file = self._folder / f"backup-{len(backups)}.tar"
        async with self._piled_up(self._random.choice(list(QUEUES))):
            began, accepted = time.monotonic(), set(self._history.accepted)
            with file.open("wb") as out:
                command, env = [*operator.command, "backup"], os.environ | operator.env
                await asyncio.to_thread(subprocess.run, command, env=env, stdout=out, check=True, timeout=120)
            backups.append(Backup(began, time.monotonic(), accepted, file))

    @contextlib.asynccontextmanager
    async def _piled_up(self, queue):
        with self._traffic.holding(queue):
            await eventually(lambda: len(self._traffic.waiting[queue]) >= 50, f"a backlog in {queue}")
            yield

    async def _some_worker(self):
        queue = self._random.choice(list(QUEUES))

        async def running():
            pods = await asyncio.to_thread(self._namespace.pods, queue)
            return sorted(pod["metadata"]["name"] for pod in pods if "status" in pod and is_ready(pod))

        pod = self._random.choice(await eventually(running, f"a pod of {queue}"))
        return pod, self._sandbox.node.process(self._namespace.name, pod)

    async def _freeze(self, seconds):
        _, process = await self._some_worker()
        os.kill(pid := process.pid, signal.SIGSTOP)
        await asyncio.sleep(seconds)
        with contextlib.suppress(ProcessLookupError):  # A rollout may have ended it meanwhile.
            os.kill(pid, signal.SIGCONT)

    async def _bounce(self, process):
        await asyncio.to_thread(process.kill)
        await asyncio.sleep(self._random.uniform(0, 2))
        await asyncio.to_thread(process.start)

    async def _change(self, queue, **spec):
        patch = "--type=merge", "-p", json.dumps({"spec": spec}), "-o=jsonpath={.metadata.generation}"
        generation = int((await self._kubectl("patch", "queue", queue, *patch)).stdout)
        await eventually(lambda: self._client.in_force(queue, generation), f"{spec} on {queue}", timeout=120)

    async def _kubectl(self, *arguments):
        return await asyncio.to_thread(self._namespace.kubectl, *arguments)


def pod_with(env):
    return {"env": [{"name": name, "value": value} for name, value in env.items()]}


async def grown(counts, what):
    """Waits until each queue's count has grown."""
    before = counts.copy()
    await eventually(lambda: all(counts[queue] >= before[queue] + 30 for queue in QUEUES), what, 120)


KINDS = [name for name in vars(Faults) if not name.startswith("_")]
