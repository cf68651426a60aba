"""How a namespace's queues and flows are doing, read in a few requests."""

import asyncio
from collections import Counter
from dataclasses import dataclass, field

from headrace.broker.catalog import Catalog
from headrace.broker.cluster.lease import LEASE_SECONDS, living, reports_in
from headrace.broker.errors import Unavailable
from headrace.broker.formats import Progress, decode, envelope_of
from headrace.broker.layout import Log, name_of
from headrace.broker.nats.stream import Extent, Stored, no_leader, reachable_extents
from headrace.broker.queue.events import Attempt
from headrace.broker.queue.summary import Summary
from headrace.broker.queue.totals import Totals
from headrace.broker.storage import RESERVE_BYTES, NamespaceStorage, QueueStorage
from headrace.spec.runs import Outcome, StepCount

JUST_NOW = 2.0  # seconds


@dataclass
class QueueStats:
    waiting: int = 0
    running: int = 0
    delayed: int = 0
    blocked: int = 0
    dead: int = 0
    oldest_waiting_at: float | None = None
    working: bool = False  # A job is running, or one ended just now: quick ones are never seen running.
    startable: bool = False  # whether a pod would find work now: a job of an active flow, or a test run
    pods: dict[str, int] = field(default_factory=dict)  # those that hold a lease, and how many runs each has
    outcomes: Counter[Outcome] = field(default_factory=Counter)
    problem: str | None = None  # why a pod runs nothing
    in_force: bool = True  # whether no job can start under earlier settings
    needs_dispatcher: bool = False  # It has no pod, and jobs are due or its counts are out of date.
    checkpointed: int = 0


@dataclass
class FlowStats:
    outcomes: Counter[Outcome] = field(default_factory=Counter)
    seconds: float = 0.0  # of all its runs
    durations: list[int] = field(default_factory=lambda: Totals().durations)  # by totals.DURATION_BOUNDS
    succeeded_at: float | None = None
    last: Attempt | None = None
    running: Progress | None = None  # the newest run in progress
    steps: list[StepCount] = field(default_factory=list)  # of that run, or else of the last
    queued: bool = False
    problem: str | None = None  # why no pod can run it, such as a missing Secret
    in_force: bool = True  # whether no job can start under an earlier edit

    @property
    def restarting(self) -> bool:
        return self.last is not None and not self.last.final

    def add(self, totals: Totals) -> None:
        self.outcomes.update(totals.outcomes)
        self.seconds += totals.seconds
        self.durations = [
            ours + theirs for ours, theirs in zip(self.durations, totals.durations, strict=True)
        ]
        self.succeeded_at = max(self.succeeded_at or 0, totals.succeeded_at or 0) or None
        if totals.last and (not self.last or totals.last.finished_at > self.last.finished_at):
            self.last, self.steps = totals.last, totals.last.steps


@dataclass
class NamespaceStats:
    queues: dict[str, QueueStats]
    flows: dict[str, FlowStats]
    bytes: int  # of jobs, ids and state
    journal_bytes: int  # These are bounded by themselves, and do not count against the quota.
    unreachable: dict[str, Unavailable]  # the queues left out, as one of their streams has no leader

    @property
    def in_force(self) -> bool:
        return all(each.in_force for each in self.queues.values()) and all(
            each.in_force for each in self.flows.values()
        )


async def namespace_stats(namespace: NamespaceStorage, catalog: Catalog) -> NamespaceStats:
    live: dict[str, dict[str, Stored]] = {}
    for key, stored in (await namespace.kv.read_stale("live.>")).items():
        live.setdefault(name_of(key.split(".")[1]), {})[key] = stored
    held, leaderless = await reachable_extents(namespace.connection, f"{namespace.root}.>")

    flows = {name: FlowStats() for name in catalog.flows}
    readings, unreachable = [], {}
    for name in catalog.queues.keys() & catalog.storages.keys():
        storage = namespace.queue(name, catalog.storages[name].epoch)
        streams = {stream.name for stream in storage.streams}
        if lost := leaderless & streams:
            unreachable[name] = no_leader(min(lost))
        elif streams <= held.keys():
            backlog, delayed = held[storage.backlog.name], held[storage.delayed.name]
            readings.append(_Reading(storage, catalog, backlog, delayed, live.get(name, {})))
    for reading in readings:
        reading.add_totals(flows)
    stats = await asyncio.gather(*(reading.stats(flows) for reading in readings))
    queues = {reading.storage.name: each for reading, each in zip(readings, stats, strict=True)}
    journals = sum(extent.bytes for stream, extent in held.items() if stream.startswith("journal_"))
    size = max(0, sum(extent.bytes for extent in held.values()) - journals - RESERVE_BYTES)
    return NamespaceStats(queues, flows, size, journals, unreachable)


async def queue_stats(storage: QueueStorage, catalog: Catalog) -> tuple[QueueStats, dict[str, FlowStats]]:
    """Of one queue, and of its flows' runs on it."""
    live = await storage.kv.read_stale(f"{storage.keys.live}.>")
    backlog, delayed = await asyncio.gather(storage.backlog.extent(), storage.delayed.extent())
    reading = _Reading(storage, catalog, backlog, delayed, live)
    flows = {flow.name: FlowStats() for flow in catalog.flows_on(storage.name)}
    reading.add_totals(flows)
    return await reading.stats(flows), flows


class _Reading:
    def __init__(
        self,
        storage: QueueStorage,
        catalog: Catalog,
        backlog: Extent,
        delayed: Extent,
        live: dict[str, Stored],
    ) -> None:
        keys = storage.keys
        self.storage, self.catalog, self.backlog, self.delayed = storage, catalog, backlog, delayed
        summary = decode(live[keys.summary].body, Summary) if keys.summary in live else None
        self.summary = Summary.or_empty(summary, storage.epoch)
        self.now = storage.connection.now()
        self.leases = reports_in(storage, live)
        self.pods = living(self.leases, self.now)
        self.wanted = keys.wanted in live

    def add_totals(self, flows: dict[str, FlowStats]) -> None:
        for name, totals in self.summary.totals.items():
            if name in flows:
                flows[name].add(totals)

    async def stats(self, flows: dict[str, FlowStats]) -> QueueStats:
        summary, name = self.summary, self.storage.name
        newly_delayed = max(0, self.delayed.last_seq + 1 - summary.unread[Log.DELAYED])
        able = [pod for pod in self.pods.values() if not pod.problem]
        stats = QueueStats(
            waiting=summary.waiting(self.backlog.last_seq, self.pods),
            running=summary.running_in(self.pods).total(),
            delayed=summary.delayed + newly_delayed,
            blocked=summary.blocked,
            dead=summary.dead,
            pods={pod.pod: pod.runs for pod in self.pods.values()},
            outcomes=sum((Counter(totals.outcomes) for totals in summary.totals.values()), Counter()),
            problem=next((pod.problem for pod in self.pods.values() if pod.problem), None),
            in_force=not able or summary.generation >= self.catalog.queues[name].generation,
            needs_dispatcher=not able and (bool(newly_delayed) or self._is_outdated()),
            checkpointed=summary.checkpointed,
        )
        ends = [totals.last.finished_at for totals in summary.totals.values() if totals.last]
        stats.working = bool(stats.running) or max(ends, default=0) > self.now - JUST_NOW
        work = False
        for flow in self.catalog.flows_on(name):
            flow_stats = flows.get(flow.name, FlowStats())
            self._add_live(flow.name, flow_stats)
            flow_stats.in_force = not able or summary.flows.get(flow.name, 0) >= flow.generation
            flow_stats.queued = bool(stats.waiting) and await self._is_queued(flow.name)
            work |= flow_stats.queued and flow.active and not flow.problem
        if stats.waiting:
            stats.oldest_waiting_at = summary.first_waiting_at or await self._first_unread_at()
        spec = self.catalog.queue_spec(name)
        stopped = spec.paused or not spec.active or self.catalog.is_held_up(name, summary.holding)
        stats.startable = self.wanted or (work and not stopped)
        return stats

    def _is_outdated(self) -> bool:
        due = self.summary.next_due_at
        renewed = {id for id, report in self.leases.items() if report.at > self.now - LEASE_SECONDS}
        lost = {*self.summary.running, *self.leases} - renewed  # A stand-in has a lease too, and is no pod.
        return bool(lost) or (due is not None and due <= self.now)

    async def _is_queued(self, flow: str) -> bool:
        for lane in self.catalog.lanes_of(self.storage.name, flow):
            if await self.summary.waiting_in(self.storage, lane, self.pods):
                return True
        return False

    async def _first_unread_at(self) -> float | None:
        for job in await self.storage.backlog.page(">", self.summary.unread[Log.BACKLOG], 1):
            return envelope_of(job).waits_since
        return None

    def _add_live(self, name: str, stats: FlowStats) -> None:
        pods = self.pods.values()
        if runs := [pod.progress[name] for pod in pods if name in pod.progress]:
            stats.running = max(runs, key=lambda run: run.started_at)
            stats.steps = stats.running.steps
        if not any(name in pod.flows for pod in pods):
            stats.problem = next((pod.problems[name] for pod in pods if name in pod.problems), None)
