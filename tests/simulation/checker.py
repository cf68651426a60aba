"""Holds what the flows and senders of a simulation see against the promises."""

import math
from dataclasses import dataclass, field

from headrace.broker.layout import EPOCH_SHIFT, LOG_SHIFT
from headrace.spec.runs import JobState

RECORDING = 1.0  # seconds in which an undisturbed pod has stored a run's record


class Broken(AssertionError):
    pass


@dataclass(eq=False)
class Job:
    number: int
    flow: str
    key: str | None
    seconds: float
    outages: int  # attempts that fail before one succeeds
    bad: bool  # It fails for good, until it is redriven.
    kills: bool
    incarnation: int  # of its queue
    due_at: float = 0.0
    birth: int = 0  # once it has been accepted
    ref: str = ""
    moved: bool = False  # It was delayed, or has died, so it has no place in its group's order.
    blocked: bool = False
    may_be_gone: bool = False
    cancelled_at: float = math.inf
    completions: list = field(default_factory=list)  # the process and the time of each
    starts: int = 0


@dataclass(eq=False)
class Run:
    jobs: list
    process: object
    counts: bool = True  # False once its process has been frozen for longer than a lease


class Checker:
    def __init__(self, clock, serial, exclusive):
        self.jobs = []
        self.cap = 0
        self.paused = False
        self.incarnation = 0
        self.problems = []
        self._clock = clock
        self._serial = serial
        self._exclusive = exclusive
        self._running = []
        self._troubles = []  # a process or None for all, a beginning and an end
        self._states = {}

    def require(self, condition, problem):
        if not condition:
            self.problems.append(f"at {self._clock():.3f}: {problem}")

    def trouble(self, process, seconds):
        self._troubles.append((process, self._clock(), self._clock() + seconds))

    def troubled_lately(self):
        return any(end > self._clock() - 20 for _, _, end in self._troubles)

    def excuse_runs(self, process):
        for run in self._running:
            run.counts &= run.process is not process

    def started(self, jobs, process):
        run = Run(jobs, process, counts=jobs[0].incarnation == self.incarnation and not process.waking)
        others = [
            each for each in self._running if each.counts and each.jobs[0].incarnation == self.incarnation
        ]
        self._running.append(run)
        if run.counts:
            self.require(len(others) < self.cap, f"job {jobs[0].number} starts over the cap of {self.cap}")
            self.require(not self.paused, f"job {jobs[0].number} starts in a paused queue")
            for job in jobs:
                self._check_start(job, jobs, [each for other in others for each in other.jobs])
        return run

    def ended(self, run, completed):
        self._running.remove(run)
        for job in run.jobs if completed else ():
            job.completions.append((run.process, self._clock()))

    def _check_start(self, job, batch, running):
        name, group = f"job {job.number}", self._group(job)
        job.starts += 1
        self.require(job.starts < 40, f"{name} runs again and again")
        self.require(self._clock() < job.cancelled_at, f"{name} starts after it was cancelled")
        self.require(self._clock() > job.due_at - 1, f"{name} starts before it is due")
        self.require(all(self._group(other) != group for other in running), f"{name} overlaps its group")
        if job.completions:
            self.require(self._was_troubled(*job.completions[-1]), f"{name} is repeated for no reason")
        elif job.birth and not job.moved:
            for other in self.jobs:
                ahead = 0 < other.birth < job.birth and other.incarnation == job.incarnation
                if ahead and self._group(other) == group and other not in batch:
                    gone = other.completions or other.moved or other.may_be_gone
                    self.require(
                        gone or (self._serial and other.flow != job.flow),
                        f"{name} overtakes job {other.number}",
                    )

    def _group(self, job):
        if self._serial:
            return None
        return job.flow if job.flow in self._exclusive else (job.flow, job.key or job.number)

    def _was_troubled(self, process, at):
        return any(
            who in (None, process) and began < at + RECORDING and at <= end
            for who, began, end in self._troubles
        )

    def applied(self, state):
        """Whoever has applied the journal up to one entry must agree on every job, live or in a replay."""
        epoch = state.backlog.position >> EPOCH_SHIFT
        births = (job.birth for job in self.jobs if job.birth >> EPOCH_SHIFT == epoch < 1 << LOG_SHIFT)
        view = {seq: _state_in_backlog(state, seq) for seq in births}
        view["members"] = {lease: sorted(member.runs) for lease, member in state.members.items()}
        view["outcomes"] = {flow: dict(totals.outcomes) for flow, totals in state.totals.items()}
        known = self._states.setdefault((epoch, state.journal), view)
        differing = {key: (known[key], each) for key, each in view.items() if known.get(key, each) != each}
        self.require(not differing, f"replay and live state differ after entry {state.journal}: {differing}")

    def check_end(self, left):
        """`left` is the final listing."""
        dead = {job.ref for job in left if job.state is JobState.DEAD}
        self.require(
            len(dead) == len(left), f"work has not ended: {[(j.id, j.state, j.reason) for j in left]}"
        )
        for job in self.jobs:
            self.require(
                not job.ref or job.completions or job.may_be_gone or job.ref in dead,
                f"job {job.number} is lost",
            )


def _state_in_backlog(state, seq):
    """A job that is to leave the backlog has left it in one process sooner than in another."""
    retry = state.retries.get(seq)
    return None if retry and retry.leaving else (found := state.state_of(seq, 0)) and (found, retry)
