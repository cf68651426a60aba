"""Each command, and the gateway's route behind it, on a short and a long queue in a sandbox.

python -m benchmarks.commands
"""

import asyncio
import statistics
import time
from collections.abc import Awaitable, Callable
from functools import partial

from benchmarks.workload import PAD
from hack.cluster import REPOSITORY
from hack.sandbox.sandbox import Sandbox
from headrace import Client
from tests.support.namespace import Namespace

SIZES = (100, 100_000, 1_000_000)
EXAMPLE = REPOSITORY / "examples/orders/orders.yaml"
ORDER = {"id": 1, "customer": "c1", "status": "paid", "net": 100}
INPUT = '--input={"id": 1, "customer": "c1", "status": "paid", "net": 100}'

# The long queue is `invoices`, which is paused.
COMMANDS: dict[str, tuple[list[str], Callable[[Client], Awaitable[object]] | None]] = {
    "validate -f": (["validate", "-f", str(EXAMPLE)], None),
    "test -f": (["test", "-f", str(EXAMPLE), "import-orders", INPUT], None),
    "test": (["test", "import-orders", INPUT], lambda client: client.trial("import-orders", ORDER)),
    "publish": (["publish", "invoices", "{}"], lambda client: client.publish("invoices", {})),
    "start": (["start", "import-orders", INPUT], lambda client: client.start("import-orders", ORDER)),
    "start --wait": (["start", "import-orders", INPUT, "--wait"], None),
    "queues": (["queues"], lambda client: client.queues()),
    "jobs": (["jobs", "invoices"], lambda client: client.jobs("invoices")),
    "journal": (["journal"], lambda client: client.journal()),
    "redrive": (["redrive", "invoices", "--all"], None),
    "state": (["state", "import-orders"], lambda client: client.state("import-orders")),
    "pause": (["pause", "invoices"], None),
    "doctor": (["doctor"], None),
}


async def milliseconds(call: Callable[[], Awaitable[object]]) -> str:
    times = []
    for _ in range(3):
        began = time.perf_counter()
        await call()
        times.append(time.perf_counter() - began)
    return f"{1000 * statistics.median(times):,.0f}"


async def measure(sandbox: Sandbox, namespace: Namespace) -> dict[str, list[str]]:
    token = namespace.secret("headrace-access")["manage"]
    rows: dict[str, list[str]] = {name: [] for name in ("kubectl get queues", *COMMANDS)}
    async with Client(sandbox.gateway_url, namespace=namespace.name, token=token) as client:
        for before, size in zip((0, *SIZES), SIZES, strict=False):
            await client.publish_many("invoices", ({"id": id, "pad": PAD} for id in range(before, size)))
            baseline = partial(asyncio.to_thread, namespace.kubectl, "get", "queues")
            rows["kubectl get queues"].append(await milliseconds(baseline))
            for name, (arguments, route) in COMMANDS.items():
                command = partial(asyncio.to_thread, namespace.headrace, *arguments, check=name != "doctor")
                behind = f" ({await milliseconds(partial(route, client))})" if route else ""
                rows[name].append(await milliseconds(command) + behind)
    return rows


def main() -> None:
    with Sandbox(sync="always") as sandbox:
        namespace = Namespace.create(sandbox)
        namespace.apply(EXAMPLE)
        patch = '{"spec": {"paused": true, "maxWaiting": 2000000}}'
        namespace.kubectl("patch", "queue", "invoices", "--type=merge", "-p", patch)
        for queue in ("orders", "invoices"):
            namespace.wait_ready("queue", queue)
        rows = asyncio.run(measure(sandbox, namespace))
        sandbox.operator.stop()
        began = time.perf_counter()
        sandbox.operator.start()
        start = time.perf_counter() - began
    print(
        "| Milliseconds (of the route alone), by jobs waiting |",
        " | ".join(f"{size:,}" for size in SIZES),
        "|",
    )
    print("|---|" + "---:|" * len(SIZES))
    for name, cells in rows.items():
        print(f"| `{name}` |", " | ".join(cells), "|")
    print(f"\nThe operator is ready {start:.1f} s after its start.")


if __name__ == "__main__":
    main()
