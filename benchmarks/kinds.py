"""Each kind of queue beside a plain one, at three sizes, with every write synced.

python -m benchmarks.kinds
"""

import asyncio
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import uvloop

from benchmarks.workload import PAD, expect
from hack.nats import Nats
from headrace.broker.intake import NewJob
from tests.support.rig import Rig

SIZES = (2_000, 20_000, 200_000)
MAP = {"map": {"fields": {"id": "message.id"}}}


@dataclass(frozen=True)
class Kind:
    name: str
    queue: dict[str, Any] = field(default_factory=dict)
    steps: tuple[dict[str, Any], ...] = (MAP,)
    batch: int = 0
    keys: int = 0
    delay: float = 0
    ids: bool = False
    pods: int = 1
    servers: int = 1
    largest: int = SIZES[-1]


KINDS = (
    Kind("plain"),
    Kind("1,000 keys", keys=1000),
    Kind("one key", keys=1),
    Kind("with ids", ids=True),
    Kind("batches of 100", steps=({"split": {"items": "message"}}, MAP), batch=100),
    Kind("delayed by 100 ms", delay=0.1, largest=SIZES[1]),
    Kind("limited to 20,000 a second", queue={"rateLimit": {"jobs": 20_000}}),
    Kind("each job publishes one", steps=({"publish": {"queue": "next"}},)),
    Kind("two pods", pods=2),
    Kind("three NATS servers", servers=3),
)


async def rate(rig: Rig, kind: Kind, count: int) -> float:
    """Jobs a second from the first publish until the line is empty."""
    queue = f"q{count}"
    await rig.queue(queue, workers=100, workersPerPod=100 // kind.pods, **kind.queue)
    trigger = {"consume": {"batch": {"size": kind.batch}} if kind.batch else {}}
    await rig.flow(*kind.steps, name=queue, queue=queue, trigger=trigger)
    workers = await rig.pods(kind.pods, queue)
    jobs = [
        NewJob(
            b'{"id":%d,"pad":"%s"}' % (number, PAD.encode()),
            key=str(number % kind.keys) if kind.keys else None,
            id=str(number) if kind.ids else None,
            delay=kind.delay,
        )
        for number in range(count)
    ]
    storage, began = rig.store.storage.queue(queue), time.perf_counter()
    await rig.store.submit(queue, jobs)
    while (line := await storage.line.extent()).messages or line.last_seq < count:
        await asyncio.sleep(0.02)
    took = time.perf_counter() - began
    outcomes = (await rig.counts(queue)).outcomes
    expect("outcomes", outcomes.keys(), {"Completed"})
    expect("runs enough", outcomes.total() >= count // (kind.batch or 1), True)
    for worker in workers:
        worker.kill()
    return count / took


async def main() -> None:
    print("| Jobs a second, published and run |", " | ".join(f"{size:,}" for size in SIZES), "|")
    print("|---|" + "---:|" * len(SIZES))
    for kind in KINDS:
        with tempfile.TemporaryDirectory() as folder, Nats(Path(folder), kind.servers, "always") as nats:
            async with Rig(nats, Path(folder)) as rig:
                await rig.queue("next")
                rates = [await rate(rig, kind, size) for size in SIZES if size <= kind.largest]
        print(f"| {kind.name} |", " | ".join(f"{each:,.0f}" for each in rates), "|", flush=True)


if __name__ == "__main__":
    uvloop.run(main())
