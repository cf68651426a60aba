"""All that Headrace stores in NATS. Each format begins with its version, so later ones can tell.

Times are seconds since the epoch. Fields may be added at the end, with a default.
"""

from enum import IntEnum
from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct

from headrace.broker.nats.stream import Stored
from headrace.spec.runs import Failure, Outcome, StepCount

NULL = Raw(b"null")
DURATION_BOUNDS = (0.01, 0.1, 1.0, 10.0, 60.0, 600.0, 3600.0)  # of Totals.durations, in seconds


class Envelope(Struct, tag=1, array_like=True, omit_defaults=True, gc=False):
    """A job in the line or on a timer. Its subject says which flow it is for."""

    id: str
    queued_at: float
    message: Raw
    key: str | None = None
    params: Raw = NULL
    headers: dict[str, str] | None = None
    scheduled_at: float | None = None
    due_at: float | None = None
    attempt: int = 1
    error: str | None = None  # of the attempt before


class Fate(IntEnum):
    """What becomes of a job after an attempt."""

    DONE = 0
    AGAIN = 1  # cut short through no fault of its own: it runs again, as the same attempt
    DIED = 2  # the same, but its process died under it, and that is counted
    RETRY = 3  # keeps its place, and holds its key, until it is due
    REQUEUE = 4  # gives up its place, and joins the line again when it is due
    BLOCK = 5  # keeps its place until a person redrives or cancels it
    DEAD = 6  # leaves the line for the dead jobs


class Attempt(Struct, array_like=True, omit_defaults=True, gc=False):
    """One run of a flow, over one job or a batch of them."""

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
    batched: list[str] | None = None  # the ids of a batch's jobs

    @property
    def final(self) -> bool:
        """Whether no further attempt follows by itself."""
        return self.fate in (Fate.DONE, Fate.DEAD, Fate.BLOCK) or self.outcome is Outcome.CANCELLED


class Entry(Struct, tag=1, array_like=True, gc=False):
    """One write to the journal: the attempts that ended together in one pod."""

    epoch: str  # of the line that the attempts' sequences refer to
    seat: str
    attempts: list[Attempt]


class Versioned(Struct, tag=1, tag_field="v", omit_defaults=True):
    pass


class Note(Versioned):
    """What is known of an unfinished job beyond its envelope."""

    attempt: int = 0  # the next one; 0: as the envelope says
    deaths: int = 0
    due_at: float = 0.0
    blocked: bool = False
    error: str | None = None
    kept: Stored | None = None  # the job itself, if a purge has emptied the line around it
    flow: str | None = None


class DeadJob(Versioned):
    subject: str
    envelope: bytes
    attempt: int
    error: str
    died_at: float


class Totals(Struct):
    """A flow's runs on one queue so far."""

    outcomes: dict[Outcome, int] = {}
    seconds: float = 0.0
    durations: list[int] = msgspec.field(default_factory=lambda: [0] * (len(DURATION_BOUNDS) + 1))
    last: Attempt | None = None
    succeeded_at: float | None = None


class Parked(Struct):
    """A summary of a queue's notes."""

    retrying: int = 0
    blocked: int = 0
    kept: int = 0
    next_due_at: float | None = None
    flows: list[str] = []  # of the retrying and blocked jobs


class Ledger(Versioned):
    """What the journal adds up to, so that a new dispatcher need only replay its end."""

    journal: int = 0  # the last entry that is counted here
    done: list[tuple[int, int]] = []  # spans of finished jobs that are still in the line
    totals: dict[str, Totals] = {}
    parked: Parked = msgspec.field(default_factory=Parked)
    generation: int = 0  # of the Queue whose settings are in force
    started_at: float = 0.0  # of the latest attempt, for the rate limit


class Running(Struct, array_like=True, gc=False):
    job: str
    flow: str
    attempt: int
    deaths: int
    queued_at: float
    started_at: float
    seqs: list[int]


class SeatReport(Versioned):
    """A pod's lease, and what it is doing."""

    pod: str
    at: float
    draining: bool = False
    flows: dict[str, int] = {}  # those that it can run, with their generations
    problems: dict[str, str] = {}  # those that it cannot, and why
    running: list[Running] = []
    steps: dict[str, list[StepCount]] = {}  # of each flow's newest run in progress


class Lead(Versioned):
    """Which seat dispatches a queue's jobs. Each write begins a term, or answers a hold."""

    seat: str
    held: int = 0  # the revision of the hold for which it has stopped
    running: dict[str, list[int]] = {}  # the jobs in progress at that moment, by seat


class Flag(Versioned):
    """A key that says something by being there."""

    at: float


class Value(Versioned):
    """Any JSON: a step's state, a trigger's cursor."""

    json: Raw


class RaisedNotice(Versioned):
    at: float
    flow: str
    job: str
    phase: str
    channel: str
    text: str
    count: int = 1
    error: str | None = None


class Quiet(Versioned):
    """Until when a kind of notification is held back, and how many have been."""

    until: float
    suppressed: int = 0


class QueueEntry(Versioned):
    """A Queue, as the operator hands it to workers and the gateway."""

    name: str
    generation: int
    spec: dict[str, Any]
    created_at: float = 0.0
    updated_at: float = 0.0


class FlowEntry(Versioned):
    """A Flow, likewise. One with a `problem` does not run, and its jobs wait."""

    name: str
    generation: int
    spec: dict[str, Any]
    problem: str | None = None

    @property
    def queue(self) -> str:
        return str(self.spec.get("queue"))

    @property
    def active(self) -> bool:
        return bool(self.spec.get("active", True))

    @property
    def consumes(self) -> bool:
        return (self.spec.get("trigger") or {}).get("consume") is not None


T = TypeVar("T")

encode = msgspec.json.Encoder().encode
read_envelope = msgspec.json.Decoder(Envelope).decode
read_entry = msgspec.json.Decoder(Entry).decode


def decode(body: bytes, kind: type[T]) -> T:
    return msgspec.json.decode(body, type=kind)


def envelope_of(job: Stored) -> Envelope:
    """For those who only look at a job. One that cannot be read is left for its run to fail."""
    try:
        return read_envelope(job.body)
    except ValueError:
        return Envelope(f"unreadable-{job.seq}", 0.0, NULL)


def envelope_prefix(id: str) -> bytes:
    """How the envelope of a job begins, so that a search by id need not decode the others."""
    return encode([1, id])[:-1]
