"""Judges a fault test by what the receiver saw and the publisher was told. It knows nothing of Headrace."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from heapq import heappop, heappush
from pathlib import Path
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
    refused: bool = False  # for good, so that the job is blocked or dead


@dataclass
class Fault:
    name: str
    began: float
    ended: float = float("inf")  # when every queue was moving again
    costs_a_lease: bool = False
    thawed: float | None = None


@dataclass
class Purge:
    queue: str
    began: float
    ended: float
    accepted: set[Sent]  # when it began
    offered: int  # how many jobs had been offered when it ended
    count: int  # as the gateway said


@dataclass
class Backup:
    began: float
    ended: float
    accepted: set[Sent]  # when it began
    file: Path | None = None
    visits: list[Visit] = field(default_factory=list)  # after it was restored


@dataclass
class History:
    offered: list[Sent] = field(default_factory=list)  # in the order sent
    accepted: set[Sent] = field(default_factory=set)
    visits: list[Visit] = field(default_factory=list)  # in the order of arrival
    caps: dict[str, list[tuple[float, int]]] = field(default_factory=dict)  # by queue: since when, how many
    faults: list[Fault] = field(default_factory=list)
    cancels: dict[Sent, float] = field(default_factory=dict)  # when each was confirmed
    purges: list[Purge] = field(default_factory=list)
    redrives: list[tuple[float, float]] = field(default_factory=list)  # from when to when
    backups: list[Backup] = field(default_factory=list)


@dataclass
class Verdict:
    lost: list[Sent]
    out_of_order: list[Visit]
    over_the_cap: list[Visit]
    unexcused_repeats: list[Visit]
    not_removed: list[Visit]
    bad_restores: list[tuple[str, list]]
    repeats: int
    oldest_repeated: float  # the longest that a repeated job had been answered before its fault began

    @property
    def broken(self):
        promises = (
            "lost",
            "out_of_order",
            "over_the_cap",
            "unexcused_repeats",
            "not_removed",
            "bad_restores",
        )
        return {name: found[:5] for name in promises if (found := getattr(self, name))}


def check(history):
    repeats = list(repeated(history))
    return Verdict(
        lost=sorted(lost(history)),
        out_of_order=list(out_of_order(history, list(without_thawed(history, after_success=True)))),
        over_the_cap=list(over_the_cap(history, without_thawed(history, after_success=False))),
        unexcused_repeats=[visit for visit, age in repeats if age is None],
        not_removed=list(not_removed(history)),
        bad_restores=[found for each in history.backups for found in check_restore(history, each).items()],
        repeats=len(repeats),
        oldest_repeated=max((age for _, age in repeats if age is not None), default=0),
    )


def lost(history):
    return unfinished(history, history.accepted) - purged(history).keys()


def unfinished(history, jobs):
    return jobs - {visit.job for visit in history.visits if visit.succeeded} - history.cancels.keys()


def purged(history):
    """The jobs that a purge explains, and when it ended. If more are gone than it counted, none."""
    missing, found = unfinished(history, history.accepted), {}
    last_seen = {visit.job: visit.arrived for visit in history.visits}
    for purge in history.purges:
        gone = {
            job
            for job in missing.intersection(history.offered[: purge.offered]) - found.keys()
            if job.queue == purge.queue and last_seen.get(job, 0) < purge.ended
        }
        if len(gone) <= purge.count:
            found |= dict.fromkeys(gone, purge.ended)
    return found


def not_removed(history):
    """Visits of cancelled jobs, and of more jobs from before a purge than can have been running in it."""
    for visit in history.visits:
        if visit.arrived > history.cancels.get(visit.job, float("inf")) + SLACK:
            yield visit
    for purge in history.purges:
        seen = {visit.job for visit in history.visits if visit.arrived <= purge.ended}
        waiting = {job for job in purge.accepted - seen if job.queue == purge.queue}
        spared = {visit.job: visit for visit in history.visits if visit.job in waiting}
        if len(spared) > max(cap for _, cap in history.caps[purge.queue]):
            yield from spared.values()


def must_be_in(history, backup):
    """The jobs that were accepted before the backup began, and unfinished when it ended."""
    return backup.accepted - {job for job, at in finished(history).items() if at <= backup.ended}


def finished(history):
    """When each job first succeeded, or else was removed."""
    succeeded = {visit.job: visit.left for visit in reversed(history.visits) if visit.succeeded}
    return purged(history) | history.cancels | succeeded


def check_restore(history, backup):
    """The promises that its restore breaks. A job that had finished before it began is a repeat there."""
    caps = {
        queue: [(0, next(cap for since, cap in reversed(each) if since <= backup.began))]
        for queue, each in history.caps.items()
    }
    done = {
        job
        for job, at in finished(history).items()
        if at < backup.began - SLACK and age_at_lost_lease(history, at) is None
    }
    verdict = check(History(history.offered, must_be_in(history, backup), backup.visits, caps))
    again = [visit for visit in backup.visits if visit.job in done]
    return replace(verdict, unexcused_repeats=verdict.unexcused_repeats + again).broken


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
    stored -= history.cancels.keys() | purged(history).keys()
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
        if visit.job in history.cancels and not visit.succeeded:
            continue  # The receiver learns only a moment later that its request was dropped.
        heappush(running, visit.left)
        caps = history.caps[visit.job.queue]
        if len(running) > next(cap for since, cap in reversed(caps) if since <= visit.arrived):
            yield visit


def repeated(history):
    """Each visit of a job that had ended, and how long before a fault that excuses it, or None."""
    ended = {}
    for visit in history.visits:
        if (last := ended.get(visit.job)) and not (last.refused and redriven(history, last, visit)):
            yield visit, age_at_lost_lease(history, last.left)
        if visit.succeeded or visit.refused:
            ended[visit.job] = visit


def redriven(history, refusal, visit):
    return any(refusal.left <= ended and began <= visit.arrived for began, ended in history.redrives)


def age_at_lost_lease(history, done):
    ages = [
        max(0, fault.began - done)
        for fault in history.faults
        if fault.costs_a_lease and fault.began - SLACK <= done <= fault.ended
    ]
    return min(ages, default=None)
