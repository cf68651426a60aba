"""One namespace in NATS, as the operator, the gateway and workers use it."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Sequence
from typing import Any

from headrace.broker.catalog import Catalog
from headrace.broker.cluster import rpc as calls
from headrace.broker.errors import Conflict, NoResponders, Unavailable
from headrace.broker.formats import Flag, FlowEntry, QueueEntry, SeatReport, decode
from headrace.broker.layout import ALL_SEATS, digest, lane_of, place_of
from headrace.broker.nats.connection import Link
from headrace.broker.nats.kv import Values
from headrace.broker.nats.stream import Stream, extents
from headrace.broker.notices import Notices
from headrace.broker.queue.control import Control
from headrace.broker.queue.intake import Intake, NewJob, Receipt
from headrace.broker.queue.journal import Journal
from headrace.broker.queue.stats import FlowFacts, QueueFacts, Survey, first_in_lane, survey, survey_queue
from headrace.broker.spans import Spans
from headrace.broker.storage import NamespaceStorage, living
from headrace.language import json
from headrace.spec import QueueSpec

POD_PATIENCE = 120.0  # seconds for which a trial waits for a pod


class Store:
    """Call `prepare` (the operator) or `watch` (all others) first."""

    def __init__(self, link: Link, namespace: str) -> None:
        self.storage = NamespaceStorage(link, namespace)
        self.catalog = Catalog(self.storage.table)
        self.journal = Journal(self.storage)
        self.notices = Notices(self.storage)
        self.marks = Values(self.storage.table, "mark")  # the operator's: trigger cursors and the like
        self.state = Values(self.storage.table, "step")  # by flow and step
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
        for name in await extents(self.storage.link, f"{self.storage.names.root}.>"):
            await Stream(self.storage.link, name).drop()

    async def put_queue(self, entry: QueueEntry, replicas: int) -> None:
        await self.storage.queue(entry.name).ensure(QueueSpec.model_validate(entry.spec), replicas)
        await self.catalog.put_queue(entry.name, entry)

    async def remove_queue(self, name: str, delete_data: bool) -> None:
        await self.catalog.put_queue(name, None)
        if delete_data:
            await self.storage.queue(name).drop()

    async def put_flow(self, entry: FlowEntry) -> None:
        await self.catalog.put_flow(entry.name, entry)

    async def remove_flow(self, name: str) -> None:
        await self.catalog.put_flow(name, None)

    async def survey(self) -> Survey:
        return await survey(self.storage, self.catalog)

    async def survey_queue(self, name: str) -> tuple[QueueFacts, dict[str, FlowFacts]]:
        self.catalog.queue_spec(name)
        return await survey_queue(self.storage.queue(name), self.catalog)

    async def on_wake(self, callback: Callable[[str], None]) -> None:
        """Calls back with a queue's name when it may have new work. A hint: it can be missed."""
        await self.storage.link.nats.listen(
            self.storage.names.wake, lambda _, __, name, ___: callback(name.decode(errors="replace"))
        )

    async def is_running(self, flow: str) -> bool:
        """On any queue, since the flow may just have moved."""
        seats = living((await self.storage.table.glance(ALL_SEATS)).values())
        return any(run.flow == flow for seat in seats for run in seat.running)

    async def has_unfinished(self, flow: str) -> bool:
        """Whether a started run of the flow waits, runs or will restart."""
        storage, lane = self.storage.queue(self.catalog.flow(flow).queue), lane_of(flow)
        # In this order: a job that goes on a timer is there before it leaves the line.
        ledger, _ = await storage.ledger()
        if await first_in_lane(storage, lane, Spans(ledger.done)):
            return True
        notes = (await storage.notes()).values() if ledger.parked.kept else ()
        if any(note.kept and place_of(note.kept.subject)[0] == lane for note in notes):
            return True
        return bool(await storage.timers.get(seq=1, next_by_subj=f"{storage.names.timers}.at.*.{lane}.*"))

    async def submit(
        self, queue: str, jobs: Sequence[NewJob], flow: str | None = None, once: str | None = None
    ) -> list[Receipt]:
        """Stores messages for the queue's consumer, or runs of `flow`. Raises NotFound, Refused or Full."""
        return await self.intake(queue).submit(jobs, flow, once)

    def intake(self, queue: str) -> Intake:
        if queue not in self._intakes:
            self.catalog.queue_spec(queue)
            self._intakes[queue] = Intake(self.storage.queue(queue), self.catalog, self.storage.names.wake)
        return self._intakes[queue]

    def queue(self, name: str) -> Control:
        return Control(self.storage, self.catalog, name)

    async def trial(
        self, flow: str, input: Any, params: dict[str, Any] | None, sample: int, dry_run: bool, timeout: float
    ) -> bytes:
        """Runs a deployed flow in one of its pods, past the queue, and returns the run's record as JSON."""
        entry = self.catalog.flow(flow)
        self.catalog.queue_spec(entry.queue)
        storage = self.storage.queue(entry.queue)
        trial = calls.Trial(flow, json.dumps(input), json.dumps(params), sample, dry_run)
        wanting = asyncio.create_task(self._want_pod(entry.queue))
        try:
            deadline = time.monotonic() + POD_PATIENCE
            while time.monotonic() < deadline:
                for key, stored in (await storage.table.glance(f"{storage.names.seats}.*")).items():
                    seat = decode(stored.body, SeatReport)
                    if not seat.draining and (flow in seat.flows or flow in seat.problems):
                        with contextlib.suppress(NoResponders):
                            return await calls.to_seat(storage, key.rpartition(".")[2], trial, bytes, timeout)
                await asyncio.sleep(0.1)
        finally:
            wanting.cancel()
        raise Unavailable(f"no pod of queue {entry.queue!r} came up to run the test; see `headrace doctor`")

    async def _want_pod(self, queue: str) -> None:
        storage = self.storage.queue(queue)
        while True:
            with contextlib.suppress(Unavailable):
                await storage.table.put(storage.names.wanted, Flag(time.time()), ttl=15)
                self.intake(queue).wake()
            await asyncio.sleep(5)

    async def reserve_turn(self, name: str, interval: float) -> float:
        """Books the next turn under a rate limit that pods share, and returns its time."""
        key = f"turn.{digest(name)}"
        while True:
            last, revision = await self.storage.table.get(key, Flag)
            turn = max(time.time(), last.at + interval if last else 0)
            with contextlib.suppress(Conflict):
                await self.storage.table.put(
                    key, Flag(turn), revision, ttl=turn - time.time() + interval + 60
                )
                return turn
