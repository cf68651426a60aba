"""The streams of a namespace, and those of each of its queues."""

import secrets
import time
from collections.abc import Iterable

from headrace.broker.formats import Ledger, Note, Parked, SeatReport, decode
from headrace.broker.layout import REPEAT_WINDOW, NamespaceNames, QueueNames, nanoseconds, stream_config
from headrace.broker.nats.connection import Link
from headrace.broker.nats.kv import Table
from headrace.broker.nats.stream import Extent, Stored, Stream
from headrace.broker.spans import Spans
from headrace.spec import QueueSpec

LEASE = 15.0  # seconds; an election among three NATS servers can take ten
NOTICES_KEPT = 1000


class NamespaceStorage:
    def __init__(self, link: Link, namespace: str) -> None:
        self.link = link
        self.names = NamespaceNames(namespace)
        self.table = Table(Stream(link, self.names.stream("state")), self.names.state)
        self.ids = Stream(link, self.names.stream("ids"))
        self.dead = Stream(link, self.names.stream("dead"))
        self.notices = Stream(link, self.names.stream("notices"))
        self._queues: dict[str, QueueStorage] = {}

    async def ensure(self, replicas: int) -> None:
        newest_only = {"max_msgs_per_subject": 1, "allow_msg_ttl": True}
        await self.table.stream.ensure(stream_config(self.names.state, replicas, **newest_only))
        await self.ids.ensure(stream_config(self.names.ids, replicas, **newest_only))
        await self.dead.ensure(stream_config(self.names.dead, replicas, duplicate_window=nanoseconds(3600)))
        await self.notices.ensure(stream_config(self.names.notices, replicas, max_msgs=NOTICES_KEPT))

    def queue(self, name: str) -> "QueueStorage":
        if name not in self._queues:
            self._queues[name] = QueueStorage(self, name)
        return self._queues[name]


class QueueStorage:
    """The line has no limits: only the queue's dispatcher, or a person, removes a job from it."""

    def __init__(self, namespace: NamespaceStorage, name: str) -> None:
        self.name = name
        self.link = namespace.link
        self.table = namespace.table
        self.ids = namespace.ids
        self.dead = namespace.dead
        self.names = QueueNames(namespace.names, name)
        self.line = Stream(self.link, namespace.names.stream("line", name))
        self.timers = Stream(self.link, namespace.names.stream("timers", name))
        self.journal = Stream(self.link, namespace.names.stream("journal", name))

    async def ensure(self, spec: QueueSpec, replicas: int) -> None:
        names = self.names
        window = nanoseconds(REPEAT_WINDOW)
        await self.timers.ensure(
            stream_config(
                names.timers,
                replicas,
                retention="workqueue",
                allow_msg_schedules=True,
                duplicate_window=window,
            )
        )
        due = {"src": f"{names.timers}.due.>", "dest": f"{names.line}.>"}
        await self.line.ensure(
            stream_config(names.line, replicas, duplicate_window=window),
            once={
                "sources": [{"name": self.timers.name, "subject_transforms": [due]}],
                "metadata": {"epoch": secrets.token_hex(4)},
            },
        )
        keep = max(60.0, spec.journal.keep.total_seconds())  # A new dispatcher replays the journal's end.
        await self.journal.ensure(
            stream_config(
                names.journal, replicas, max_age=nanoseconds(keep), duplicate_window=nanoseconds(60)
            )
        )

    async def drop(self) -> None:
        for stream in (self.line, self.timers, self.journal):
            await stream.drop()
        await self.dead.purge(f"{self.names.dead}.>")
        await self.ids.purge(f"{self.names.ids}.>")
        for pattern in (f"{self.names.live}.>", f"{self.names.notes}.*", self.names.lead, self.names.hold):
            await self.table.erase(pattern)

    async def epoch(self) -> str:
        """Tells this line from an earlier one of the same name, whose sequences meant other jobs."""
        return str((await self.line.info())["config"]["metadata"]["epoch"])

    async def ledger(self) -> tuple[Ledger, int]:
        ledger, revision = await self.table.get(self.names.ledger, Ledger)
        return ledger or Ledger(), revision

    async def put_ledger(self, ledger: Ledger, expect: int) -> int:
        return await self.table.put(self.names.ledger, ledger, expect)

    async def notes(self) -> dict[int, Note]:
        found = await self.table.load(f"{self.names.notes}.*")
        return {int(key.rpartition(".")[2]): decode(stored.body, Note) for key, stored in found.items()}

    async def put_notes(self, notes: dict[int, Note | None]) -> None:
        await self.table.put_all({f"{self.names.notes}.{seq}": note for seq, note in notes.items()})

    async def job(self, seq: int, notes: dict[int, Note]) -> Stored | None:
        note = notes.get(seq)
        return note.kept if note and note.kept else await self.line.get(seq=seq)

    async def seats(self) -> list[SeatReport]:
        return living((await self.table.glance(f"{self.names.seats}.*")).values())


def living(seats: Iterable[Stored]) -> list[SeatReport]:
    """The seats whose pods still renew them. Good for reports only: it compares two machines' clocks."""
    reports = (decode(stored.body, SeatReport) for stored in seats)
    return [report for report in reports if report.at > time.time() - LEASE]


def running_in(seats: list[SeatReport]) -> set[int]:
    return {seq for seat in seats for run in seat.running for seq in run.seqs}


def count_waiting(line: Extent, ledger: Ledger, seats: list[SeatReport]) -> int:
    running, parked = running_in(seats), ledger.parked
    taken = len((Spans(ledger.done) | Spans.of(running)).since(line.first_seq))
    kept = max(0, parked.kept - sum(seq < line.first_seq for seq in running))
    return max(0, line.messages + kept - taken - parked.retrying - parked.blocked)


def tally(notes: Iterable[Note], now: float) -> Parked:
    parked, flows = Parked(), set()
    for note in notes:
        parked.kept += note.kept is not None
        parked.blocked += note.blocked
        if note.due_at > now:
            parked.retrying += 1
            parked.next_due_at = min(note.due_at, parked.next_due_at or note.due_at)
        if note.flow and (note.blocked or note.due_at > now):
            flows.add(note.flow)
    parked.flows = sorted(flows)
    return parked
