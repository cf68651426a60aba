"""What a queue's pods, its dispatcher and the gateway say to each other. None of it is stored."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from headrace.broker.errors import Unavailable
from headrace.broker.formats import envelope_of
from headrace.broker.layout import batch_id
from headrace.broker.nats.connection import TIMEOUT
from headrace.broker.nats.stream import Stored
from headrace.broker.queue.events import Running
from headrace.broker.storage import QueueStorage
from headrace.spec.runs import JobState

T = TypeVar("T")

DISPATCHER = "dispatcher"  # the address of whoever leads; a pod's is its lease


class Run(Struct, array_like=True, gc=False):
    """A job to run, or a batch of them."""

    flow: str
    lane: str
    jobs: list[Stored]
    batch: bool = False
    attempt: int = 0  # 0: as the envelope says
    crashes: int = 0
    interruptions: int = 0

    def size(self) -> int:
        """About the bytes that it takes in a call, and at least those that its start takes in the journal."""
        return sum(len(job.body) + 100 for job in self.jobs)

    def describe(self, started_at: float) -> Running:
        envelopes = [envelope_of(job) for job in self.jobs]
        ids = [envelope.id for envelope in envelopes]
        return Running(
            batch_id(ids) if self.batch else ids[0],
            self.flow,
            self.attempt or envelopes[0].attempt,
            envelopes[0].queued_at,
            started_at,
            [job.seq for job in self.jobs],
            [job.subject for job in self.jobs],
            [envelope.birth or job.seq for envelope, job in zip(envelopes, self.jobs, strict=True)],
            ids if self.batch else None,
        )


# To a pod.


class Sync(Struct, tag=True):
    """Asks the pod to write `Synced`."""

    ticket: int


class Assign(Struct, tag=True):
    """Runs to start. The answer says whether the pod took them."""

    ticket: int
    runs: list[Run]


class Stop(Struct, tag=True):
    """Ends the run that has this job. The answer says whether there was one."""

    seq: int


class TestRun(Struct, tag=True):
    """A run of a deployed flow, past the queue. The answer is its record, as JSON."""

    flow: str
    input: bytes
    params: bytes
    sample: int
    dry_run: bool


# To the dispatcher. Each is harmless when repeated.


class Settle(Struct, tag=True):
    """Brings the stored jobs and counts up to date. The answer is the sequence of the next dead job."""


class Cancel(Struct, tag=True):
    """The answer is the state that the job was in, or None if it has finished or moved."""

    seq: int
    subject: str
    record: bytes  # the `Attempt` to write for it, as JSON


class Purge(Struct, tag=True):
    """The answer, here and below, is the number of jobs."""

    states: list[JobState]
    ends: dict[int, int]  # of the streams, when it was asked for


class Redrive(Struct, tag=True):
    subjects: dict[int, str]  # of the jobs, by sequence
    to: str | None
    more: bool  # Further jobs of the backlog are about to be moved.


Call = Sync | Assign | Stop | TestRun
Command = Settle | Cancel | Purge | Redrive


class _Answer(Struct, array_like=True):
    value: msgspec.Raw
    error: str | None = None


def call(
    storage: QueueStorage, address: str, request: Call | Command, answer: type[T], timeout: float = TIMEOUT
) -> asyncio.Task[T]:
    """Sends at once, so calls to one address arrive in the order in which they were made."""
    body = msgspec.msgpack.encode(request)
    reply = storage.connection.request(f"{storage.calls}.{address}", body, timeout=timeout)
    return asyncio.create_task(_read_answer(reply, answer))


async def _read_answer(reply: Awaitable[bytes], kind: type[T]) -> T:
    answer = msgspec.msgpack.decode(await reply, type=_Answer)
    if answer.error:
        raise Unavailable(answer.error)
    return msgspec.msgpack.decode(answer.value, type=kind)


@contextlib.asynccontextmanager
async def answering(
    storage: QueueStorage, address: str, answer: Callable[[Any], Awaitable[Any]]
) -> AsyncIterator[None]:
    """Answers the calls to one address, each in a task of its own, begun in the order of arrival."""
    tasks: dict[asyncio.Task[None], None] = {}  # in the order of arrival

    async def respond(reply: str, body: bytes) -> None:
        result: tuple[Any, str | None] = None, "the call was cut short; try again"
        try:
            result = await answer(_read_request(body)), None
        except Unavailable as error:
            result = None, str(error)
        finally:
            with contextlib.suppress(Unavailable):  # The caller times out.
                storage.connection.publish(reply, msgspec.msgpack.encode(result))

    def receive(_: bytes, reply: bytes, body: bytes, __: bytes | None) -> None:
        tasks[task := asyncio.create_task(respond(reply.decode(), body))] = None
        task.add_done_callback(tasks.pop)

    try:
        async with storage.connection.listening(f"{storage.calls}.{address}", receive):
            yield
    finally:
        for task in tasks:
            task.cancel()


_read_request: Callable[[bytes], Call | Command] = msgspec.msgpack.Decoder(Call | Command).decode
