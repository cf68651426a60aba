"""What all passes share while this operator leads."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from headrace.broker.access.auth import Access
from headrace_operator.kube.cache import Cache
from headrace_operator.kube.client import Kube
from headrace_operator.kube.events import Events
from headrace_operator.kube.workqueue import WorkQueue
from headrace_operator.settings import Settings

T = TypeVar("T")

_AT_ONCE = 4


@dataclass
class Context:
    settings: Settings
    kube: Kube
    cache: Cache
    work: WorkQueue
    access: Access
    events: Events
    leading_since: datetime
    disk: tuple[int, float] = 0, math.inf  # the bytes that NATS has stored, and may store


async def for_each(items: Iterable[T], action: Callable[[T], Awaitable[None]]) -> None:
    """Acts on a few items at a time. A failure is raised once all that was started has ended."""
    waiting = list(items)[::-1]

    async def work() -> None:
        while waiting:
            await action(waiting.pop())

    workers = [work() for _ in waiting[:_AT_ONCE]]
    for failure in await asyncio.gather(*workers, return_exceptions=True):
        if failure:
            raise failure
