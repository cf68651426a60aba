"""A namespace's Queues and Flows, as the operator stored them, kept current in memory."""

import asyncio
from collections.abc import Callable, Collection
from typing import Any

from pydantic import ValidationError

from headrace.broker.errors import Conflict, NotFound, Unavailable
from headrace.broker.formats import FORMAT, FlowEntry, QueueEntry, Room, StorageEntry
from headrace.broker.layout import NO_FLOW, lane_of, name_of, token
from headrace.broker.nats.kv import KeyValue
from headrace.broker.nats.stream import expecting
from headrace.spec import QueueSpec, explain

_KINDS = {"queue": QueueEntry, "flow": FlowEntry, "storage": StorageEntry, "room": Room}
_NAMESPACE = "all"
_REBUILD = "rebuild the image on that of the installed release"


class Catalog:
    def __init__(self, kv: KeyValue) -> None:
        self.queues: dict[str, QueueEntry] = {}
        self.flows: dict[str, FlowEntry] = {}
        self.storages: dict[str, StorageEntry] = {}  # by queue; one outlives a Queue that keeps its jobs
        self._rooms: dict[str, Room] = {}
        self._entries: dict[str, dict[str, Any]] = {
            "queue": self.queues,
            "flow": self.flows,
            "storage": self.storages,
            "room": self._rooms,
        }
        self.listeners: list[Callable[[], None]] = []
        self._kv = kv
        self._revisions: dict[str, int] = {}
        self._origin = ""  # of the stream that the revisions are from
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
            try:
                self._specs[name] = QueueSpec.model_validate(self.queues[name].spec)
            except ValidationError as error:
                raise Unavailable(
                    f"this image does not understand queue {name!r}: {explain(error)}; {_REBUILD}"
                ) from None
        return self._specs[name]

    def epoch(self, queue: str) -> int:
        if (entry := self.storages.get(queue)) and entry.format == FORMAT:
            return entry.epoch
        if entry:
            raise Unavailable(
                f"queue {queue!r} is stored in format {entry.format}, and this image reads format {FORMAT}; "
                + _REBUILD
            )
        raise Unavailable(f"queue {queue!r} is being upgraded to a new stored format; try again shortly")

    def problem_with(self, queue: str) -> str | None:
        """Why this process cannot work on a queue that exists."""
        try:
            if queue in self.queues:
                self.queue_spec(queue)
                self.epoch(queue)
        except Unavailable as error:
            return str(error)
        return None

    @property
    def room(self) -> Room | None:
        return self._rooms.get(_NAMESPACE)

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

    def lanes_of(self, queue: str, flow: str) -> list[str]:
        """The lanes whose jobs are the flow's."""
        return [lane_of(flow), NO_FLOW] if flow == self.consumer_of(queue) else [lane_of(flow)]

    def is_held_up(self, queue: str, lanes: Collection[str]) -> bool:
        """Whether jobs that wait in place in these lanes stop a serial queue: they do if their flow runs."""
        flows = (flow.name for flow in self.flows_on(queue) if flow.active and not flow.problem)
        running = (lane for flow in flows for lane in self.lanes_of(queue, flow))
        return self.queue_spec(queue).workers == 1 and any(lane in lanes for lane in running)

    async def put_queue(self, name: str, entry: QueueEntry | None) -> None:
        if self.queues.get(name) != entry:
            await self._put(f"queue.{token(name)}", entry)

    async def put_flow(self, name: str, entry: FlowEntry | None) -> None:
        if self.flows.get(name) != entry:
            await self._put(f"flow.{token(name)}", entry)

    async def put_room(self, room: Room) -> None:
        await self._put(f"room.{_NAMESPACE}", room)

    async def stored_epoch(self, queue: str) -> int | None:
        """Asks NATS, so it is never out of date."""
        key = f"storage.{token(queue)}"
        entry, revision = await self._kv.get(key, StorageEntry)
        if entry:
            self._apply(key, entry, revision)
        return self.epoch(queue) if entry else None

    async def claim_epoch(self, queue: str) -> int:
        """Voids all earlier claims, and returns one for `set_epoch`. Raises Conflict as that does."""
        key = f"storage.{token(queue)}"
        return await self._kv.stream.append(key, b"", expecting(await self._revision_if_unset(queue)))

    async def set_epoch(self, queue: str, epoch: int, claim: int = 0) -> None:
        """Raises Conflict if the queue has one."""
        key, entry = f"storage.{token(queue)}", StorageEntry(epoch, FORMAT)
        revision = claim or await self._revision_if_unset(queue)
        self._apply(key, entry, await self._kv.put(key, entry, expect=revision))

    async def _revision_if_unset(self, queue: str) -> int:
        present, revision = await self._kv.get(f"storage.{token(queue)}", StorageEntry)
        if present:
            raise Conflict(f"queue {queue!r} has its streams already")
        return revision

    async def remove_epoch(self, queue: str) -> None:
        await self._put(f"storage.{token(queue)}", None)

    async def _put(self, key: str, entry: object) -> None:
        self._apply(key, entry, await self._kv.put(key, entry))

    async def _follow(self) -> None:
        while True:
            try:
                await self._follow_once()
            except Unavailable:
                await asyncio.sleep(0.25)

    async def _follow_once(self) -> None:
        unseen = dict(self._revisions)
        async with self._kv.tail(*(f"{kind}.*" for kind in _KINDS)) as tail:
            if self._origin not in ("", tail.origin) or tail.end < max(unseen.values(), default=0):
                unseen = dict.fromkeys(unseen, 0)  # NATS has lost its volume, and counts from the start.
                self._revisions |= unseen
            self._origin = tail.origin
            while True:
                if tail.caught_up:
                    while unseen:  # Removed while we were not watching.
                        key, revision = unseen.popitem()
                        self._apply(key, None, revision)
                    self._loaded.set()
                    for listener in self.listeners:
                        asyncio.get_running_loop().call_soon(listener)
                for stored in await tail.read():
                    unseen.pop(key := stored.subject, None)
                    kind: Any = _KINDS[key.partition(".")[0]]
                    self._apply(key, self._kv.value_of(stored, kind), stored.seq)

    def _apply(self, key: str, entry: Any, revision: int) -> None:
        if revision < self._revisions.get(key, 0):
            return
        self._revisions[key] = revision
        kind, name = key.split(".")
        entries = self._entries[kind]
        if entry is None:
            entries.pop(name_of(name), None)
        else:
            entries[name_of(name)] = entry
        if kind == "queue":
            self._specs.pop(name_of(name), None)
        elif kind == "flow":
            self._by_queue = None
