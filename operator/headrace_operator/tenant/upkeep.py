"""Does for queues with no pod what their dispatchers would: releases due jobs, and trims journals."""

import asyncio
import logging
import time
from collections.abc import Callable, Mapping

from headrace.broker.errors import BrokerError
from headrace.broker.queue.journal import trim
from headrace.broker.queue.stats import QueueStats
from headrace.broker.store import Store
from headrace.dispatch.control import tend

log = logging.getLogger(__name__)

_AT_ONCE = 8
_TRIM_SECONDS = 30


class Upkeep:
    """Works beside the passes, since the lease of a lost pod takes a while to expire."""

    def __init__(self, store: Store, on_change: Callable[[], None]) -> None:
        self._store = store
        self._on_change = on_change
        self._tending: dict[str, asyncio.Task[None]] = {}
        self._places = asyncio.Semaphore(_AT_ONCE)
        self._trimming: asyncio.Task[None] | None = None
        self._trimmed_at = -float("inf")

    def start(self, queues: Mapping[str, QueueStats]) -> None:
        self._tending = {name: task for name, task in self._tending.items() if not task.done()}
        for name, stats in queues.items():
            if stats.needs_dispatcher and name not in self._tending:
                self._tending[name] = asyncio.create_task(self._tend(name))
        if time.monotonic() > self._trimmed_at + _TRIM_SECONDS and (
            not self._trimming or self._trimming.done()
        ):
            self._trimmed_at = time.monotonic()
            self._trimming = asyncio.create_task(self._trim(queues))

    async def close(self) -> None:
        if tasks := [*self._tending.values(), *filter(None, [self._trimming])]:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def _tend(self, queue: str) -> None:
        try:
            async with self._places:
                await tend(self._store, queue)
        except BrokerError as error:
            log.warning("the upkeep of queue %s failed: %s", queue, error)
        else:
            self._on_change()

    async def _trim(self, queues: Mapping[str, QueueStats]) -> None:
        for name, stats in queues.items():
            if stats.checkpointed and not stats.pods:
                try:
                    await trim(self._store.queue(name), self._store.catalog, stats.checkpointed)
                except BrokerError as error:
                    log.warning("the journal of queue %s was not trimmed: %s", name, error)
