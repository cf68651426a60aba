"""Sends what runs have published. Runs that end together share one write per target."""

import asyncio
from collections.abc import Iterable

from headrace.broker.errors import NotFound, Refused, Unavailable
from headrace.broker.layout import digest
from headrace.broker.nats.stream import batches
from headrace.broker.queue.intake import NewJob
from headrace.broker.store import Store
from headrace.engine import Publish

Target = tuple[str, str | None]  # a queue, and the flow unless it is for the queue's consumer


class Courier:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._boarding: dict[Target, tuple[list[NewJob], asyncio.Task[None]]] = {}
        self._roads: dict[Target, asyncio.Lock] = {}

    async def send(self, outbox: Iterable[Publish], sender: str) -> None:
        """Stores every message in order. Raises NotFound or Refused before any is sent.

        `sender` is the same when a job runs again, so that what it sent before a crash is not doubled.
        """
        addresses: dict[tuple[str | None, str | None], Publish] = {}
        for batch in batches(outbox, _size):
            addresses |= {(publish.queue, publish.flow): publish for publish in batch}
            if len(batch) > 100:
                await asyncio.sleep(0)
        targets = {address: await self._target(publish) for address, publish in addresses.items()}
        for numbered in batches(enumerate(outbox), lambda each: _size(each[1])):
            loads: dict[Target, list[NewJob]] = {}
            for number, publish in numbered:
                token = f"{sender}.{number}.{digest(publish.message)}"
                job = NewJob(publish.message, publish.key, publish.id, publish.delay, token=token)
                loads.setdefault(targets[publish.queue, publish.flow], []).append(job)
            for target, jobs in loads.items():
                await asyncio.shield(self._board(target, jobs))

    async def _target(self, publish: Publish) -> Target:
        catalog = self._store.catalog
        queue = publish.queue or catalog.flow(publish.flow or "").queue
        if not catalog.queue_spec(queue).active:
            await self._store.intake(queue).refuse([NewJob(publish.message, id=publish.id)], publish.flow)
        return queue, publish.flow

    def _board(self, target: Target, jobs: list[NewJob]) -> asyncio.Task[None]:
        if target not in self._boarding:
            self._boarding[target] = [], asyncio.create_task(self._deliver(target))
        load, delivery = self._boarding[target]
        load += jobs
        return delivery

    async def _deliver(self, target: Target) -> None:
        queue, flow = target
        async with self._roads.setdefault(target, asyncio.Lock()):
            jobs, _ = self._boarding.pop(target)
            while True:
                self._store.catalog.queue_spec(queue)  # If it was deleted meanwhile, it may never answer.
                try:
                    await self._store.intake(queue).store(jobs, flow)
                except Unavailable:
                    await asyncio.sleep(0.2)
                else:
                    return


UNDELIVERABLE = (NotFound, Refused, Unavailable)


def _size(publish: Publish) -> int:
    return len(publish.message)
