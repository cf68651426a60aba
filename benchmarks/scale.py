"""Measures one operator with many resources, in the sandbox: `python -m benchmarks.scale`."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable, Iterator
from functools import partial

import click
import psutil
from prometheus_client.parser import text_string_to_metric_families

from hack.sandbox.sandbox import Sandbox
from headrace.broker.access.auth import Access, AccessSettings
from headrace.broker.queue.intake import NewJob
from headrace.broker.store import Store
from headrace_operator.context import for_each
from headrace_operator.kube.client import FLOW, QUEUE, Body, Kind, Kube
from headrace_operator.kube.kstatus import condition_in

IDLE_SECONDS = 20
EDITS = 10
PATIENCE = 900
TRIGGERS: list[Body] = [{"consume": {}}, {"cron": {"schedule": "0 2 29 2 *"}}, {"webhook": {}}]
WRITTEN_BY_US = {"queues", "flows", "deployments", "secrets", "events", "pods"}
WRITES = {"POST", "PUT", "PATCH", "APPLY", "DELETE"}


def manifests(namespace: str, queues: int) -> Iterator[tuple[Kind, Body]]:
    """Each queue has three flows. No two flows are alike, so that no cache flatters the result."""
    for queue in (f"queue-{number}" for number in range(queues)):
        yield QUEUE, QUEUE.body(namespace, queue, spec={"autoscale": {"minPods": 0}})
        for number, trigger in enumerate(TRIGGERS):
            mark = f"{namespace}/{queue}/{number}"
            steps = [
                {"name": "paid", "filter": {"when": f"message.status != '{mark}'"}},
                {
                    "name": "shape",
                    "map": {"fields": {"id": "message.id", "via": f"'{mark}' + message.status"}},
                },
                {"name": "note", "log": {"text": mark + " took {{message.id}}"}},
            ]
            yield (
                FLOW,
                FLOW.body(
                    namespace, f"{queue}-{number}", spec={"queue": queue, "trigger": trigger, "steps": steps}
                ),
            )


async def seconds_until(condition: Callable[[], Awaitable[bool]], since: float, pause: float) -> float:
    async with asyncio.timeout(PATIENCE):
        while not await condition():
            await asyncio.sleep(pause)
    return time.monotonic() - since


class Scale:
    def __init__(self, sandbox: Sandbox, kube: Kube, namespaces: list[str]) -> None:
        self._sandbox = sandbox
        self._kube = kube
        self._namespaces = namespaces
        self._operator = psutil.Process(sandbox.operator.pid)
        self.peak_memory = 0

    async def watch_memory(self) -> None:
        while True:
            self.peak_memory = max(self.peak_memory, self._operator.memory_info().rss)
            await asyncio.sleep(0.1)

    async def create_all(self, queues: int) -> tuple[float, float]:
        """Seconds from the first resource until the last is created, and until all are Ready."""
        listed = [
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}} for name in self._namespaces
        ]
        self._sandbox.kubectl("create", "-f", "-", input="\n".join(map(json.dumps, listed)))
        start = time.monotonic()
        wanted = (each for namespace in self._namespaces for each in manifests(namespace, queues))
        await for_each(wanted, lambda each: self._create(*each))
        return time.monotonic() - start, await seconds_until(self._all_ready, start, pause=2)

    async def idle(self) -> tuple[int, float]:
        """Writes to the API server, but for the Lease, and the share of a core that the operator uses."""
        await seconds_until(self._has_settled, 0, pause=0)
        writes, used = self._writes(), sum(self._operator.cpu_times()[:2])
        await asyncio.sleep(IDLE_SECONDS)
        return self._writes() - writes, (sum(self._operator.cpu_times()[:2]) - used) / IDLE_SECONDS

    async def slowest_edit(self, store: Store) -> float:
        """From `kubectl`'s request until a watcher of the catalog, as each worker is, has the new spec."""

        async def is_live(generation: int) -> bool:
            return store.catalog.flows["queue-0-0"].generation == generation

        times = []
        for generation in range(2, 2 + EDITS):
            start = time.monotonic()
            await self._kube.patch(
                FLOW, self._namespaces[0], "queue-0-0", {"spec": {"timeout": f"{generation}m"}}
            )
            times.append(await seconds_until(partial(is_live, generation), start, pause=0.005))
            await asyncio.sleep(0.7)
        return max(times)

    async def from_zero_pods(self, store: Store) -> float:
        async def has_run() -> bool:
            return (await store.stats()).flows["queue-0-0"].last is not None

        await store.submit("queue-0", [NewJob(b'{"id": 1, "status": "paid"}')])
        await seconds_until(has_run, 0, pause=0.5)
        run = (await store.stats()).flows["queue-0-0"].last
        assert run
        return run.started_at - run.queued_at

    async def _create(self, kind: Kind, body: Body) -> None:
        await self._kube.create(kind, body)

    async def _all_ready(self) -> bool:
        for kind in (QUEUE, FLOW):
            async for body in self._kube.every(kind):
                if not ((condition := condition_in(body["status"])) and condition.ready):
                    return False
        return True

    async def _has_settled(self) -> bool:
        """The Events of the start are posted slowly, after everything else."""
        before = self._writes()
        await asyncio.sleep(3)
        return self._writes() == before

    def _writes(self) -> int:
        lines = self._sandbox.kubectl("get", "--raw", "/metrics").stdout.splitlines()
        requests = "\n".join(line for line in lines if line.startswith("apiserver_request_total"))
        return sum(
            int(sample.value)
            for family in text_string_to_metric_families(requests)
            for sample in family.samples
            if sample.labels["verb"] in WRITES and sample.labels["resource"] in WRITTEN_BY_US
        )


async def measure(sandbox: Sandbox, namespaces: int, queues: int) -> None:
    kube = await Kube.connect(sandbox.kubeconfig)
    access = Access(
        AccessSettings(nats_url=sandbox.nats_url), (sandbox.folder / "seed").read_text(), "benchmark"
    )
    scale = Scale(sandbox, kube, [f"team-{number}" for number in range(namespaces)])
    watching = asyncio.create_task(scale.watch_memory())
    try:
        total = namespaces * queues
        click.echo(f"{total:,} Queues and {total * len(TRIGGERS):,} Flows in {namespaces} namespaces")
        created, ready = await scale.create_all(queues)
        click.echo(f"all Ready after          {ready:.1f} s (creating them took {created:.1f} s of it)")
        writes, load = await scale.idle()
        click.echo(f"idle for {IDLE_SECONDS} s            {writes} writes, {load:.0%} of a core")
        tenant = await access.directory.get("team-0")
        assert tenant
        store = await access.store(tenant)
        click.echo(f"slowest of {EDITS} edits      {await scale.slowest_edit(store):.2f} s")
        click.echo(f"zero pods to job start   {await scale.from_zero_pods(store):.1f} s")
        click.echo(f"operator's peak memory   {scale.peak_memory / 2**20:.0f} MiB")
    finally:
        watching.cancel()
        await asyncio.gather(access.close(), kube.close())


@click.command(help=__doc__)
@click.option("--namespaces", default=100, show_default=True)
@click.option("--queues", default=10, show_default=True, help="In each namespace, with three flows each.")
def main(namespaces: int, queues: int) -> None:
    with Sandbox() as sandbox:
        asyncio.run(measure(sandbox, namespaces, queues))


if __name__ == "__main__":
    main()
