"""Stored format 1, of release 0.1: its streams, its keys, and those of its values that have changed since.

A queue had three streams: the `line` of its jobs, `timers` that NATS fed into the line, and a `journal`. Dead
jobs were in one stream for the namespace. A `ledger` and `notes` said what the journal added up to.
"""

from collections.abc import Callable

from msgspec import Raw, Struct

from headrace.broker.access.tenant import Tenant
from headrace.broker.formats import NULL, Versioned
from headrace.broker.layout import name_of, token
from headrace.broker.nats.stream import Stored, Stream, drop_streams
from headrace.broker.queue.events import Fate
from headrace.broker.storage import NamespaceStorage
from headrace.spec.runs import Failure, Outcome, StepCount

SEATS = "live.*.seat.*"  # the pods' leases
SEAT_SECONDS = 15.0

# Whatever names a job is saved before the line, and a stream that jobs leave before the one that they enter.
_SAVED_FIRST = ("timers", "state", "notices", "journal", "ids", "line", "dead")


class Attempt(Struct, array_like=True, gc=False):
    job: str
    flow: str | None
    number: int
    outcome: Outcome
    queued_at: float
    started_at: float
    finished_at: float
    steps: list[StepCount]
    seqs: list[int]
    fate: Fate = Fate.DONE
    details: Raw = NULL
    failure: Failure | None = None
    due_at: float = 0.0
    deaths: int = 0
    batched: list[str] | None = None


class Entry(Struct, tag=1, array_like=True, gc=False):
    epoch: str  # of the line that the attempts' sequences refer to
    seat: str
    attempts: list[Attempt]


class Note(Versioned):
    """What is known of an unfinished job beyond its envelope."""

    attempt: int = 0  # 0: as the envelope says
    deaths: int = 0
    due_at: float = 0.0
    blocked: bool = False
    error: str | None = None
    kept: Stored | None = None  # the job itself, if a purge has emptied the line around it


class DeadJob(Versioned):
    subject: str
    envelope: bytes
    attempt: int
    error: str


class Totals(Struct):
    outcomes: dict[Outcome, int]
    seconds: float
    durations: list[int]
    last: Attempt | None
    succeeded_at: float | None


class Ledger(Struct, tag=1, tag_field="v"):
    journal: int = 0  # the last entry that is counted here
    done: list[tuple[int, int]] = []  # the first and last of each stretch of finished jobs in the line
    totals: dict[str, Totals] = {}
    started_at: float = 0.0


class OldBackup(Versioned):
    """The first file of a backup. Each stream follows as NATS saved it."""

    tenants: list[Tenant]
    streams: list[tuple[str, str]]  # account and name


class OldQueue:
    def __init__(self, namespace: NamespaceStorage, name: str) -> None:
        self.name, self.token = name, token(name)
        self.kv = namespace.kv
        self.line, self.timers, self.journal = (
            Stream(
                namespace.connection,
                f"{kind}_{namespace.namespace}_{self.token}",
                f"{namespace.root}.{kind}.{self.token}",
            )
            for kind in ("line", "timers", "journal")
        )
        self.dead = dead_jobs(namespace)
        self.ledger = f"live.{self.token}.ledger"
        self.notes = f"note.{self.token}.*"
        self.hold = f"hold.{self.token}"  # While it is set, no job starts and the gateway changes none.

    async def drop(self) -> None:
        """The line goes last, since the queue is found by it."""
        seats, lead = f"live.{self.token}.seat.*", f"lead.{self.token}"
        for pattern in (self.ledger, self.notes, seats, lead):
            await self.kv.erase(pattern)
        for stream in (self.timers, self.journal, self.line):
            await stream.drop()


def dead_jobs(namespace: NamespaceStorage) -> Stream:
    return Stream(namespace.connection, f"dead_{namespace.namespace}", f"{namespace.root}.dead")


async def old_queues(namespace: NamespaceStorage, only: str | None = None) -> set[str]:
    """Those that have a line, be they deleted, or migrated but for dropping it."""
    lines = await _names(namespace, f"line.{token(only)}.>" if only else "line.>")
    return {name_of(line.split("_", 2)[2]) for line in lines}


async def drop_old_queue(namespace: NamespaceStorage, name: str) -> None:
    """Deletes a queue's jobs without migrating them."""
    if await old_queues(namespace, name):
        queue = OldQueue(namespace, name)
        await queue.line.drop()  # First: without its ledger, a migration would bring back finished jobs.
        await queue.drop()


async def drop_remains(namespace: NamespaceStorage) -> None:
    """Call it when no line is left. The dead jobs go last: while they are there, this is done again."""
    if await _names(namespace, "dead.>"):
        for pattern in ("hold.*", "lead.*", "note.>", "live.*.ledger", SEATS):
            await namespace.kv.erase(pattern)
        for kind in ("timers", "journal", "dead"):
            await drop_streams(namespace.connection, await _names(namespace, f"{kind}.>"))


async def streams_to_save(namespace: NamespaceStorage, shared: list[str]) -> list[str]:
    """The `shared` streams and any of format 1, in the order in which a backup must take them."""
    old = [
        name
        for kind in ("timers", "journal", "line", "dead")
        for name in await _names(namespace, f"{kind}.>")
    ]
    return sorted([*shared, *old], key=lambda name: (_SAVED_FIRST.index(name.partition("_")[0]), name))


async def listen_for_old_pods(namespace: NamespaceStorage, queue: str, heard: Callable[[], None]) -> None:
    """A pod of format 1 asks for its queue's line twice a second."""
    subject = f"$JS.API.STREAM.INFO.{OldQueue(namespace, queue).line.name}"
    await namespace.connection.nats.listen(subject, lambda *_: heard())


async def _names(namespace: NamespaceStorage, subject: str) -> list[str]:
    """Also of streams that have no leader."""
    names: list[str] = []
    while True:
        request = {"subject": f"{namespace.root}.{subject}", "offset": len(names)}
        answer = await namespace.connection.api("STREAM.NAMES", request)
        names += answer["streams"] or ()
        if not answer["streams"] or len(names) >= answer["total"]:
            return names
