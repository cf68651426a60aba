"""Which process dispatches a queue's jobs.

The election only keeps them out of each other's way. What makes a dispatcher safe is its term: see
`dispatch/recovery.py`.
"""

import asyncio
import contextlib
import math
import time
from collections.abc import Callable

from headrace.broker.errors import Conflict, Unavailable
from headrace.broker.formats import Leader
from headrace.broker.storage import QueueStorage
from headrace.broker.tasks import within

HEARTBEAT = 1.0
SILENCE = 3.0  # seconds without a heartbeat, after which another stands


class Election:
    def __init__(self, storage: QueueStorage, lease: str, pod: str) -> None:
        self._kv = storage.kv
        self._key = storage.keys.leader
        self._own = Leader(lease, pod)
        self._revision = 0
        self._seen = -1, math.inf  # a revision of another leader, and when we first saw it

    async def stand(self, usurp: bool = False) -> bool:
        """Wins unless another process leads and is alive. With `usurp`, only one that has no pod counts."""
        leader, revision = await self._kv.get(self._key, Leader)
        if revision != self._seen[0]:
            self._seen = revision, time.monotonic()
        if leader and leader.lease != self._own.lease:
            replaced = leader.pod and (usurp or leader.pod == self._own.pod)
            if not replaced and time.monotonic() < self._seen[1] + SILENCE:
                return False
        try:
            self._revision = await self._kv.put(self._key, self._own, expect=revision)
        except Conflict:
            return False
        return True

    async def await_chance(self, news: asyncio.Event) -> None:
        """Returns when the leader has been silent for too long, or `watch` or another has set `news`."""
        await within(max(0.01, self._seen[1] + SILENCE - time.monotonic()), news)

    async def watch(self, news: asyncio.Event) -> None:
        """Notes the leader's heartbeats, and sets `news` when it resigns."""
        async with self._kv.tail(self._key) as tail:
            while True:
                for stored in await tail.read():
                    if stored.seq > self._seen[0]:
                        self._seen = stored.seq, time.monotonic()
                    if not stored.body:
                        news.set()

    async def keep(self, needed: Callable[[], bool]) -> None:
        """Sends heartbeats while others are there to hear them. Raises Conflict if one has taken over."""
        while True:
            await asyncio.sleep(HEARTBEAT)
            if needed():
                self._revision = await self._kv.put(self._key, self._own, expect=self._revision)

    async def resign(self) -> None:
        with contextlib.suppress(Conflict, Unavailable):
            leader, revision = await self._kv.get(self._key, Leader)
            if leader == self._own:
                await self._kv.put(self._key, None, expect=revision)
