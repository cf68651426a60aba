"""Jobs flow through a serial, a parallel and a keyed queue of a sandbox, while faults strike in turn."""

import asyncio
import contextlib
import random
import tempfile
import time
from pathlib import Path

from hack.sandbox.sandbox import Sandbox
from headrace import Client
from headrace.broker.cluster.lease import LEASE_SECONDS, MARGIN, RENEWAL
from tests.chaos.checker import Fault
from tests.chaos.clocks import Clocks
from tests.chaos.disk import Neighbour
from tests.chaos.faults import QUEUES, Faults, grown, pod_with
from tests.chaos.restore import run_restored
from tests.chaos.traffic import Traffic
from tests.support.namespace import Namespace
from tests.support.relay import Relay
from tests.support.waiting import eventually

OUTAGES = ("kill_nats", "partition", "fill_disk")


async def endure(kinds, servers, seed, jobs=0, report=print, disk="80MB"):
    """Returns the history. Goes on after the last fault until `jobs` have been accepted."""
    traffic = Traffic(seed)
    history = traffic.history
    with tempfile.TemporaryDirectory() as folder:
        async with traffic.receiving():
            namespace = await run_faults(kinds, servers, seed, jobs, report, disk, traffic, Path(folder))
            for backup in history.backups:
                backup.visits = await run_restored(backup, namespace, servers, traffic)
    return history


async def run_faults(kinds, servers, seed, jobs, report, disk, traffic, folder):
    """Returns the namespace's name."""
    clocks, relays = Clocks(folder), []

    def through_relays(nats):
        relays.extend(map(Relay, nats.ports))
        return ",".join(f"nats://127.0.0.1:{relay.port}" for relay in relays)

    sandbox = Sandbox(clocks.env, nats_servers=servers, sync="always", disk=disk, reach_nats=through_relays)
    sandbox.gateway.env |= clocks.env
    async with contextlib.AsyncExitStack() as stack:
        for relay in relays:
            await stack.enter_async_context(relay)
        await asyncio.to_thread(stack.enter_context, sandbox)
        neighbour = await asyncio.to_thread(Neighbour, sandbox)
        namespace = await asyncio.to_thread(deploy, sandbox, traffic, clocks)
        token = namespace.secret("headrace-access")["manage"]
        client = Client(sandbox.gateway_url, namespace=namespace.name, token=token, patience=120)
        await stack.enter_async_context(client)
        faults = Faults(
            sandbox, namespace, client, relays, traffic, clocks, neighbour, folder, random.Random(seed)
        )
        stop = asyncio.Event()
        try:
            async with asyncio.TaskGroup() as publishers:
                for queue in QUEUES:
                    publishers.create_task(traffic.publish(queue, client, stop))
                await moving(traffic)
                for kind in kinds:
                    fault = await strike(faults, kind, traffic)
                    report(f"{kind}: all queues moving after {fault.ended - fault.began:.1f} s")
                await eventually(lambda: len(traffic.history.accepted) >= jobs, timeout=1800)
                stop.set()
            await faults.redrive(None)
            with contextlib.suppress(TimeoutError):  # The checker then names what is missing.
                await eventually(lambda: is_drained(client), timeout=120)
        except BaseException:
            for log in sorted(sandbox.folder.glob("**/*.log")):
                report(f"--- {log.name}\n{log.read_text(errors='replace')[-1500:]}")
            raise
    return namespace.name


def deploy(sandbox, traffic, clocks):
    namespace = Namespace.create(sandbox)
    for name, spec in QUEUES.items():
        flow = {
            "queue": name,
            "trigger": {"consume": {}},
            "steps": [{"name": "send", "http": {"url": traffic.url, "retry": {"attempts": 0}}}],
            "restart": {
                "attempts": 1000,
                "interval": "50ms",
                "transientOnly": True,
                "exhausted": "Block" if name == "keyed" else "DeadLetter",
            },
        }
        for kind, settings in ("Queue", spec | {"pod": pod_with(clocks.env)}), ("Flow", flow):
            resource = {"apiVersion": "headrace.dev/v1alpha1", "kind": kind, "metadata": {"name": name}}
            namespace.apply(resource | {"spec": settings})
        traffic.history.caps[name] = [(0, spec["workers"])]
    for name in QUEUES:
        namespace.wait_ready("flow", name)
    return namespace


async def strike(faults, kind, traffic):
    fault = Fault(kind, time.monotonic())
    traffic.history.faults.append(fault)
    await getattr(faults, kind)(fault)
    await moving(traffic)
    fault.ended = time.monotonic()
    if kind in OUTAGES and fault.ended - fault.began > LEASE_SECONDS - MARGIN - RENEWAL:
        fault.costs_a_lease = True  # The outage was long enough for leases to lapse.
    return fault


async def is_drained(client):
    counts = [queue["jobs"] for queue in await client.queues()]
    return not any(count for each in counts for count in each.values())


async def moving(traffic):
    await grown(traffic.progress, "every queue to move")
