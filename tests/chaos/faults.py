"""What the fault test does to a running sandbox."""

import asyncio
import contextlib
import json
import os
import signal
import time

from headrace.broker.cluster.lease import LEASE_SECONDS
from tests.chaos.checker import SLACK
from tests.support.namespace import is_ready
from tests.support.waiting import eventually

QUEUES = {
    "serial": {"workers": 1},
    "parallel": {"workers": 8, "workersPerPod": 4},
    "keyed": {"workers": 6, "workersPerPod": 3},
}


class Faults:
    """Each public method is one kind of fault. It is given the record to fill in."""

    def __init__(self, sandbox, namespace, client, relays, history, random):
        self._sandbox = sandbox
        self._namespace = namespace
        self._client = client
        self._relays = relays
        self._history = history
        self._random = random

    async def kill_worker(self, fault):
        """Its container is restarted."""
        fault.costs_a_seat = True
        _, process = await self._some_worker()
        await asyncio.to_thread(process.kill)

    async def lose_pod(self, fault):
        """As when a node dies: it never comes back, and its seat has to run out."""
        fault.costs_a_seat = True
        pod, process = await self._some_worker()
        os.kill(process.pid, signal.SIGSTOP)
        await self._kubectl("delete", "pod", pod, "--force", "--grace-period=0")
        await asyncio.to_thread(process.kill)

    async def freeze_worker(self, fault):
        fault.costs_a_seat = True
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
        """The only server, or the one that leads a queue's line."""
        nats = self._sandbox.nats
        stream = self._random.choice(
            ["state_", *(f"line_{self._namespace.name}_{queue}" for queue in QUEUES)]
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
        env = [{"name": "EDIT", "value": str(self._random.randrange(10**6))}]
        await self._change(self._random.choice(list(QUEUES)), pod={"env": env})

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


KINDS = [name for name in vars(Faults) if not name.startswith("_")]
