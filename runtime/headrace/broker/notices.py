"""The notifications that a namespace's flows have raised: the newest thousand."""

import contextlib

from msgspec import Struct

from headrace.broker.errors import Conflict
from headrace.broker.formats import Quiet, RaisedNotice, decode, encode
from headrace.broker.layout import digest, token
from headrace.broker.storage import NamespaceStorage

QUIET_SECONDS = 300.0


class Numbered(Struct):
    seq: int
    notice: RaisedNotice


class Notices:
    def __init__(self, storage: NamespaceStorage) -> None:
        self._storage = storage

    async def add(self, notice: RaisedNotice) -> None:
        await self._storage.notices.append(token(notice.flow), encode(notice))

    async def after(self, seq: int = 0, flow: str | None = None) -> list[Numbered]:
        """Oldest first."""
        pages = self._storage.notices.scan(token(flow) if flow else "*", seq + 1)
        return [Numbered(each.seq, decode(each.body, RaisedNotice)) async for page in pages for each in page]

    async def newest(self, limit: int, flow: str | None) -> list[RaisedNotice]:
        """Newest first."""
        seq = 0 if flow else (await self._storage.notices.extent()).last_seq - limit
        return [each.notice for each in reversed((await self.after(seq, flow))[-limit:])]

    async def admit(self, flow: str, phase: str, channel: str) -> int:
        """Returns 0 to suppress this notification, else the number of failures since the last one sent."""
        kv, key = self._storage.kv, f"quiet.{token(flow)}.{digest(phase + channel)}"
        while True:
            quiet, revision = await kv.get(key, Quiet)
            count = 1 + (quiet.suppressed if quiet else 0)
            with contextlib.suppress(Conflict):
                if quiet and self._storage.connection.now() < quiet.until:
                    await kv.put(key, Quiet(quiet.until, count), expect=revision)
                    return 0
                await kv.put(key, Quiet(self._storage.connection.now() + QUIET_SECONDS), expect=revision)
                return count
