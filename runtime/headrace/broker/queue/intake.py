"""How jobs get into a queue."""

import asyncio
import secrets
import time
from collections.abc import Sequence
from typing import Any

from msgspec import Raw, Struct

from headrace.broker.catalog import Catalog
from headrace.broker.errors import Full, Refused
from headrace.broker.formats import NULL, Attempt, Envelope, encode
from headrace.broker.layout import NO_KEY, REPEAT_WINDOW, digest, lane_of, place_of
from headrace.broker.nats.protocol import frame
from headrace.broker.nats.stream import Outgoing, Stream, batches, expiring, once_by
from headrace.broker.queue.admission import Allowance
from headrace.broker.queue.journal import record_aside
from headrace.broker.storage import QueueStorage
from headrace.language import json
from headrace.spec.runs import Failure, FailureKind, Outcome, moment

REFUSALS_RECORDED = 100  # per request


class NewJob(Struct, gc=False):
    message: bytes | Raw  # JSON, already checked
    key: str | None = None
    id: str | None = None  # a user's: the job is stored once in the queue's `dedupeWindow`
    delay: float = 0.0
    params: dict[str, Any] | None = None
    headers: dict[str, str] | None = None
    scheduled_at: float | None = None
    token: str | None = None  # ours: a job that is sent again soon, after a lost answer, is stored once


class Receipt(Struct, gc=False):
    id: str
    duplicate: bool = False


class Intake:
    def __init__(self, storage: QueueStorage, catalog: Catalog, wake_subject: str) -> None:
        self._storage = storage
        self._catalog = catalog
        self._wake_subject = wake_subject
        self._woke_at = 0.0
        self._door = asyncio.Lock()
        self._allowance = Allowance(storage)

    async def submit(self, jobs: Sequence[NewJob], flow: str | None, once: str | None) -> list[Receipt]:
        """Takes a sender's jobs, unless the queue is inactive or they would pass `maxWaiting`."""
        spec = self._catalog.queue_spec(self._storage.name)
        if not spec.active:
            await self.refuse(jobs, flow)
        if not self._allowance.take(len(jobs), spec.max_waiting):
            async with self._door:  # Near the limit, requests are counted and stored one at a time.
                room = await self._allowance.recount(spec.max_waiting)
                if len(jobs) > room:
                    raise Full(
                        f"queue {self._storage.name!r} has room for {max(room, 0)} more jobs under its "
                        f"maxWaiting of {spec.max_waiting}; let it drain, or raise the limit"
                    )
                if not self._allowance.take(len(jobs), spec.max_waiting):
                    return await self.store(jobs, flow, once)
        return await self.store(jobs, flow, once)

    async def refuse(self, jobs: Sequence[NewJob], flow: str | None) -> None:
        reason = f"queue {self._storage.name!r} is inactive; set its spec.active to true"
        now, failure = time.time(), Failure(FailureKind.PERMANENT, reason, reason)
        flow = flow or self._catalog.consumer_of(self._storage.name)
        refusals = [
            Attempt(
                job.id or secrets.token_hex(8),
                flow,
                0,
                Outcome.REFUSED,
                now,
                now,
                now,
                [],
                [],
                failure=failure,
            )
            for job in jobs[:REFUSALS_RECORDED]
        ]
        await record_aside(self._storage, refusals)
        raise Refused(reason)

    async def store(self, jobs: Sequence[NewJob], flow: str | None, once: str | None = None) -> list[Receipt]:
        """Stores jobs in order, however full the queue. Sent again with the same `once`, none repeats."""
        prefix = digest(once)[:16] if once else secrets.token_hex(8)
        receipts: list[Receipt] = []
        for batch in batches(jobs, lambda job: len(job.message)):
            ids = [job.id or f"{prefix}{number:x}" for number, job in enumerate(batch, len(receipts))]
            if any(job.id or job.token or job.delay != batch[0].delay for job in batch):
                receipts += map(Receipt, ids, await self._store_each_once(batch, ids, flow))
            else:
                await self._store_together(batch, ids, flow, once_by(ids[0]) if once else "")
                receipts += map(Receipt, ids)
        self.wake()
        return receipts

    async def _store_together(
        self, jobs: list[NewJob], ids: list[str], flow: str | None, header: str
    ) -> None:
        messages = self._messages(jobs, ids, flow)
        messages[0] = messages[0]._replace(headers=messages[0].headers + header)
        await self._stream_for(jobs[0]).append_batch(messages)

    async def _store_each_once(self, jobs: list[NewJob], ids: list[str], flow: str | None) -> list[bool]:
        """Says of each job whether it is a duplicate."""
        window = self._catalog.queue_spec(self._storage.name).dedupe_window.total_seconds()
        markers = [job.id and f"{self._storage.names.ids}.{digest(job.id)}" for job in jobs]
        wanted = sorted({marker for marker in markers if marker})
        known = {stored.subject for stored in await self._storage.ids.latest(wanted)} if wanted else set()
        unmarked = [marker for marker in wanted if marker not in known]
        # The server settles races between senders. It must not remember an id for longer than its marker.
        period = time.time() // window if window < REPEAT_WINDOW else 0
        fresh: dict[Stream, dict[int, Outgoing]] = {}
        for index, message in enumerate(self._messages(jobs, ids, flow)):
            job, marker = jobs[index], markers[index]
            if marker in known:
                continue
            if marker:
                known.add(marker)
            if token := f"{marker}.{period}" if marker else job.token:
                message = message._replace(headers=message.headers + once_by(digest(token)))
            fresh.setdefault(self._stream_for(job), {})[index] = message
        duplicates = [True] * len(jobs)
        for stream, messages in fresh.items():
            for index, repeated in zip(messages, await stream.append_all(messages.values()), strict=True):
                duplicates[index] = repeated and bool(jobs[index].id)
        # Last: if we die before this, the sender tries again and the server still knows the id.
        await self._storage.ids.append_all(Outgoing(marker, b"", expiring(window)) for marker in unmarked)
        return duplicates

    def _stream_for(self, job: NewJob) -> Stream:
        return self._storage.timers if job.delay else self._storage.line

    def _messages(self, jobs: list[NewJob], ids: list[str], flow: str | None) -> list[Outgoing]:
        now, lane = time.time(), f"{self._storage.names.line}.{lane_of(flow)}."
        messages = []
        for job, id in zip(jobs, ids, strict=True):
            params = Raw(json.dumps(job.params)) if job.params else NULL
            envelope = Envelope(id, now, Raw(job.message), job.key, params, job.headers, job.scheduled_at)
            subject = lane + (NO_KEY if job.key is None else digest(job.key))
            if job.delay:
                envelope.due_at = now + job.delay
                messages.append(timer(self._storage, subject, envelope, secrets.token_hex(8)))
            else:
                messages.append(Outgoing(subject, encode(envelope)))
        return messages

    def wake(self) -> None:
        """Hints to the operator that a queue with no pods may need one."""
        if time.monotonic() > self._woke_at + 1 and self._storage.link.nats.is_connected:
            self._woke_at = time.monotonic()
            self._storage.link.send([frame(self._wake_subject, self._storage.name.encode())])


def timer(storage: QueueStorage, subject: str, envelope: Envelope, nonce: str) -> Outgoing:
    """The message that makes NATS put a job in the line, under `subject`, at its `due_at`."""
    assert envelope.due_at is not None
    place, timers = ".".join(place_of(subject)), storage.names.timers
    headers = (
        f"Nats-Schedule: @at {moment(envelope.due_at).isoformat()}\r\n"
        f"Nats-Schedule-Target: {timers}.due.{place}\r\n"
    )
    return Outgoing(f"{timers}.at.{nonce}.{place}", encode(envelope), headers)
