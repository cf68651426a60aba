"""What Headrace stores in NATS, apart from a queue's events and checkpoint, which are in `queue/`.

Each value begins with its version, so later releases can tell. Times are seconds since the epoch. Fields may
be added at the end, with a default.
"""

from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct

from headrace.broker.nats.stream import Stored
from headrace.spec.runs import StepCount

FORMAT = 2  # of a queue's streams as a whole
NULL = Raw(b"null")
UNREADABLE = "the job is not stored in a format that this release reads"


class Envelope(Struct, tag=1, array_like=True, omit_defaults=True, gc=False):
    """A job. Its subject says which flow it is for."""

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
    birth: int = 0  # the sequence that it was first stored at, once it has moved
    migrated: bool = False  # from format 1, whose requests had keys made from the id alone

    @property
    def waits_since(self) -> float:
        return self.due_at or self.queued_at


class Versioned(Struct, tag=1, tag_field="v", omit_defaults=True):
    pass


class StorageEntry(Versioned):
    """Which streams hold a queue's jobs."""

    epoch: int
    format: int


class FlowOffer(Struct, array_like=True, frozen=True):
    """A flow that a pod can run, and what the dispatcher must know to start its jobs."""

    generation: int
    exclusive: bool = False  # Its runs must not overlap.
    batch: int = 0
    batch_wait: float = 0.0


class Progress(Struct, array_like=True):
    job: str
    started_at: float
    steps: list[StepCount]


class LeaseReport(Versioned):
    """The value of a lease: who holds it, and what that process is doing."""

    pod: str  # empty for a gateway or operator that stands in as dispatcher
    epoch: int
    at: float
    draining: bool = False
    flows: dict[str, FlowOffer] = {}
    problems: dict[str, str] = {}  # the flows that it cannot run, and why
    runs: int = 0
    progress: dict[str, Progress] = {}  # of each flow's newest run
    problem: str | None = None  # why it can run nothing


class Leader(Versioned):
    lease: str
    pod: str


class FlowLock(Versioned):
    """Which lease is running a flow that keeps state."""

    lease_key: str


class Room(Versioned):
    """How many bytes a namespace may hold, as the operator works it out."""

    for_senders: int  # Past this, the gateway refuses jobs.
    for_flows: int  # Past this, flows cannot publish.
    per_journal: int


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


def decode(body: bytes, kind: type[T]) -> T:
    return msgspec.json.decode(body, type=kind)


def envelope_of(job: Stored) -> Envelope:
    """For those who only look at a job. One that cannot be read is left for its run to fail."""
    try:
        return read_envelope(job.body)
    except ValueError:
        return Envelope(f"unreadable-{job.seq}", 0.0, NULL, error=UNREADABLE)


def rewritten(job: Stored, **changes: Any) -> bytes:
    """The job's body for another position, where it keeps its ref."""
    try:
        envelope = read_envelope(job.body)
    except ValueError:
        return job.body  # A worker of another release may read it.
    return encode(msgspec.structs.replace(envelope, birth=envelope.birth or job.seq, **changes))


def envelope_prefix(id: str) -> bytes:
    """How the envelope of a job begins, so that a search by id need not decode the others."""
    return encode([1, id])[:-1]
