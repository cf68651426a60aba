"""A namespace's state: the newest value under each key, with compare-and-set."""

from typing import Any, TypeVar

from msgspec import Raw

from headrace.broker.formats import Value, decode, encode
from headrace.broker.layout import token
from headrace.broker.nats.connection import TIMEOUT
from headrace.broker.nats.stream import Outgoing, Stored, Stream, expecting, expiring
from headrace.broker.nats.tail import Tail
from headrace.language import json

T = TypeVar("T")

TOMBSTONE_SECONDS = 60


class KeyValue:
    """A removed key holds an empty message for a while, so that those who watch it learn of it."""

    def __init__(self, stream: Stream) -> None:
        self.stream = stream

    async def get(self, key: str, kind: type[T]) -> tuple[T | None, int]:
        """The value, and the revision to expect when changing it."""
        stored = await self.stream.last(key)
        return (self.value_of(stored, kind), stored.seq) if stored else (None, 0)

    async def put(
        self,
        key: str,
        value: object,
        expect: int | None = None,
        ttl: float | None = None,
        timeout: float = TIMEOUT,
    ) -> int:
        """Sets the key, or removes it for None, and returns its new revision."""
        subject, body, headers = self._outgoing(key, value, ttl)
        if expect is not None:
            headers += expecting(expect)
        return await self.stream.append(subject, body, headers, timeout)

    async def put_all(self, values: dict[str, Any]) -> None:
        await self.stream.append_all(self._outgoing(key, value, None) for key, value in values.items())

    async def erase(self, pattern: str) -> None:
        await self.stream.purge(pattern)

    async def read_stale(self, pattern: str) -> dict[str, Stored]:
        """What the matching keys hold, perhaps a moment late."""
        pages = [page async for page in self.stream.scan(pattern)]
        newest = {stored.subject: stored for page in pages for stored in page}
        return {key: stored for key, stored in newest.items() if stored.body}

    async def read(self, pattern: str) -> dict[str, Stored]:
        """What the matching keys hold, from the stream's leader."""
        newest: dict[str, Stored] = {}
        async with self.tail(pattern) as tail:
            while not tail.caught_up:
                newest |= {stored.subject: stored for stored in await tail.read()}
        return {key: stored for key, stored in newest.items() if stored.body}

    def tail(self, *patterns: str) -> Tail:
        return Tail(self.stream, list(patterns))

    @staticmethod
    def value_of(stored: Stored, kind: type[T]) -> T | None:
        return decode(stored.body, kind) if stored.body else None

    def _outgoing(self, key: str, value: object, ttl: float | None) -> Outgoing:
        if value is None:
            return Outgoing(key, b"", expiring(TOMBSTONE_SECONDS))
        return Outgoing(key, encode(value), expiring(ttl) if ttl else "")


class Values:
    """JSON values in one part of the state, each under a path of resource or step names."""

    def __init__(self, kv: KeyValue, part: str) -> None:
        self._kv = kv
        self._part = part

    async def get(self, *path: str) -> Any:
        value, _ = await self._kv.get(self._key(path), Value)
        return json.loads(bytes(value.json)) if value else None

    async def put(self, *path: str, value: Any) -> None:
        """None removes the value."""
        await self.put_all(*path[:-1], values={path[-1]: value})

    async def put_all(self, *path: str, values: dict[str, Any]) -> None:
        """Sets several values under one path, all or none."""
        await self._kv.put_all(
            {
                self._key((*path, name)): None if value is None else Value(Raw(json.dumps(value)))
                for name, value in values.items()
            }
        )

    def _key(self, path: tuple[str, ...]) -> str:
        return ".".join([self._part, *map(token, path)])
