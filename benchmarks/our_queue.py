"""The queue cases for Headrace: a fresh NATS with accounts, and the real gateway and worker processes."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from contextlib import asynccontextmanager
from datetime import datetime
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec

import uvloop

from benchmarks.workload import PAD, PAUSE, expect, slowest_percent
from headrace.broker.queue.held import stored_segments
from headrace.broker.storage import QueueStorage
from headrace.spec.runs import Outcome
from tests.support.gateway import Team, new_team, running_gateway

P = ParamSpec("P")

_QUEUE = "orders"
_STEPS = {
    "map": {"fields": {"id": "message.id"}},
    "python": {"source": "async def run(message, context):\n    return {'id': message['id']}\n"},
}
_PATIENCE = 120  # seconds


def _blocking(measure: Callable[P, Coroutine[Any, Any, float]]) -> Callable[P, float]:
    @wraps(measure)
    def run(*args: P.args, **kwargs: P.kwargs) -> float:
        return uvloop.run(asyncio.wait_for(measure(*args, **kwargs), _PATIENCE))

    return run


@_blocking
async def drain(folder: Path, count: int, *, at_once: int, step: str, synced: bool) -> float:
    """From the moment that a paused queue is resumed until NATS holds none of its jobs."""
    size = {"workers": at_once, "workersPerPod": at_once}
    async with _queue(folder, step, synced=synced, paused=True, **size) as team:
        await team.client().publish_many(_QUEUE, _jobs(count))
        async with _worker(team, folder):
            began = time.perf_counter()
            await team.put_queue(_QUEUE, **size)
            await _until(lambda: is_empty(team.store.queue(_QUEUE)))
            took = time.perf_counter() - began
            await _check_all_ran(team, count)
    return count / took


@_blocking
async def enqueue(folder: Path, count: int) -> float:
    async with _queue(folder) as team:
        began = time.perf_counter()
        await team.client().publish_many(_QUEUE, _jobs(count))
        took = time.perf_counter() - began
        expect("jobs stored", (await team.store.queue(_QUEUE).backlog.extent()).messages, count)
    return count / took


@_blocking
async def latency(folder: Path, count: int) -> float:
    """From just before the call to the start that the worker has put in the journal."""
    async with _queue(folder) as team, _worker(team, folder):
        client, sent = team.client(), {}
        for job in _jobs(count):
            now = time.time()
            sent[(await client.publish(_QUEUE, job)).id] = now
            await asyncio.sleep(PAUSE)
        await _until(lambda: is_empty(team.store.queue(_QUEUE)))
        await _check_all_ran(team, count)
        started: dict[str, float] = {}
        page: dict[str, Any] = {"next": None}
        while not started or page["next"]:
            page = await client.journal(limit=1000, cursor=page["next"])
            started |= {
                run["job"]: datetime.fromisoformat(run["startedAt"]).timestamp() for run in page["records"]
            }
    return slowest_percent([started[job] - at for job, at in sent.items()])


def _jobs(count: int) -> Iterator[dict[str, Any]]:
    return ({"id": number, "pad": PAD} for number in range(count))


@asynccontextmanager
async def _queue(
    folder: Path, step: str = "map", *, synced: bool = False, **spec: Any
) -> AsyncIterator[Team]:
    with running_gateway(folder, sync="always" if synced else "1s") as gateway:
        async with new_team(gateway) as team:
            await team.put_queue(_QUEUE, **spec)
            await team.put_flow(
                "bench", trigger={"consume": {}}, steps=[{"name": "work", step: _STEPS[step]}]
            )
            yield team


@asynccontextmanager
async def _worker(team: Team, folder: Path) -> AsyncIterator[None]:
    with team.worker(folder, _QUEUE):
        expect("the flow's problem", (await team.store.stats()).flows["bench"].problem, None)
        yield


async def is_empty(storage: QueueStorage) -> bool:
    """A job that waits for long moves from the backlog to a segment, so look in that order."""
    return not (await storage.backlog.extent()).messages and not await stored_segments(storage)


async def _until(condition: Callable[[], Awaitable[bool]]) -> None:
    while not await condition():
        await asyncio.sleep(0.01)


async def _check_all_ran(team: Team, count: int) -> None:
    """The worker reports its totals a moment after the jobs have ended."""
    deadline = time.monotonic() + 10
    while True:
        outcomes = (await team.store.stats()).flows["bench"].outcomes
        if outcomes.total() >= count or time.monotonic() > deadline:
            return expect("runs", dict(+outcomes), {Outcome.COMPLETED: count})
        await asyncio.sleep(0.1)
