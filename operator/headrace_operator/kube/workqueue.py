"""Keys that need a pass. A key has one pass at a time, and repeated requests are merged."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

log = logging.getLogger(__name__)

FIRST_RETRY = 0.5
LAST_RETRY = 8.0

# Returns the seconds until the key's next pass, or None if it needs no more.
Pass = Callable[[str], Awaitable[float | None]]


class WorkQueue:
    def __init__(self) -> None:
        self._ready: asyncio.Queue[str] = asyncio.Queue()
        self._timers: dict[str, tuple[float, asyncio.Handle]] = {}
        self._wanted: set[str] = set()
        self._running: set[str] = set()
        self._retry_in: dict[str, float] = {}

    def add(self, key: str, delay: float = 0) -> None:
        """Asks for a pass that starts in `delay` seconds at the latest."""
        loop = asyncio.get_running_loop()
        when = loop.time() + delay
        if planned := self._timers.get(key):
            if planned[0] <= when:
                return
            planned[1].cancel()
        self._timers[key] = when, loop.call_at(when, self._mark_wanted, key)

    async def serve(self, one_pass: Pass, at_once: int) -> None:
        async with asyncio.TaskGroup() as workers:
            for _ in range(at_once):
                workers.create_task(self._work(one_pass))

    def _mark_wanted(self, key: str) -> None:
        del self._timers[key]
        if key not in self._wanted and key not in self._running:
            self._ready.put_nowait(key)
        self._wanted.add(key)

    async def _work(self, one_pass: Pass) -> None:
        while True:
            key = await self._ready.get()
            self._wanted.discard(key)
            self._running.add(key)
            try:
                if (delay := await self._attempt(one_pass, key)) is not None:
                    self.add(key, delay)
            finally:
                self._running.discard(key)
                if key in self._wanted:
                    self._ready.put_nowait(key)

    async def _attempt(self, one_pass: Pass, key: str) -> float | None:
        try:
            delay = await one_pass(key)
        except Exception:
            log.exception("the pass failed", extra={"namespace": key})
            self._retry_in[key] = min(self._retry_in.get(key, FIRST_RETRY / 2) * 2, LAST_RETRY)
            return self._retry_in[key]
        self._retry_in.pop(key, None)
        return delay
