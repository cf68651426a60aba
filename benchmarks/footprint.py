"""Measures what stored jobs and queues cost a NATS server: `python -m benchmarks.footprint`."""

import asyncio
import tempfile
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

import psutil

from hack.nats import Nats
from headrace.broker.formats import QueueEntry
from headrace.broker.nats.connection import Login, connect
from headrace.broker.queue.intake import NewJob
from headrace.broker.store import Store

JOBS = 500_000
BATCH = 5_000
QUEUES = 500
MESSAGE = b'"' + b"x" * 198 + b'"'


async def add_jobs(job: Callable[[str], NewJob], store: Store) -> int:
    for first in range(0, JOBS, BATCH):
        await store.submit("queue", [job(str(number)) for number in range(first, first + BATCH)])
    return JOBS


async def add_queues(store: Store) -> int:
    for number in range(QUEUES):
        await store.put_queue(QueueEntry(f"queue-{number}", 1, {}), 1)
    return QUEUES


CASES: dict[str, Callable[[Store], Awaitable[int]]] = {
    "waiting job": partial(add_jobs, lambda _: NewJob(MESSAGE)),
    "waiting job with a key of its own": partial(add_jobs, lambda name: NewJob(MESSAGE, key=name)),
    "waiting job with an id": partial(add_jobs, lambda name: NewJob(MESSAGE, id=name)),
    "delayed job": partial(add_jobs, lambda _: NewJob(MESSAGE, delay=86_400)),
    "empty queue": add_queues,
}


async def cost_of_each(add: Callable[[Store], Awaitable[int]], folder: Path) -> tuple[float, float]:
    """Bytes of disk and of resident memory, on a fresh server, straight after adding them."""
    with Nats(folder) as nats:
        server = psutil.Process(nats.servers["nats-0"].pid)
        connection = await connect(Login(nats.url), "footprint")
        store = Store(connection, "namespace")
        await store.prepare(1)
        await store.put_queue(QueueEntry("queue", 1, {}), 1)
        while "queue" not in store.catalog.queues:
            await asyncio.sleep(0.01)
        disk, memory = _disk(folder), server.memory_info().rss
        count = await add(store)
        cost = (_disk(folder) - disk) / count, (server.memory_info().rss - memory) / count
        await store.close()
        await connection.close()
    return cost


def _disk(folder: Path) -> int:
    return sum(path.stat().st_blocks * 512 for path in folder.rglob("*"))


async def main() -> None:
    print(f"{'Bytes for each':36}{'disk':>10}{'memory':>10}")
    for name, add in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            disk, memory = await cost_of_each(add, Path(folder))
        print(f"{name:36}{disk:10,.0f}{memory:10,.0f}", flush=True)


if __name__ == "__main__":
    asyncio.run(main())
