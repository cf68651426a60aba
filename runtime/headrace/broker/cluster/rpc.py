"""What a queue's pods and the gateway say to each other. None of it is stored."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from headrace.broker.errors import Unavailable
from headrace.broker.formats import Running
from headrace.broker.nats.connection import TIMEOUT, Link
from headrace.broker.nats.protocol import frame
from headrace.broker.nats.stream import Stored
from headrace.broker.storage import QueueStorage

T = TypeVar("T")


class Run(Struct, array_like=True, gc=False):
    """A job to run, or a batch of them."""

    flow: str
    jobs: list[Stored]
    attempt: int = 0  # 0: as the envelope says
    deaths: int = 0
    batch: bool = False


class Sync(Struct, tag=True):
    """A dispatcher begins a term. The answer lists the pod's unrecorded runs."""

    term: int


class Synced(Struct):
    runs: list[Running] | None  # None: the pod has accepted a later term


class Assign(Struct, tag=True):
    """Runs to start. The answer says whether the pod took them."""

    term: int
    runs: list[Run]
    mark: bool  # Write them into the seat first: one of them may kill the pod.


class Cancel(Struct, tag=True):
    seq: int


class Trial(Struct, tag=True):
    """A test run of a deployed flow, past the queue. The answer is its record, as JSON."""

    flow: str
    input: bytes
    params: bytes
    sample: int
    dry_run: bool


Call = Sync | Assign | Cancel | Trial


async def to_seat(
    storage: QueueStorage, seat: str, call: Call, answer: type[T], timeout: float = TIMEOUT
) -> T:
    reply = await storage.link.request(
        f"{storage.names.calls}.{seat}", msgspec.msgpack.encode(call), timeout=timeout
    )
    return msgspec.msgpack.decode(reply, type=answer)


@contextlib.asynccontextmanager
async def answering(
    storage: QueueStorage, seat: str, answer: Callable[[Call], Awaitable[Any]]
) -> AsyncIterator[None]:
    """Answers the calls to one seat, each in a task of its own, begun in the order of arrival."""
    tasks: set[asyncio.Task[None]] = set()

    async def respond(reply: str, body: bytes) -> None:
        with contextlib.suppress(Unavailable):  # The caller times out.
            result = await answer(_read_call(body))
            storage.link.send([frame(reply, msgspec.msgpack.encode(result))])

    def receive(_: bytes, reply: bytes, body: bytes, __: bytes | None) -> None:
        tasks.add(task := asyncio.create_task(respond(reply.decode(), body)))
        task.add_done_callback(tasks.discard)

    try:
        async with listening(storage.link, f"{storage.names.calls}.{seat}", receive):
            yield
    finally:
        for task in tasks:
            task.cancel()


@contextlib.asynccontextmanager
async def listening(link: Link, subject: str, receive: Callable[..., None]) -> AsyncIterator[None]:
    subscription = await link.nats.listen(subject, receive)
    try:
        yield
    finally:
        await link.nats.stop_listening(subscription)


_read_call: Callable[[bytes], Call] = msgspec.msgpack.Decoder(Call).decode
