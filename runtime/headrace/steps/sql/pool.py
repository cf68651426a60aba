"""The connections of one step, shared by its runs."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from time import monotonic
from typing import NamedTuple

from headrace.steps.sql.address import Address
from headrace.steps.sql.session import Session

MOST_SESSIONS = 10


class _Idle(NamedTuple):
    session: Session
    address: Address
    until: float


class Pool:
    def __init__(self) -> None:
        self._capacity = asyncio.Semaphore(MOST_SESSIONS)
        self._idle: list[_Idle] = []  # oldest first
        self._reaper: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def session(self, address: Address) -> AsyncIterator[Session]:
        """Closes the session after any exception, since its state is then unknown."""
        async with self._capacity:
            session = await self._take(address)
            try:
                yield session
            except BaseException:
                await session.close()
                raise
            self._idle.append(_Idle(session, address, monotonic() + session.idle_seconds))
            if self._reaper is None or self._reaper.done():
                self._reaper = asyncio.create_task(self._close_unused())

    async def close(self) -> None:
        if self._reaper:
            self._reaper.cancel()
        while self._idle:
            await self._idle.pop().session.close()

    async def _take(self, address: Address) -> Session:
        while self._idle:
            idle = self._idle.pop()
            if idle.address == address and idle.session.alive:
                return idle.session
            await idle.session.close()
        driver: type[Session] = import_module(f"headrace.steps.sql.{address.driver}").Driver
        return await driver.open(address)

    async def _close_unused(self) -> None:
        while self._idle:
            left = self._idle[0].until - monotonic()
            await (asyncio.sleep(left) if left > 0 else self._idle.pop(0).session.close())
