"""How a namespace's queues and flows are doing, read in a few requests."""

import asyncio
import time
from collections import Counter
from dataclasses import dataclass, field

from headrace.broker.catalog import Catalog
from headrace.broker.errors import Unavailable
from headrace.broker.formats import Attempt, Ledger, Running, SeatReport, Totals, decode, envelope_of
from headrace.broker.layout import NO_FLOW, lane_of, name_of
from headrace.broker.nats.stream import Extent, Stored, no_leader, reachable_extents
from headrace.broker.spans import Spans
from headrace.broker.storage import NamespaceStorage, QueueStorage, count_waiting, living, running_in
from headrace.spec.runs import Outcome, StepCount

JUST_NOW = 2.0  # seconds


@dataclass
class QueueFacts:
    waiting: int = 0
    running: int = 0
    delayed: int = 0
    blocked: int = 0
    dead: int = 0
    oldest_waiting_at: float | None = None
    working: bool = False  # A job is running, or one ended just now: quick ones are never seen running.
    startable: bool = False  # whether a pod would find work now: a job of an active flow, or a trial
    pods: dict[str, int] = field(default_factory=dict)  # those that hold a seat, and how many runs each has
    outcomes: Counter[Outcome] = field(default_factory=Counter)


@dataclass
class FlowFacts:
    outcomes: Counter[Outcome] = field(default_factory=Counter)
    seconds: float = 0.0  # of all its runs
    durations: list[int] = field(default_factory=lambda: Totals().durations)  # by formats.DURATION_BOUNDS
    succeeded_at: float | None = None
    last: Attempt | None = None
    running: Running | None = None  # the newest run in progress
    steps: list[StepCount] = field(default_factory=list)  # of that run, or else of the last
    queued: bool = False
    problem: str | None = None  # why no pod can run it, such as a missing Secret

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
class Survey:
    queues: dict[str, QueueFacts]
    flows: dict[str, FlowFacts]
    bytes: int  # of jobs, ids and state. Journals are bounded by themselves, and do not count.
    unreachable: dict[str, Unavailable]  # the queues left out, as one of their streams has no leader


async def survey(namespace: NamespaceStorage, catalog: Catalog) -> Survey:
    """Of every queue, or it raises Unavailable."""
    found = await survey_reachable(namespace, catalog)
    for error in found.unreachable.values():
        raise error
    return found


async def survey_reachable(namespace: NamespaceStorage, catalog: Catalog) -> Survey:
    live: dict[str, dict[str, Stored]] = {}
    for key, stored in (await namespace.table.glance("live.>")).items():
        live.setdefault(name_of(key.split(".")[1]), {})[key] = stored
    held, leaderless = await reachable_extents(namespace.link, f"{namespace.names.root}.>")
    if namespace.dead.name in leaderless:  # Every queue has a count in it.
        raise no_leader(namespace.dead.name)
    dead: Counter[str] = Counter()
    if namespace.dead.name in held and held[namespace.dead.name].messages:
        subjects = (await namespace.dead.info(subjects_filter=">"))["state"].get("subjects") or {}
        dead.update({name_of(subject.split(".")[-2]): count for subject, count in subjects.items()})

    flows = {name: FlowFacts() for name in catalog.flows}
    looks, unreachable = [], {}
    for storage in map(namespace.queue, catalog.queues):
        line, timers = storage.line.name, storage.timers.name
        if lost := leaderless & {line, timers, storage.journal.name}:
            unreachable[storage.name] = no_leader(min(lost))
        elif line in held and timers in held:
            looks.append(_Look(storage, catalog, held[line], held[timers], live.get(storage.name, {})))
    for look in looks:
        look.add_totals(flows)
    facts = await asyncio.gather(*(look.facts(flows, dead[look.storage.name]) for look in looks))
    size = sum(extent.bytes for stream, extent in held.items() if not stream.startswith("journal_"))
    queues = {look.storage.name: each for look, each in zip(looks, facts, strict=True)}
    return Survey(queues, flows, size, unreachable)


async def survey_queue(storage: QueueStorage, catalog: Catalog) -> tuple[QueueFacts, dict[str, FlowFacts]]:
    """Of one queue, and of its flows' runs on it."""
    live = await storage.table.glance(f"{storage.names.live}.>")
    line, timers, dead = await asyncio.gather(
        storage.line.extent(), storage.timers.extent(), storage.dead.count(f"{storage.names.dead}.>")
    )
    look = _Look(storage, catalog, line, timers, live)
    flows = {flow.name: FlowFacts() for flow in catalog.flows_on(storage.name)}
    look.add_totals(flows)
    return await look.facts(flows, dead), flows


async def first_in_lane(storage: QueueStorage, lane: str, passed_over: Spans) -> Stored | None:
    """The first job of a lane (`*`: of any) that is not in `passed_over`."""
    start = 1
    for _ in range(100):
        found = await storage.line.page(f"{storage.names.line}.{lane}.*", start, 1)
        if not found or found[0].seq not in passed_over:
            break
        start = passed_over.since(found[0].seq).spans[0][1] + 1
    return found[0] if found else None


class _Look:
    def __init__(
        self, storage: QueueStorage, catalog: Catalog, line: Extent, timers: Extent, live: dict[str, Stored]
    ) -> None:
        names = storage.names
        self.storage, self.catalog, self.line, self.timers = storage, catalog, line, timers
        self.ledger = decode(live[names.ledger].body, Ledger) if names.ledger in live else Ledger()
        self.seats: list[SeatReport] = living(
            stored for key, stored in live.items() if key.startswith(names.seats)
        )
        self.wanted = names.wanted in live

    def add_totals(self, flows: dict[str, FlowFacts]) -> None:
        for name, totals in self.ledger.totals.items():
            if name in flows:
                flows[name].add(totals)

    async def facts(self, flows: dict[str, FlowFacts], dead: int) -> QueueFacts:
        parked = self.ledger.parked
        facts = QueueFacts(
            waiting=count_waiting(self.line, self.ledger, self.seats),
            running=len(running_in(self.seats)),
            delayed=await self._on_timers() + parked.retrying,
            blocked=parked.blocked,
            dead=dead,
            pods={seat.pod: len(seat.running) for seat in self.seats},
            outcomes=sum((Counter(totals.outcomes) for totals in self.ledger.totals.values()), Counter()),
        )
        ends = [totals.last.finished_at for totals in self.ledger.totals.values() if totals.last]
        facts.working = bool(facts.running) or max(ends, default=0) > time.time() - JUST_NOW
        taken = Spans(self.ledger.done) | Spans.of(running_in(self.seats))
        consumer, work = self.catalog.consumer_of(self.storage.name), False
        for flow in self.catalog.flows_on(self.storage.name):
            flow_facts = flows.get(flow.name, FlowFacts())
            self._add_live(flow.name, flow_facts)
            lanes = (
                [lane_of(flow.name), *([NO_FLOW] if flow.name == consumer else [])] if facts.waiting else []
            )
            firsts = [first for lane in lanes if (first := await first_in_lane(self.storage, lane, taken))]
            flow_facts.queued = bool(firsts)
            work |= flow_facts.queued and flow.active and not flow.problem
        if facts.waiting and (first := await first_in_lane(self.storage, "*", taken)):
            envelope = envelope_of(first)
            facts.oldest_waiting_at = envelope.due_at or envelope.queued_at
        facts.startable = self.wanted or self._would_start(work)
        return facts

    async def _on_timers(self) -> int:
        """Jobs that came due stay in the timers' stream for a while after the line has taken them in."""
        if not self.timers.messages:
            return 0
        return max(
            0, self.timers.messages - await self.storage.timers.count(f"{self.storage.names.timers}.due.>")
        )

    def _would_start(self, work: bool) -> bool:
        spec, parked = self.catalog.queue_spec(self.storage.name), self.ledger.parked
        if spec.paused or not spec.active:
            return False
        if parked.next_due_at and parked.next_due_at <= time.time():
            return True
        if self.catalog.is_barred(self.storage.name, parked):
            return False
        return work or parked.kept > parked.retrying + parked.blocked

    def _add_live(self, name: str, facts: FlowFacts) -> None:
        runs = [(run, seat) for seat in self.seats for run in seat.running if run.flow == name]
        if runs:
            run, seat = max(runs, key=lambda found: found[0].started_at)
            facts.running, facts.steps = run, seat.steps.get(name, [])
        if not any(name in seat.flows for seat in self.seats):
            facts.problem = next((seat.problems[name] for seat in self.seats if name in seat.problems), None)
