"""Ways of waiting that loops around NATS share."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from headrace.broker.errors import Unavailable

T = TypeVar("T")


Spawn = Callable[[Coroutine[Any, Any, Any]], asyncio.Task[Any]]


@contextlib.asynccontextmanager
async def beside(*loops: Coroutine[Any, Any, None]) -> AsyncIterator[Spawn]:
    """Runs the loops, and any that are spawned, during the block. The first error ends all, and is raised."""
    tasks: dict[asyncio.Task[Any], None] = {}  # in the order of their starts
    failed: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def spawn(work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        tasks[task := asyncio.create_task(work)] = None
        task.add_done_callback(ended)
        if failed.done():
            task.cancel()
        return task

    def ended(task: asyncio.Task[Any]) -> None:
        del tasks[task]
        if not task.cancelled() and (error := task.exception()) and not failed.done():
            failed.set_exception(error)

    async def raise_first_error() -> None:
        await failed

    try:
        async with asyncio.TaskGroup() as group:
            guard = group.create_task(raise_first_error())
            for loop in loops:
                spawn(loop)
            yield spawn
            guard.cancel()
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    finally:
        failed.cancel()
        for task in tasks:
            task.cancel()
        if tasks:
            await asyncio.wait(tasks)


async def persistently(call: Callable[[], Awaitable[T]]) -> T:
    """Sits out an outage of NATS. A long one costs the pod its lease, which cancels the run."""
    while True:
        try:
            return await call()
        except Unavailable:
            await asyncio.sleep(0.2)


async def within(seconds: float, event: asyncio.Event) -> None:
    """Waits for the event, but no longer than that."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
