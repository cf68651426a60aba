"""One namespace in NATS, as the operator, the gateway and workers use it."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

from headrace.broker import migrations
from headrace.broker.catalog import Catalog
from headrace.broker.cluster import rpc
from headrace.broker.cluster.lease import living_pods
from headrace.broker.errors import Conflict, NoResponders, Outdated, Unavailable
from headrace.broker.formats import Flag, FlowEntry, FlowLock, LeaseReport, QueueEntry
from headrace.broker.layout import Log, digest, lane_of, lock_key, new_epoch, token
from headrace.broker.nats.connection import Connection
from headrace.broker.nats.kv import Values
from headrace.broker.nats.stream import drop_streams, extents
from headrace.broker.notices import Notices
from headrace.broker.queue.events import Fate
from headrace.broker.queue.intake import Intake, NewJob, Receipt
from headrace.broker.queue.journal_search import Journal
from headrace.broker.queue.snapshot import Snapshot
from headrace.broker.queue.stats import FlowStats, NamespaceStats, QueueStats, namespace_stats, queue_stats
from headrace.broker.queue.summary import Summary
from headrace.broker.room import RoomMeter
from headrace.broker.storage import NamespaceStorage, QueueStorage
from headrace.language import json

POD_PATIENCE = 120.0  # seconds for which a test run waits for a pod


class Store:
    """Call `prepare` (the operator) or `watch` (all others) first."""

    def __init__(self, connection: Connection, namespace: str) -> None:
        self.storage = NamespaceStorage(connection, namespace)
        self.catalog = Catalog(self.storage.kv)
        self.journal = Journal(self.storage, self.catalog)
        self.notices = Notices(self.storage)
        self.marks = Values(self.storage.kv, "mark")  # the operator's: trigger cursors and the like
        self.state = Values(self.storage.kv, "step")  # by flow and step
        self.sender_room = RoomMeter(self.storage, self.catalog, attrgetter("for_senders"))
        self.flow_room = RoomMeter(self.storage, self.catalog, attrgetter("for_flows"))
        self._intakes: dict[str, Intake] = {}

    async def prepare(self, replicas: int) -> None:
        await self.storage.ensure(replicas)
        await self.watch()

    async def watch(self) -> None:
        await self.catalog.watch()

    async def close(self) -> None:
        await self.catalog.close()

    async def drop(self) -> None:
        """Deletes all that the namespace has stored."""
        await self.close()
        connection = self.storage.connection
        await drop_streams(connection, await extents(connection, f"{self.storage.root}.>"))

    def queue(self, name: str) -> QueueStorage:
        """Raises NotFound, or Unavailable while the queue is being migrated."""
        self.catalog.queue_spec(name)
        return self.storage.queue(name, self.catalog.epoch(name))

    async def put_queue(self, entry: QueueEntry, replicas: int) -> None:
        """A queue of an earlier format gets its streams from the migration."""
        old = await migrations.old_queues(self.storage, entry.name)  # First: they go once the epoch is set.
        if epoch := await self.catalog.stored_epoch(entry.name):
            await self.storage.queue(entry.name, epoch).ensure(replicas)
        elif not old:
            await self.storage.drop_queue_streams(entry.name)  # An earlier try may have left some.
            storage = self.storage.queue(entry.name, new_epoch())
            await storage.ensure(replicas)
            await self.catalog.set_epoch(entry.name, storage.epoch)
        await self.catalog.put_queue(entry.name, entry)

    async def remove_queue(self, name: str, delete_data: bool) -> None:
        await self.catalog.put_queue(name, None)
        if delete_data:
            await migrations.drop_old_queue(self.storage, name)
            await self.catalog.remove_epoch(name)
            await self.storage.drop_queue_streams(name)
            await self.storage.ids.purge(f"{token(name)}.>")
            await self.storage.erase_live_keys(name)

    async def put_flow(self, entry: FlowEntry) -> None:
        await self.catalog.put_flow(entry.name, entry)

    async def remove_flow(self, name: str) -> None:
        await self.catalog.put_flow(name, None)

    async def stats(self) -> NamespaceStats:
        return await namespace_stats(self.storage, self.catalog)

    async def queue_stats(self, name: str) -> tuple[QueueStats, dict[str, FlowStats]]:
        return await queue_stats(self.queue(name), self.catalog)

    async def in_force(self, name: str, generation: int) -> bool:
        """Whether no job can start any more under settings older than this generation of the Queue."""
        storage = self.queue(name)
        if self.catalog.queues[name].generation < generation:
            return False
        return (await Summary.load(storage)).generation >= generation or not await living_pods(storage)

    async def on_wake(self, callback: Callable[[str], None]) -> None:
        """Calls back with a queue's name when it may have new work. A hint: it can be missed."""
        await self.storage.connection.nats.listen(
            self.storage.wake, lambda _, __, name, ___: callback(name.decode(errors="replace"))
        )

    async def is_running(self, flow: str) -> bool:
        """For a flow that keeps state."""
        lock, _ = await self.storage.kv.get(lock_key(flow), FlowLock)
        return bool(lock and (await self.storage.kv.get(lock.lease_key, LeaseReport))[0])

    async def has_unfinished(self, flow: str, published: bool = False) -> bool:
        """Whether a started run of the flow waits, runs or will restart; or also a message for it."""
        storage = self.queue(self.catalog.flow(flow).queue)
        lanes = self.catalog.lanes_of(storage.name, flow) if published else [lane_of(flow)]
        while True:
            with contextlib.suppress(Outdated):
                snapshot = await Snapshot.take(storage)
                logs = Log.BACKLOG, Log.DELAYED, Log.RESTARTS
                count = sum([await snapshot.count(log, lane) for log in logs for lane in lanes])
                retries = snapshot.state.retries.values()
                return count > sum(retry.fate is Fate.DEAD and retry.lane in lanes for retry in retries)

    async def submit(
        self, queue: str, jobs: Sequence[NewJob], flow: str | None = None, once: str | None = None
    ) -> list[Receipt]:
        """Stores messages for the queue's consumer, or runs of `flow`. Raises NotFound, Refused or Full."""
        return await self.intake(queue).submit(jobs, flow, once)

    def intake(self, queue: str) -> Intake:
        storage = self.queue(queue)
        if queue not in self._intakes or self._intakes[queue].storage is not storage:
            self._intakes[queue] = Intake(storage, self.catalog)
        return self._intakes[queue]

    async def test_run(
        self, flow: str, input: Any, params: dict[str, Any] | None, sample: int, dry_run: bool, timeout: float
    ) -> bytes:
        """Runs a deployed flow in one of its pods, past the queue, and returns the run's record as JSON."""
        storage = self.queue(self.catalog.flow(flow).queue)
        request = rpc.TestRun(flow, json.dumps(input), json.dumps(params), sample, dry_run)
        wanting = asyncio.create_task(self._want_pod(storage))
        try:
            deadline = time.monotonic() + POD_PATIENCE
            while time.monotonic() < deadline:
                for lease, pod in (await living_pods(storage)).items():
                    if not pod.draining and (flow in pod.flows or flow in pod.problems):
                        with contextlib.suppress(NoResponders):
                            return await rpc.call(storage, lease, request, bytes, timeout)
                await asyncio.sleep(0.1)
        finally:
            wanting.cancel()
        raise Unavailable(f"no pod of queue {storage.name!r} came up to run the test; see `headrace doctor`")

    async def _want_pod(self, storage: QueueStorage) -> None:
        while True:
            with contextlib.suppress(Unavailable):
                await storage.kv.put(storage.keys.wanted, Flag(time.time()), ttl=15)
                self.intake(storage.name).wake()
            await asyncio.sleep(5)

    async def reserve_turn(self, name: str, interval: float) -> float:
        """Books the next turn under a rate limit that pods share, and returns the seconds until it."""
        key, now = f"turn.{digest(name)}", self.storage.connection.now
        while True:
            last, revision = await self.storage.kv.get(key, Flag)
            turn = max(now(), last.at + interval if last else 0)
            with contextlib.suppress(Conflict):
                await self.storage.kv.put(key, Flag(turn), revision, ttl=turn - now() + interval + 60)
                return turn - now()
