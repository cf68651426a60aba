"""One JetStream stream: append, look, remove."""

import asyncio
import base64
import secrets
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from datetime import datetime
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import Struct

from headrace.broker.errors import Conflict, Rejected, Unavailable
from headrace.broker.nats.connection import TIMEOUT, Link, Reply, checked, once_known
from headrace.broker.nats.protocol import frame

T = TypeVar("T")

BATCH_MESSAGES = 1000  # the server's limit for an atomic batch
BATCH_BYTES = 4 * 1024 * 1024
PAGE_MESSAGES = 1000

NO_STREAM = 10059
NO_MESSAGE = {10037, 10043, 10057}
WRONG_SEQUENCE = {10071, 10164}
OUT_OF_SPACE = {10002, 10023, 10047}
DUPLICATE_IN_BATCH = 10201


class Stored(Struct, array_like=True, gc=False):
    seq: int
    subject: str
    body: bytes


class Outgoing(NamedTuple):
    subject: str
    body: bytes
    headers: str = ""


class Extent(Struct):
    """How much a stream holds."""

    messages: int
    bytes: int
    first_seq: int
    last_seq: int
    last_ts: datetime


class Stream:
    def __init__(self, link: Link, name: str) -> None:
        self.link = link
        self.name = name
        self._batches = asyncio.Semaphore(8)  # The server stages at most 50 for all clients.

    async def ensure(self, config: dict[str, Any], once: dict[str, Any] | None = None) -> None:
        """Creates or updates the stream. The settings in `once` are given only at its creation."""
        config = config | {"name": self.name}
        try:
            current = (await self.info())["config"]
        except Rejected as error:
            if error.code != NO_STREAM:
                raise
            await self.link.api(f"STREAM.CREATE.{self.name}", config | (once or {}), timeout=30)
            return
        if any(current.get(setting) != value for setting, value in config.items()):
            await self.link.api(f"STREAM.UPDATE.{self.name}", current | config, timeout=30)

    async def drop(self) -> None:
        await self._tolerating({NO_STREAM}, "DELETE", None)

    async def info(self, **arguments: Any) -> Any:
        return await self.link.api(f"STREAM.INFO.{self.name}", arguments)

    async def extent(self) -> Extent:
        return msgspec.convert((await self.info())["state"], Extent)

    async def extent_if_any(self) -> Extent | None:
        """None if there is no such stream."""
        info = await self._tolerating({NO_STREAM}, "INFO", None)
        return msgspec.convert(info["state"], Extent) if info else None

    async def end(self) -> int:
        """The sequence up to which a reader must come to have seen all that is held now."""
        held = await self.extent()
        return held.last_seq if held.messages else 0

    async def append(self, subject: str, body: bytes, headers: str = "", timeout: float = TIMEOUT) -> int:
        try:
            return int(checked(await self.link.request(subject, body, headers, timeout=timeout))["seq"])
        except Rejected as error:
            if error.code in WRONG_SEQUENCE:
                raise Conflict(f"{subject} was changed by someone else") from error
            raise

    async def append_all(self, messages: Iterable[Outgoing]) -> list[bool]:
        """Stores the messages in order, with few syncs. Says of each whether its `Nats-Msg-Id` was known."""
        known: list[bool] = []
        for batch in batches(messages, lambda message: len(message.body)):
            if await self.append_batch(batch):
                known += [False] * len(batch)
            else:
                known += [not await self.append_batch([message]) for message in batch]
        return known

    async def append_batch(self, batch: list[Outgoing]) -> bool:
        """Stores all or none. Returns False if none, because one's `Nats-Msg-Id` was known."""
        if len(batch) == 1:
            return not checked(await self.link.request(*batch[0])).get("duplicate")
        try:
            await self._commit(batch)
        except Rejected as error:
            if error.code != DUPLICATE_IN_BATCH:
                raise
            return False
        return True

    async def _commit(self, batch: list[Outgoing]) -> None:
        mark = f"Nats-Batch-Id: {secrets.token_hex(6)}\r\nNats-Batch-Sequence: "
        frames = [
            frame(subject, body, f"{headers}{mark}{number}\r\n")
            for number, (subject, body, headers) in enumerate(batch[:-1], 1)
        ]
        subject, body, headers = batch[-1]
        headers += f"{mark}{len(batch)}\r\nNats-Batch-Commit: 1\r\n"
        async with self._batches:
            checked(await self.link.request(subject, body, headers, after=frames, timeout=15))

    async def get(self, **selector: Any) -> Stored | None:
        """One message by `seq`, `last_by_subj` or `next_by_subj`, from the stream's leader: never stale."""
        if not (answer := await self._tolerating(NO_MESSAGE, "MSG.GET", selector)):
            return None
        message = answer["message"]
        return Stored(message["seq"], message["subject"], base64.b64decode(message.get("data", "")))

    async def page(self, subject: str, start: int = 1, size: int = PAGE_MESSAGES) -> list[Stored]:
        """The next messages on a subject, from any replica: it may lag a moment behind the leader."""
        return await self._direct(next_by_subj=subject, seq=max(start, 1), batch=size, max_bytes=BATCH_BYTES)

    async def scan(self, subject: str, start: int = 1) -> AsyncIterator[list[Stored]]:
        while page := await self.page(subject, start):
            yield page
            start = page[-1].seq + 1

    async def latest(self, subjects: list[str]) -> list[Stored]:
        """The last message of each of up to 1,000 subjects."""
        return await self._direct(multi_last=subjects)

    async def seq_at(self, subject: str, time: datetime) -> int | None:
        """Where the messages stored since `time` begin."""
        found = await self._direct(next_by_subj=subject, start_time=time, batch=1)
        return found[0].seq if found else None

    async def count(self, subject: str) -> int:
        replies = await self._ask_replica(next_by_subj=subject, seq=1, batch=1)
        return 1 + int(replies[0][1][b"Nats-Num-Pending"]) if replies else 0

    async def _ask_replica(self, **request: Any) -> list[Reply]:
        subject, body = f"$JS.API.DIRECT.GET.{self.name}", msgspec.json.encode(request)
        return await once_known(lambda: self.link.request_many(subject, body))

    async def _direct(self, **request: Any) -> list[Stored]:
        replies = await self._ask_replica(**request)
        return [
            Stored(int(headers[b"Nats-Sequence"]), headers[b"Nats-Subject"].decode(), body)
            for body, headers in replies
        ]

    async def purge(self, subject: str | None = None, below: int | None = None) -> int:
        """Removes messages and counts them. With a subject, the cost grows with all that the stream holds."""
        if below is not None and below <= 1:
            return 0  # The server would take this for "no bound".
        arguments = {"filter": subject or "", "seq": below or 0}
        return int((await self.link.api(f"STREAM.PURGE.{self.name}", arguments, timeout=30))["purged"])

    async def delete(self, seq: int) -> bool:
        return bool(await self._tolerating(NO_MESSAGE, "MSG.DELETE", {"seq": seq, "no_erase": True}))

    async def _tolerating(self, codes: set[int], call: str, arguments: dict[str, Any] | None) -> Any:
        try:
            return await self.link.api(f"STREAM.{call}.{self.name}", arguments)
        except Rejected as error:
            if error.code not in codes:
                raise
            return None


async def extents(link: Link, subject: str) -> dict[str, Extent]:
    """How much each stream under a subject holds, by its name. Raises Unavailable unless all answer."""
    held, leaderless = await reachable_extents(link, subject)
    if leaderless:
        raise no_leader(min(leaderless))
    return held


async def reachable_extents(link: Link, subject: str) -> tuple[dict[str, Extent], set[str]]:
    """The extents of the streams that have a leader, and the names of the others."""
    held: dict[str, Extent] = {}
    leaderless: set[str] = set()
    while True:
        listed = len(held) + len(leaderless)
        answer = await link.api("STREAM.LIST", {"subject": subject, "offset": listed}, timeout=10)
        leaderless.update(answer.get("missing") or ())
        for info in answer["streams"] or ():
            if (name := info["config"]["name"]) not in leaderless:  # An offline one is listed as empty.
                held[name] = msgspec.convert(info["state"], Extent)
        if not listed < len(held) + len(leaderless) < answer["total"]:
            return held, leaderless


def no_leader(stream: str) -> Unavailable:
    return Unavailable(f"no leader answers for the stream {stream}")


def once_by(token: str) -> str:
    """The header by which the server drops a repeat of a message, within the stream's window."""
    return f"Nats-Msg-Id: {token}\r\n"


def expecting(revision: int) -> str:
    """The header by which a write fails unless its subject's last message has this sequence."""
    return f"Nats-Expected-Last-Subject-Sequence: {revision}\r\n"


def expiring(seconds: float) -> str:
    return f"Nats-TTL: {max(1, round(seconds))}\r\n"


def batches(items: Iterable[T], size_of: Callable[[T], int]) -> Iterator[list[T]]:
    """Cuts items into lists that fit one atomic batch."""
    batch: list[T] = []
    size = 0
    for item in items:
        size += (own := size_of(item))
        if len(batch) == BATCH_MESSAGES or (batch and size > BATCH_BYTES):
            yield batch
            batch, size = [], own
        batch.append(item)
    if batch:
        yield batch
