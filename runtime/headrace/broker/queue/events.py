"""The facts that a queue's journal holds. `QueueState.apply` says what each of them means."""

from enum import IntEnum

import msgspec
from msgspec import Raw, Struct

from headrace.broker.formats import NULL
from headrace.broker.layout import ref_of
from headrace.spec.runs import Failure, JobState, Outcome, StepCount


class Fate(IntEnum):
    """What becomes of a job after an attempt."""

    DONE = 0
    AGAIN = 1  # cut short through no fault of its own: it runs again, as the same attempt
    CRASHED = 2  # the same, but its process died under it
    RETRY = 3  # keeps its place, and holds its key, until it is due
    REQUEUE = 4  # gives up its place, and joins the backlog again when it is due
    BLOCK = 5  # keeps its place until a person redrives or cancels it
    DEAD = 6  # leaves the backlog for the dead jobs


class Running(Struct, array_like=True, gc=False):
    """A run that has started, over one job or a batch of them."""

    job: str
    flow: str
    attempt: int
    queued_at: float
    started_at: float
    seqs: list[int]
    subjects: list[str]
    births: list[int]
    batched: list[str] | None = None


class _Event(Struct, array_like=True, omit_defaults=True, gc=False):
    pass


# Written by pods.


class Attempt(_Event, tag="a"):
    """A run has ended. The dispatcher writes it for a pod that it is about to evict.

    One with no `seqs` is only a record: of a refusal, or of a cancelled job.
    """

    job: str
    flow: str | None
    number: int
    outcome: Outcome
    queued_at: float
    started_at: float
    finished_at: float
    steps: list[StepCount]
    seqs: list[int]
    lane: str = ""
    fate: Fate = Fate.DONE
    details: Raw = NULL
    failure: Failure | None = None
    due_at: float = 0.0
    batched: list[str] | None = None  # the ids of a batch's jobs
    births: list[int] | None = None  # unless they are the `seqs`

    @property
    def final(self) -> bool:
        """Whether no further attempt follows by itself."""
        return self.fate in (Fate.DONE, Fate.DEAD, Fate.BLOCK) or self.outcome is Outcome.CANCELLED

    @property
    def refs(self) -> list[str]:
        return list(map(ref_of, self.births or self.seqs, self.batched or [self.job]))


class Announced(_Event, tag="announced"):
    """The sole pod lists the runs that it has started with no `Started`, and that are taking a while."""

    runs: list[Running]


class Synced(_Event, tag="synced"):
    """A pod has accepted a ticket, and has these runs and no others. It takes none under earlier tickets."""

    ticket: int
    runs: list[int]  # the first job of each


class Left(_Event, tag="left"):
    """A pod has ended its runs, and is gone."""


# Written by the dispatcher. They count only in its term.


class TermBegan(_Event, tag="term"):
    """The sequence of this entry is the term's number."""


class Invited(_Event, tag="invited"):
    """A pod is asked what it runs. The sequence of this entry is the ticket."""

    lease: str


class WentSolo(_Event, tag="solo"):
    """The dispatcher's pod is the only one, and will start jobs with no `Started` until it is next synced."""

    lease: str


class Started(_Event, tag="started"):
    """Runs are about to be given to a pod."""

    lease: str
    runs: list[Running]


class Evicted(_Event, tag="evicted"):
    """A pod's lease has expired."""

    lease: str


class Removed(_Event, tag="removed"):
    """Jobs were cancelled, or moved to another queue."""

    lanes: dict[int, str]  # by sequence


class Copied(_Event, tag="copied"):
    """Jobs that came due or were redriven are replaced by their copies at the end of the backlog.

    A copy counts only once this is written, so a crash in between doubles nothing.
    """

    lanes: dict[int, str]  # of the originals, by sequence
    first: int
    last: int


class Unblocked(_Event, tag="unblocked"):
    """Blocked jobs were redriven, and start again in place."""

    seqs: list[int]


class Purged(_Event, tag="purged"):
    """The jobs in some states are removed, as far as they were stored when the purge was asked for."""

    states: list[JobState]
    ends: dict[int, int]  # by log: the first sequence that is not meant
    spared: list[int]  # jobs that are running with no `Started`
    at: float


Event = (
    Attempt
    | Announced
    | Synced
    | Left
    | TermBegan
    | Invited
    | WentSolo
    | Started
    | Evicted
    | Removed
    | Copied
    | Unblocked
    | Purged
)


class Entry(Struct, tag=2, array_like=True, gc=False):
    """One write to the journal."""

    at: float
    events: list[Event]
    lease: str = ""  # of the pod that wrote it
    term: int = 0  # of the dispatcher that wrote it
    number: int = 0  # counts that writer's entries, so that one which is stored twice is applied once

    def attempts(self) -> list[Attempt]:
        return [event for event in self.events if isinstance(event, Attempt)]


read_entry = msgspec.json.Decoder(Entry).decode
