"""Keeps the runs of a flow with state from overlapping, also while the flow moves between queues."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from headrace.broker.cluster.lease import Lease
from headrace.broker.errors import Conflict, Unavailable
from headrace.broker.formats import FlowLock, LeaseReport
from headrace.broker.layout import lock_key
from headrace.broker.nats.kv import KeyValue
from headrace.broker.tasks import persistently


class FlowLocks:
    def __init__(self, kv: KeyValue, lease: Lease) -> None:
        self._kv = kv
        self._lease = lease
        self._own = FlowLock(lease.key)
        self._local: dict[str, asyncio.Lock] = {}
        self._releases: set[asyncio.Task[None]] = set()

    @contextlib.asynccontextmanager
    async def holding(self, flow: str) -> AsyncIterator[None]:
        key, local = lock_key(flow), self._local.setdefault(flow, asyncio.Lock())
        await local.acquire()
        try:
            while not await self._try_take(key):
                await asyncio.sleep(0.1)
            yield
        finally:  # In a task of its own, since a run that is cancelled must end at once.
            self._releases.add(release := asyncio.create_task(persistently(lambda: self._release(key))))
            release.add_done_callback(self._releases.discard)
            release.add_done_callback(lambda _: local.release())
        await asyncio.shield(release)

    async def _try_take(self, key: str) -> bool:
        with contextlib.suppress(Conflict, Unavailable):
            lock, revision = await self._kv.get(key, FlowLock)
            if lock and lock != self._own:
                holder, renewed = await self._kv.get(lock.lease_key, LeaseReport)
                if holder and not self._lease.has_expired(renewed):
                    return False
            await self._kv.put(key, self._own, expect=revision)
            return True
        return False

    async def _release(self, key: str) -> None:
        lock, revision = await self._kv.get(key, FlowLock)
        if lock == self._own:
            with contextlib.suppress(Conflict):
                await self._kv.put(key, None, expect=revision)
