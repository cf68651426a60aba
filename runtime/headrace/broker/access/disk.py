"""Keeps senders from filling the disk of NATS.

At its limit NATS refuses every write, leases and journal too, and no queue could then drain. Each namespace
has its share (`room.py`); this is for many that fill theirs in the same moment.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from headrace.broker.access.servers import Servers
from headrace.broker.errors import NoRoom

LIMIT = 0.9  # the share of the file store at which new jobs are refused
FULL = (
    "the disk of NATS is nearly full, so new jobs are refused until queues have drained; "
    "an administrator can raise nats.storage"
)
_UNMEASURED = 0.01  # the share that one gateway may write before it measures again


class Disk:
    """Measures by bytes written and not by time, since a fast sender can fill a small disk in a second."""

    def __init__(self, servers: Servers) -> None:
        self._servers = servers
        self._allowed = 0.0
        self._under_way = 0

    @asynccontextmanager
    async def room_for(self, size: int) -> AsyncIterator[None]:
        """Around a write of about so many bytes."""
        self._under_way += size
        try:
            if size > self._allowed:
                others = self._under_way - size  # Taken first: one may end while the answer travels.
                used, capacity = await self._servers.file_store()
                self._allowed = min(LIMIT * capacity - used - others, _UNMEASURED * capacity + size)
                if size > self._allowed:
                    raise NoRoom(FULL)
            self._allowed -= size
            yield
        finally:
            self._under_way -= size
