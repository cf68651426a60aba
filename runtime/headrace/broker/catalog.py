"""A namespace's Queues and Flows, as the operator stored them, kept current in memory."""

import asyncio
from collections.abc import Callable
from typing import Any

from headrace.broker.errors import NotFound, Unavailable
from headrace.broker.formats import FlowEntry, Parked, QueueEntry
from headrace.broker.layout import name_of, token
from headrace.broker.nats.kv import Table
from headrace.spec import QueueSpec


class Catalog:
    def __init__(self, table: Table) -> None:
        self.queues: dict[str, QueueEntry] = {}
        self.flows: dict[str, FlowEntry] = {}
        self.listeners: list[Callable[[], None]] = []
        self._table = table
        self._revisions: dict[str, int] = {}
        self._specs: dict[str, QueueSpec] = {}
        self._by_queue: dict[str, list[FlowEntry]] | None = None
        self._loaded = asyncio.Event()
        self._watcher: asyncio.Task[None] | None = None

    async def watch(self) -> None:
        """Returns once the catalog is loaded, and keeps it current until `close`."""
        if self._loaded.is_set():
            return
        self._watcher = self._watcher or asyncio.create_task(self._follow())
        try:
            async with asyncio.timeout(5):
                await self._loaded.wait()
        except TimeoutError:
            raise Unavailable("the namespace's queues cannot be read from NATS yet") from None

    async def close(self) -> None:
        if self._watcher:
            self._watcher.cancel()
            await asyncio.wait([self._watcher])

    def queue_spec(self, name: str) -> QueueSpec:
        if name not in self._specs:
            if name not in self.queues:
                raise NotFound(f"there is no queue {name!r} in this namespace")
            self._specs[name] = QueueSpec.model_validate(self.queues[name].spec)
        return self._specs[name]

    def flow(self, name: str) -> FlowEntry:
        if name not in self.flows:
            raise NotFound(f"there is no flow {name!r} in this namespace")
        return self.flows[name]

    def flows_on(self, queue: str) -> list[FlowEntry]:
        if self._by_queue is None:
            self._by_queue = {}
            for flow in self.flows.values():
                self._by_queue.setdefault(flow.queue, []).append(flow)
        return self._by_queue.get(queue, [])

    def consumer_of(self, queue: str) -> str | None:
        """The flow that takes the queue's messages: of its active flows with `consume`, the first by name."""
        return min(
            (flow.name for flow in self.flows_on(queue) if flow.active and flow.consumes), default=None
        )

    def is_barred(self, queue: str, parked: Parked) -> bool:
        """Whether a job that waits in place holds up the whole queue: it is serial, and the flow active."""
        runs = (flow.name for flow in self.flows_on(queue) if flow.active and not flow.problem)
        return self.queue_spec(queue).workers == 1 and any(name in parked.flows for name in runs)

    async def put_queue(self, name: str, entry: QueueEntry | None) -> None:
        if self.queues.get(name) != entry:
            await self._put(f"queue.{token(name)}", entry)

    async def put_flow(self, name: str, entry: FlowEntry | None) -> None:
        if self.flows.get(name) != entry:
            await self._put(f"flow.{token(name)}", entry)

    async def _put(self, key: str, entry: QueueEntry | FlowEntry | None) -> None:
        self._apply(key, entry, await self._table.put(key, entry))

    async def _follow(self) -> None:
        while True:
            try:
                await self._follow_once()
            except Unavailable:
                await asyncio.sleep(0.25)

    async def _follow_once(self) -> None:
        unseen = dict(self._revisions)
        async with self._table.tail("queue.*", "flow.*") as tail:
            while True:
                if tail.caught_up:
                    while unseen:  # Removed while we were not watching.
                        key, revision = unseen.popitem()
                        self._apply(key, None, revision)
                    self._loaded.set()
                    for listener in self.listeners:
                        asyncio.get_running_loop().call_soon(listener)
                for stored in await tail.read():
                    key = self._table.key_of(stored)
                    unseen.pop(key, None)
                    kind: Any = QueueEntry if key.startswith("queue.") else FlowEntry
                    self._apply(key, self._table.value_of(stored, kind), stored.seq)

    def _apply(self, key: str, entry: Any, revision: int) -> None:
        if revision < self._revisions.get(key, 0):
            return
        self._revisions[key] = revision
        kind, name = key.split(".")
        entries: dict[str, Any] = self.queues if kind == "queue" else self.flows
        if entry is None:
            entries.pop(name_of(name), None)
        else:
            entries[entry.name] = entry
        if kind == "queue":
            self._specs.pop(name_of(name), None)
        else:
            self._by_queue = None
