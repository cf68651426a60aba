"""How jobs get into a queue."""

import asyncio
import contextlib
import secrets
import time
from collections.abc import Sequence
from typing import Any

from msgspec import Raw, Struct

from headrace.broker.catalog import Catalog
from headrace.broker.errors import Full, Refused, Unavailable
from headrace.broker.formats import NULL, Envelope, encode
from headrace.broker.layout import NO_FLOW, NO_KEY, digest, lane_of, ref_of, token
from headrace.broker.nats.stream import Outgoing, Stream, batches, expiring, once_by
from headrace.broker.queue.admission import Admission
from headrace.broker.queue.events import Attempt
from headrace.broker.queue.journal import record_refusals
from headrace.broker.storage import REPEAT_WINDOW, QueueStorage
from headrace.language import json
from headrace.spec.runs import Failure, FailureKind, Outcome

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
    """`ref` names the job alone. For a duplicate it is the earlier job's, if that is known."""

    id: str
    duplicate: bool = False
    ref: str | None = None


class Intake:
    def __init__(self, storage: QueueStorage, catalog: Catalog) -> None:
        self.storage = storage
        self._catalog = catalog
        self._woke_at = -1.0
        self._near_limit = asyncio.Lock()
        self._admissions: dict[tuple[str, ...], Admission] = {}

    async def submit(self, jobs: Sequence[NewJob], flow: str | None, once: str | None) -> list[Receipt]:
        """Takes a sender's jobs, unless the queue is inactive or their flow's would pass `maxWaiting`."""
        name = self.storage.name
        spec = self._catalog.queue_spec(name)
        if not spec.active:
            await self.refuse(jobs, flow)
        admission = self._admission(flow or self._catalog.consumer_of(name))
        if not admission.take(len(jobs), spec.max_waiting):
            async with self._near_limit:  # Requests are then counted and stored one at a time.
                room = await admission.recount(spec.max_waiting, len(jobs))
                if len(jobs) > room:
                    raise Full(
                        f"queue {name!r} has room for {max(room, 0)} more jobs of this flow under its "
                        f"maxWaiting of {spec.max_waiting}; let it drain, or raise the limit"
                    )
                if not admission.take(len(jobs), spec.max_waiting):
                    return await self.store(jobs, flow, once)
        return await self.store(jobs, flow, once)

    def _admission(self, flow: str | None) -> Admission:
        lanes = tuple(self._catalog.lanes_of(self.storage.name, flow)) if flow else (NO_FLOW,)
        if lanes not in self._admissions:
            self._admissions[lanes] = Admission(self.storage, lanes)
        return self._admissions[lanes]

    async def refuse(self, jobs: Sequence[NewJob], flow: str | None) -> None:
        reason = f"queue {self.storage.name!r} is inactive; set its spec.active to true"
        now, failure = self.storage.connection.now(), Failure(FailureKind.PERMANENT, reason, reason)
        flow = flow or self._catalog.consumer_of(self.storage.name)
        ids = (job.id or secrets.token_hex(8) for job in jobs[:REFUSALS_RECORDED])
        refusals = [
            Attempt(id, flow, 0, Outcome.REFUSED, now, now, now, [], [], failure=failure) for id in ids
        ]
        await record_refusals(self.storage, refusals)
        raise Refused(reason)

    async def store(self, jobs: Sequence[NewJob], flow: str | None, once: str | None = None) -> list[Receipt]:
        """Stores jobs in order, however full the queue. Sent again with the same `once`, none repeats."""
        prefix = digest(once)[:16] if once else secrets.token_hex(8)
        receipts: list[Receipt] = []
        for batch in batches(jobs, lambda job: len(job.message)):
            ids = [job.id or f"{prefix}{number:x}" for number, job in enumerate(batch, len(receipts))]
            if any(job.id or job.token or job.delay != batch[0].delay for job in batch):
                receipts += await self._store_each_once(batch, ids, flow)
            else:
                receipts += await self._store_together(batch, ids, flow, once_by(ids[0]) if once else "")
        self.wake()
        return receipts

    async def _store_together(
        self, jobs: list[NewJob], ids: list[str], flow: str | None, header: str
    ) -> list[Receipt]:
        messages = self._messages(jobs, ids, flow)
        messages[0] = messages[0]._replace(headers=header)
        seqs = await self._stream_for(jobs[0]).append_batch(messages)
        return [Receipt(id, False, ref_of(seq, id)) for seq, id in zip(seqs, ids, strict=True)]

    async def _store_each_once(self, jobs: list[NewJob], ids: list[str], flow: str | None) -> list[Receipt]:
        window = self._catalog.queue_spec(self.storage.name).dedupe_window.total_seconds()
        markers = [self._marker(job.id, flow) if job.id else "" for job in jobs]
        refs = await self._known_refs({job.id for job in jobs if job.id}, flow)
        # The server settles races between senders. It must not remember an id for longer than its marker.
        period = self.storage.connection.now() // window if window < REPEAT_WINDOW else 0
        fresh: dict[Stream, dict[int, Outgoing]] = {}
        unmarked: list[str] = []
        for index, message in enumerate(self._messages(jobs, ids, flow)):
            job, marker = jobs[index], markers[index]
            if marker in refs:
                continue
            if marker:
                refs[marker] = None
                unmarked.append(marker)
            if repeat := f"{marker}.{period}" if marker else job.token:
                message = message._replace(headers=once_by(digest(repeat)))
            fresh.setdefault(self._stream_for(job), {})[index] = message
        stored: dict[int, Receipt] = {}
        for stream, messages in fresh.items():
            for index, ack in zip(messages, await stream.append_all(messages.values()), strict=True):
                ref = refs[markers[index]] = ref_of(ack.seq, ids[index])
                stored[index] = Receipt(ids[index], ack.duplicate and bool(jobs[index].id), ref)
        # Last: if we die before this, the sender tries again and the server still knows the id.
        await self.storage.namespace.ids.append_all(
            Outgoing(marker, (refs[marker] or "").encode(), expiring(window)) for marker in unmarked
        )
        return [stored.get(index) or Receipt(id, True, refs[markers[index]]) for index, id in enumerate(ids)]

    async def _known_refs(self, ids: set[str], flow: str | None) -> dict[str, str | None]:
        """By marker, for the ids that were stored within the window.

        A marker of format 1 has no ref, and stands for all of the queue's flows.
        """
        markers = {self._marker(id, None): self._marker(id, flow) for id in ids}
        found = await self.storage.namespace.ids.latest(sorted({*markers, *markers.values()}))
        refs: dict[str, str | None] = {markers[each.subject]: None for each in found if not each.body}
        return refs | {each.subject: each.body.decode() for each in found if each.body}

    def _marker(self, id: str, flow: str | None) -> str:
        return f"{token(self.storage.name)}.{digest(id)}" + (f".{lane_of(flow)}" if flow else "")

    def _stream_for(self, job: NewJob) -> Stream:
        return self.storage.delayed if job.delay else self.storage.backlog

    def _messages(self, jobs: list[NewJob], ids: list[str], flow: str | None) -> list[Outgoing]:
        now, lane = self.storage.connection.now(), f"{lane_of(flow)}."
        messages = []
        for job, id in zip(jobs, ids, strict=True):
            params = Raw(json.dumps(job.params)) if job.params else NULL
            envelope = Envelope(id, now, Raw(job.message), job.key, params, job.headers, job.scheduled_at)
            if job.delay:
                envelope.due_at = now + job.delay
            messages.append(
                Outgoing(lane + (NO_KEY if job.key is None else digest(job.key)), encode(envelope))
            )
        return messages

    def wake(self) -> None:
        """Hints to the operator that a queue with no pods may need one."""
        if time.monotonic() > self._woke_at + 1:
            self._woke_at = time.monotonic()
            with contextlib.suppress(Unavailable):
                self.storage.connection.publish(self.storage.namespace.wake, self.storage.name.encode())
