"""One JetStream stream: append, read, remove."""

import asyncio
import base64
import secrets
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from datetime import datetime
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import Struct

from headrace.broker.errors import Conflict, Rejected, Unavailable
from headrace.broker.nats.connection import TIMEOUT, Connection, Reply, checked, once_known
from headrace.broker.nats.protocol import frame

T = TypeVar("T")

BATCH_MESSAGES = 1000  # the server's limit for an atomic batch
BATCH_BYTES = 4 * 1024 * 1024
PAGE_MESSAGES = 1000
MOST_CONSUMERS = 1_000_000  # The server allows 1,000 unless it is given a positive number.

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


class Ack(NamedTuple):
    seq: int
    duplicate: bool  # Its `Nats-Msg-Id` was known, and `seq` is that of the earlier message.


class Extent(Struct):
    """How much a stream holds."""

    messages: int
    bytes: int
    first_seq: int
    last_seq: int
    last_ts: datetime


class Stream:
    """Subjects are given and returned without the prefix that all of the stream's subjects have."""

    def __init__(self, connection: Connection, name: str, prefix: str) -> None:
        self.connection = connection
        self.name = name
        self.prefix = f"{prefix}."
        self._batches = asyncio.Semaphore(8)  # The server stages at most 50 for all clients.

    async def ensure(self, replicas: int, first_seq: int = 0, **settings: Any) -> None:
        """Creates or updates the stream. None gets `max_bytes`: the server would reserve that much disk."""
        config = {
            "name": self.name,
            "subjects": [f"{self.prefix}>"],
            "storage": "file",
            "num_replicas": replicas,
            "max_consumers": MOST_CONSUMERS,
            "allow_direct": True,
            "allow_atomic": True,
        } | settings
        if not (info := await self._tolerating({NO_STREAM}, "INFO", None)):
            await self._call("CREATE", config | {"first_seq": first_seq}, timeout=30)
        elif any(info["config"].get(setting) != value for setting, value in config.items()):
            await self._call("UPDATE", info["config"] | config, timeout=30)

    async def drop(self) -> None:
        await self._tolerating({NO_STREAM}, "DELETE", None)

    async def info(self, **arguments: Any) -> Any:
        return await self._call("INFO", arguments)

    async def extent(self) -> Extent:
        return msgspec.convert((await self.info())["state"], Extent)

    async def extent_if_any(self) -> Extent | None:
        """None if there is no such stream."""
        info = await self._tolerating({NO_STREAM}, "INFO", None)
        return msgspec.convert(info["state"], Extent) if info else None

    async def subjects(self) -> list[str]:
        """Those that have a message."""
        found: list[str] = []
        while True:
            info = await self.info(subjects_filter=">", offset=len(found))
            page = info["state"].get("subjects") or ()
            found += (subject.removeprefix(self.prefix) for subject in page)
            if not page or len(found) >= info["total"]:
                return found

    async def append(self, subject: str, body: bytes, headers: str = "", timeout: float = TIMEOUT) -> int:
        return (await self._write([Outgoing(subject, body, headers)], timeout)).seq

    async def append_batch(self, batch: list[Outgoing]) -> range:
        """Stores all or none, and returns their sequences. The first one's `Nats-Msg-Id` stands for all."""
        if ack := await self._write_if_new(batch):
            return range(ack.seq - len(batch) + 1, ack.seq + 1)
        first = (await self._write(batch[:1])).seq
        return range(first, first + len(batch))

    async def append_all(self, messages: Iterable[Outgoing]) -> list[Ack]:
        """Stores the messages in order, with few syncs, except those whose `Nats-Msg-Id` is known."""
        acks: list[Ack] = []
        for batch in batches(messages, lambda message: len(message.body)):
            if len(batch) > 1 and (ack := await self._write_if_new(batch)):
                acks += (Ack(seq, False) for seq in range(ack.seq - len(batch) + 1, ack.seq + 1))
            else:
                acks += [await self._write([message]) for message in batch]
        return acks

    async def _write_if_new(self, batch: list[Outgoing]) -> Ack | None:
        try:
            return await self._write(batch, timeout=15 if len(batch) > 1 else TIMEOUT)
        except Rejected as error:
            if error.code != DUPLICATE_IN_BATCH:
                raise
            return None

    async def _write(self, batch: list[Outgoing], timeout: float = TIMEOUT) -> Ack:
        try:
            answer = checked(await self._send(batch, timeout))
        except Rejected as error:
            if error.code in WRONG_SEQUENCE:
                raise Conflict(f"{self.prefix}{batch[0].subject} was changed by someone else") from error
            raise
        return Ack(answer["seq"], answer.get("duplicate", False))

    async def _send(self, batch: list[Outgoing], timeout: float) -> bytes:
        prefix, last = self.prefix, batch[-1]
        if len(batch) == 1:
            return await self.connection.request(prefix + last.subject, last.body, last.headers, (), timeout)
        mark = f"Nats-Batch-Id: {secrets.token_hex(6)}\r\nNats-Batch-Sequence: "
        frames = [
            frame(prefix + subject, body, f"{headers}{mark}{number}\r\n")
            for number, (subject, body, headers) in enumerate(batch[:-1], 1)
        ]
        headers = f"{last.headers}{mark}{len(batch)}\r\nNats-Batch-Commit: 1\r\n"
        async with self._batches:
            return await self.connection.request(prefix + last.subject, last.body, headers, frames, timeout)

    async def get(self, seq: int) -> Stored | None:
        """From the stream's leader, so never stale. `first` and `last` ask the leader too."""
        return await self._ask_leader(seq=seq)

    async def first(self, subject: str, start: int = 1) -> Stored | None:
        return await self._ask_leader(seq=start, next_by_subj=self.prefix + subject)

    async def last(self, subject: str) -> Stored | None:
        return await self._ask_leader(last_by_subj=self.prefix + subject)

    async def _ask_leader(self, **selector: Any) -> Stored | None:
        if not (answer := await self._tolerating(NO_MESSAGE, "MSG.GET", selector)):
            return None
        message = answer["message"]
        subject = message["subject"].removeprefix(self.prefix)
        return Stored(message["seq"], subject, base64.b64decode(message.get("data", "")))

    async def page(self, subject: str, start: int = 1, size: int = PAGE_MESSAGES) -> list[Stored]:
        """The next messages on a subject, from any replica: it may lag a moment behind the leader."""
        return await self._direct(
            next_by_subj=self.prefix + subject, seq=max(start, 1), batch=size, max_bytes=BATCH_BYTES
        )

    async def page_exactly(self, start: int, size: int = PAGE_MESSAGES) -> list[Stored]:
        """The messages from `start` on, beginning with that one. None if the leader does not have it."""
        page = await self.page(">", start, size)
        if page and page[0].seq == start:
            return page
        return [stored] if (stored := await self.get(start)) else []

    async def page_with_expiry(self, start: int) -> list[tuple[Stored, float]]:
        """For a stream whose messages are all `expiring`."""
        replies = await self._ask_replica(seq=start, batch=PAGE_MESSAGES, max_bytes=BATCH_BYTES)
        return [
            (stored, _stored_at(headers) + int(headers[b"Nats-TTL"]))
            for stored, (_, headers) in zip(self._stored(replies), replies, strict=True)
        ]

    async def scan(self, subject: str, start: int = 1) -> AsyncIterator[list[Stored]]:
        while page := await self.page(subject, start):
            yield page
            start = page[-1].seq + 1

    async def latest(self, subjects: list[str]) -> list[Stored]:
        """The last message of each of the subjects."""
        found: list[Stored] = []
        for some in batches(subjects, len):
            found += await self._direct(multi_last=[self.prefix + subject for subject in some])
        return found

    async def count(self, subject: str, start: int = 1) -> int:
        replies = await self._ask_replica(next_by_subj=self.prefix + subject, seq=start, batch=1)
        return 1 + int(replies[0][1][b"Nats-Num-Pending"]) if replies else 0

    async def _ask_replica(self, **request: Any) -> list[Reply]:
        subject, body = f"$JS.API.DIRECT.GET.{self.name}", msgspec.json.encode(request)
        return await once_known(lambda: self.connection.request_many(subject, body))

    async def _direct(self, **request: Any) -> list[Stored]:
        return self._stored(await self._ask_replica(**request))

    def _stored(self, replies: list[Reply]) -> list[Stored]:
        size = len(self.prefix)
        return [
            Stored(int(headers[b"Nats-Sequence"]), headers[b"Nats-Subject"][size:].decode(), body)
            for body, headers in replies
        ]

    async def purge_below(self, seq: int) -> None:
        if seq > 1:  # The server would take less for "no bound".
            await self._call("PURGE", {"seq": seq}, timeout=30)

    async def purge(self, subject: str, keep: int = 0) -> None:
        """Removes a subject's messages but the newest `keep`. The cost grows with the stream."""
        await self._call("PURGE", {"filter": self.prefix + subject, "keep": keep}, timeout=30)

    async def delete(self, seq: int) -> None:
        await self._tolerating(NO_MESSAGE, "MSG.DELETE", {"seq": seq, "no_erase": True})

    async def _tolerating(self, codes: set[int], call: str, arguments: dict[str, Any] | None) -> Any:
        try:
            return await self._call(call, arguments)
        except Rejected as error:
            if error.code not in codes:
                raise
            return None

    async def _call(self, call: str, arguments: dict[str, Any] | None, timeout: float = TIMEOUT) -> Any:
        return await self.connection.api(f"STREAM.{call}.{self.name}", arguments, timeout)


def _stored_at(headers: dict[bytes, bytes]) -> float:
    return datetime.fromisoformat(headers[b"Nats-Time-Stamp"].decode()).timestamp()


async def drop_streams(connection: Connection, names: Iterable[str]) -> None:
    for name in names:
        await Stream(connection, name, "").drop()


async def extents(connection: Connection, subject: str) -> dict[str, Extent]:
    """How much each stream under a subject holds, by its name. Raises Unavailable unless all answer."""
    held, leaderless = await reachable_extents(connection, subject)
    if leaderless:
        raise no_leader(min(leaderless))
    return held


async def reachable_extents(connection: Connection, subject: str) -> tuple[dict[str, Extent], set[str]]:
    """The extents of the streams that have a leader, and the names of the others."""
    held: dict[str, Extent] = {}
    leaderless: set[str] = set()
    while True:
        listed = len(held) + len(leaderless)
        answer = await connection.api("STREAM.LIST", {"subject": subject, "offset": listed}, timeout=10)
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


def following(seq: int) -> str:
    """The header by which a write fails unless the stream's last message had this sequence."""
    return f"Nats-Expected-Last-Sequence: {seq}\r\n"


def expiring(seconds: float) -> str:
    return f"Nats-TTL: {max(1, round(seconds))}\r\n"


def nanoseconds(seconds: float) -> int:
    return int(seconds * 1e9)


def batches(
    items: Iterable[T],
    size_of: Callable[[T], int],
    most_bytes: int = BATCH_BYTES,
    most_items: int = BATCH_MESSAGES,
) -> Iterator[list[T]]:
    """Cuts items into lists; by default such that each fits one atomic batch."""
    batch: list[T] = []
    size = 0
    for item in items:
        size += (own := size_of(item))
        if len(batch) == most_items or (batch and size > most_bytes):
            yield batch
            batch, size = [], own
        batch.append(item)
    if batch:
        yield batch
