"""Ways of waiting that the worker's loops share."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from typing import Any, TypeVar

from headrace.broker.errors import Unavailable

T = TypeVar("T")


@contextlib.asynccontextmanager
async def beside(*loops: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    """Runs the loops during the block. The first error ends all of them, and is raised as it is."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(loop) for loop in loops]
            yield
            for task in tasks:
                task.cancel()
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None


async def persistently(call: Callable[[], Awaitable[T]]) -> T:
    """Sits out an outage of NATS. A long one costs the pod its seat, which cancels the run."""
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
