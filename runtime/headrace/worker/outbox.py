"""Sends what runs have published. Runs that end together share one write per target."""

import asyncio
from collections import Counter
from collections.abc import Iterable

from headrace.broker.errors import NoRoom, NotFound, Refused, Unavailable
from headrace.broker.layout import digest
from headrace.broker.nats.stream import batches
from headrace.broker.queue.intake import NewJob, Receipt
from headrace.broker.store import Store
from headrace.broker.tasks import persistently
from headrace.engine import Publish

Target = tuple[str, str | None]  # a queue, and the flow unless it is for the queue's consumer

UNDELIVERABLE = (NotFound, Refused, Unavailable, NoRoom)
ROOM_PATIENCE = 10.0  # seconds for which a run waits for room on the disk


class Outbox:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._pending: dict[Target, tuple[list[NewJob], asyncio.Task[list[Receipt]]]] = {}
        self._writing: dict[Target, asyncio.Lock] = {}

    async def send(self, publishes: Iterable[Publish], sender: str) -> Counter[str]:
        """Stores every message in order, and counts each step's duplicates.

        NotFound, Refused and NoRoom are raised before any is sent. `sender` is the same when a job runs
        again, so that what it sent before a crash is not doubled.
        """
        addresses: dict[tuple[str | None, str | None], Publish] = {}
        count = size = 0
        for batch in batches(publishes, _size):
            addresses |= {(publish.queue, publish.flow): publish for publish in batch}
            count, size = count + len(batch), size + sum(map(_size, batch))
            if len(batch) > 100:
                await asyncio.sleep(0)
        targets = {address: await self._target(publish) for address, publish in addresses.items()}
        await persistently(lambda: self._store.flow_room.reserve(count, size, ROOM_PATIENCE))
        duplicates: Counter[str] = Counter()
        for numbered in batches(enumerate(publishes), lambda each: _size(each[1])):
            by_target: dict[Target, list[tuple[int, Publish]]] = {}
            for number, publish in numbered:
                by_target.setdefault(targets[publish.queue, publish.flow], []).append((number, publish))
            for target, some in by_target.items():
                receipts = await self._store_with_others(
                    target, [_job(each, f"{sender}.{n}") for n, each in some]
                )
                duplicates.update(
                    each.step for (_, each), r in zip(some, receipts, strict=True) if r.duplicate
                )
        return duplicates

    async def _target(self, publish: Publish) -> Target:
        catalog = self._store.catalog
        queue = publish.queue or catalog.flow(publish.flow or "").queue
        if not catalog.queue_spec(queue).active:
            await self._store.intake(queue).refuse([NewJob(publish.message, id=publish.id)], publish.flow)
        return queue, publish.flow

    async def _store_with_others(self, target: Target, jobs: list[NewJob]) -> list[Receipt]:
        if target not in self._pending:
            self._pending[target] = [], asyncio.create_task(self._write(target))
        pending, write = self._pending[target]
        start = len(pending)
        pending += jobs
        return (await asyncio.shield(write))[start : start + len(jobs)]

    async def _write(self, target: Target) -> list[Receipt]:
        queue, flow = target
        async with self._writing.setdefault(target, asyncio.Lock()):
            jobs, _ = self._pending.pop(target)
            while True:
                self._store.catalog.queue_spec(queue)  # If it was deleted meanwhile, it may never answer.
                try:
                    return await self._store.intake(queue).store(jobs, flow)
                except Unavailable:
                    await asyncio.sleep(0.2)


def _job(publish: Publish, sender: str) -> NewJob:
    token = f"{sender}.{digest(publish.message)}"
    return NewJob(publish.message, publish.key, publish.id, publish.delay, token=token)


def _size(publish: Publish) -> int:
    return len(publish.message)
