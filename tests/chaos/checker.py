"""Judges a fault test by what the receiver saw and the publisher was told. It knows nothing of Headrace."""

from collections import defaultdict
from dataclasses import dataclass, field
from heapq import heappop, heappush
from typing import NamedTuple

# Promise 2 counts from a job's end in the worker. The receiver's clock stops earlier, on a busy machine too.
SLACK = 1.0


class Sent(NamedTuple):
    queue: str
    key: str | None  # jobs with the same key must keep their order
    number: int


@dataclass
class Visit:
    job: Sent
    arrived: float
    left: float = float("inf")
    succeeded: bool = False


@dataclass
class Fault:
    name: str
    began: float
    ended: float = float("inf")  # when every queue was moving again
    costs_a_seat: bool = False
    thawed: float | None = None


@dataclass
class History:
    offered: list[Sent] = field(default_factory=list)  # in the order sent
    accepted: set[Sent] = field(default_factory=set)
    visits: list[Visit] = field(default_factory=list)  # in the order of arrival
    caps: dict[str, list[tuple[float, int]]] = field(default_factory=dict)  # by queue: since when, how many
    faults: list[Fault] = field(default_factory=list)


@dataclass
class Verdict:
    lost: list[Sent]
    out_of_order: list[Visit]
    over_the_cap: list[Visit]
    unexcused_repeats: list[Visit]
    repeats: int
    oldest_repeated: float  # the longest that a repeated job had been answered before its fault began

    @property
    def broken(self):
        promises = ("lost", "out_of_order", "over_the_cap", "unexcused_repeats")
        return {name: found[:5] for name in promises if (found := getattr(self, name))}


def check(history):
    repeats = list(repeated(history))
    return Verdict(
        lost=sorted(history.accepted - {visit.job for visit in history.visits if visit.succeeded}),
        out_of_order=list(out_of_order(history, list(without_thawed(history, after_success=True)))),
        over_the_cap=list(over_the_cap(history, without_thawed(history, after_success=False))),
        unexcused_repeats=[visit for visit, age in repeats if age is None],
        repeats=len(repeats),
        oldest_repeated=max((age for _, age in repeats if age is not None), default=0),
    )


def without_thawed(history, after_success):
    """Leaves out the repeats that a frozen process may send as it wakes: the one exception to the promises.

    With `after_success`, a retry of a job that has only failed so far stays in.
    """
    thaws = [fault.thawed for fault in history.faults if fault.thawed]
    seen = set()
    for visit in history.visits:
        if visit.job not in seen or not any(0 <= visit.arrived - thaw <= SLACK for thaw in thaws):
            yield visit
        if visit.succeeded or not after_success:
            seen.add(visit.job)


def out_of_order(history, visits):
    """A key's job may arrive only when the one before it has succeeded, since that one last arrived."""
    stored = history.accepted | {visit.job for visit in visits}
    before, last = {}, {}
    for job in history.offered:
        if job.key is not None and job in stored:
            before[job], last[job.queue, job.key] = last.get((job.queue, job.key)), job
    latest = {}
    for visit in visits:
        earlier = before.get(visit.job)
        if earlier and not (
            earlier in latest and latest[earlier].succeeded and latest[earlier].left <= visit.arrived
        ):
            yield visit
        latest[visit.job] = visit
    # After a repeat, the jobs behind it that had run must run again, or its effect would come after theirs.
    for job, earlier in before.items():
        if job in latest and earlier in latest and latest[job].arrived < latest[earlier].arrived:
            yield latest[earlier]


def over_the_cap(history, visits):
    ends = defaultdict(list)
    for visit in visits:
        running = ends[visit.job.queue]
        while running and running[0] <= visit.arrived:
            heappop(running)
        heappush(running, visit.left)
        caps = history.caps[visit.job.queue]
        if len(running) > next(cap for since, cap in reversed(caps) if since <= visit.arrived):
            yield visit


def repeated(history):
    """Each visit of a job that had succeeded, and how long before a fault that excuses it, or None."""
    succeeded = {}
    for visit in history.visits:
        if (done := succeeded.get(visit.job)) is not None:
            ages = [
                max(0, fault.began - done)
                for fault in history.faults
                if fault.costs_a_seat and fault.began - SLACK <= done <= fault.ended
            ]
            yield visit, min(ages, default=None)
        if visit.succeeded:
            succeeded[visit.job] = visit.left
