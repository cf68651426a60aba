"""One connection to each account, opened when it is first needed."""

import asyncio

from headrace.broker.access.logins import Logins
from headrace.broker.nats.connection import Connection, connect


class Connections:
    def __init__(self, logins: Logins, name: str) -> None:
        self._logins = logins
        self._name = name
        self._open: dict[str, Connection] = {}
        self._opening: dict[str, asyncio.Task[Connection]] = {}

    async def to(self, account: str) -> Connection:
        """Callers who arrive together share one attempt, and its failure."""
        if (connection := self._open.get(account)) and not connection.nats.is_closed:
            return connection
        if account not in self._opening:
            self._opening[account] = asyncio.create_task(self._connect(account))
        return await asyncio.shield(self._opening[account])

    def connected(self, account: str) -> bool:
        return account in self._open and self._open[account].nats.is_connected

    async def close(self, account: str) -> None:
        if connection := self._open.pop(account, None):
            await connection.close()

    async def close_all(self) -> None:
        for attempt in self._opening.values():
            attempt.cancel()
        await asyncio.gather(*map(self.close, list(self._open)))

    async def _connect(self, account: str) -> Connection:
        try:
            self._open[account] = connection = await connect(self._logins.service(account), self._name)
        finally:
            del self._opening[account]
        return connection
