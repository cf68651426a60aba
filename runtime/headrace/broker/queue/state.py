"""A queue's state machine. It does no I/O, and it alone says what state a job is in.

The state is the last checkpoint with the journal's later entries applied. A dispatcher, its successor, a
listing and a backup all arrive at it in this one way.
"""

from collections.abc import Iterable
from typing import Self

from msgspec import Struct

from headrace.broker.layout import LOG_SHIFT, Log
from headrace.broker.queue import events
from headrace.broker.queue.events import Attempt, Entry, Fate, Running
from headrace.broker.queue.job_log import JobLog
from headrace.broker.queue.totals import Totals
from headrace.spec.runs import JobState, Outcome

KEPT_ERROR = 1000  # characters; the journal has all of it
# After the sole pod is lost, so many starts are written ahead. If a job killed the pod, it is then known.
WRITE_AHEAD_STARTS = 300

_STATE_IN_LOG = {Log.DELAYED: JobState.DELAYED, Log.RESTARTS: JobState.DELAYED, Log.DEAD: JobState.DEAD}
_STATE_AFTER = {Fate.REQUEUE: JobState.DELAYED, Fate.BLOCK: JobState.BLOCKED, Fate.DEAD: JobState.DEAD}


class RetryState(Struct, array_like=True, omit_defaults=True, gc=False):
    """What is known, beyond its envelope, of a job in the backlog that has run and is not done."""

    lane: str
    attempt: int  # the next one, or for a blocked or dead job the last
    fate: Fate = Fate.AGAIN
    due_at: float = 0.0
    error: str | None = None
    crashes: int = 0
    interruptions: int = 0

    @property
    def leaving(self) -> bool:
        """Whether the dispatcher has yet to move the job out of the backlog."""
        return self.fate in (Fate.REQUEUE, Fate.DEAD)


class Member(Struct):
    """A pod whose records count."""

    ticket: int  # the newest that it was invited with
    synced: bool = False  # whether it has accepted that ticket
    number: int = 0  # of its last entry
    runs: dict[int, Running] = {}  # by the sequence of the first job


class RunEnded(Struct, gc=False):
    lease: str
    seq: int  # of its first job
    done: bool


class MemberChanged(Struct):
    """A pod has been synced or is gone, so it may hold fewer runs than it was given."""

    lease: str


class JobsRemoved(Struct):
    count: int


Effect = RunEnded | MemberChanged | JobsRemoved


class QueueState(Struct, tag=2, tag_field="v"):
    logs: dict[int, JobLog]
    retries: dict[int, RetryState] = {}
    members: dict[str, Member] = {}  # by lease
    running: set[int] = set()  # the jobs of the members' runs
    solo: str | None = None  # the lease whose pod may be running any job
    write_ahead: int = 0  # how many more starts must be in the journal before they happen
    last_start: float = 0.0
    totals: dict[str, Totals] = {}  # by flow
    journal: int = 0  # the last entry that has been applied
    term: int = 0
    number: int = 0  # of the term's last entry

    @classmethod
    def empty(cls, epoch: int) -> Self:
        return cls({log.value: JobLog(log.first_seq(epoch)) for log in Log})

    @property
    def backlog(self) -> JobLog:
        return self.logs[Log.BACKLOG]

    def log_of(self, seq: int) -> JobLog:
        return self.logs[seq >> LOG_SHIFT]

    def state_of(self, seq: int, now: float) -> JobState | None:
        """None if the job is finished, or has moved to another sequence."""
        if seq not in self.log_of(seq):
            return None
        if seq >> LOG_SHIFT:
            return _STATE_IN_LOG[Log(seq >> LOG_SHIFT)]
        if seq in self.running:
            return JobState.RUNNING
        if retry := self.retries.get(seq):
            return _STATE_AFTER.get(retry.fate) or (
                JobState.DELAYED if retry.due_at > now else JobState.WAITING
            )
        return JobState.WAITING

    def apply(self, seq: int, entry: Entry) -> list[Effect]:
        """Takes in the journal's next entry."""
        self.journal = seq
        if entry.term:
            return self._from_dispatcher(seq, entry)
        if member := self.members.get(entry.lease):
            return self._from_member(member, entry)
        if isinstance(entry.events[0], events.TermBegan):
            self.term, self.number = seq, 0
        for attempt in entry.attempts():  # It happened, but an evicted pod's jobs are no longer its own.
            self._count(attempt)
        return []

    def _from_member(self, member: Member, entry: Entry) -> list[Effect]:
        if entry.number <= member.number:
            return []
        member.number, lease = entry.number, entry.lease
        effects: list[Effect] = []
        for event in entry.events:
            if type(event) is Attempt:
                self._end_run(member, event)
                effects.append(RunEnded(lease, event.seqs[0], not event.fate))
            elif isinstance(event, events.Announced):
                self._add_runs(member, event.runs)
            elif isinstance(event, events.Synced) and event.ticket == member.ticket:
                self._release(lease, keep=event.runs)
                member.synced = True
                effects.append(MemberChanged(lease))
            elif isinstance(event, events.Left):
                self._release(lease)
                del self.members[lease]
                return [*effects, MemberChanged(lease)]
        return effects

    def _from_dispatcher(self, seq: int, entry: Entry) -> list[Effect]:
        if entry.term != self.term or entry.number <= self.number:
            return []
        self.number = entry.number
        effects: list[Effect] = []
        for event in entry.events:
            match event:
                case events.Invited(lease):
                    member = self.members.setdefault(lease, Member(seq))
                    member.ticket, member.synced = seq, False
                case events.WentSolo(lease) if lease in self.members:
                    self.solo = lease
                case events.Started(lease, runs) if lease in self.members:
                    self._add_runs(self.members[lease], runs)
                    self.write_ahead = max(0, self.write_ahead - len(runs))
                case events.Evicted(lease) if lease in self.members:
                    self._evict(lease)
                    effects.append(MemberChanged(lease))
                case events.Removed(lanes):
                    effects.append(JobsRemoved(sum(each in self.log_of(each) for each in lanes)))
                    self.remove(lanes)
                case events.Copied(lanes, first, last):
                    self.remove(lanes)
                    self.backlog.copies.append((first, last))
                case events.Unblocked(seqs):
                    self.retries |= {each: RetryState(self.retries[each].lane, 1) for each in seqs}
                case events.Purged():
                    effects.append(JobsRemoved(self._purge(event)))
                case Attempt():
                    effects += self._record_for_pod(event)
        return effects

    def _add_runs(self, member: Member, runs: Iterable[Running]) -> None:
        for run in runs:
            member.runs[run.seqs[0]] = run
            self.running.update(run.seqs)
            self.last_start = max(self.last_start, run.started_at)

    def _release(self, lease: str, keep: Iterable[int] = ()) -> None:
        """The pod holds no other runs than these."""
        runs = self.members[lease].runs
        for seq in runs.keys() - keep:
            self.running.difference_update(runs.pop(seq).seqs)
        if self.solo == lease:
            self.solo = None

    def _evict(self, lease: str) -> None:
        if self.solo == lease:
            self.write_ahead = WRITE_AHEAD_STARTS
        self._release(lease)
        del self.members[lease]

    def _record_for_pod(self, attempt: Attempt) -> list[Effect]:
        """A crash does not count if the pod's own record of the run came first."""
        if not attempt.seqs:
            self._count(attempt)
            return []
        for lease, member in self.members.items():
            if attempt.seqs[0] in member.runs:
                self._end_run(member, attempt)
                return [RunEnded(lease, attempt.seqs[0], done=False)]
        return []

    def _end_run(self, member: Member, attempt: Attempt) -> None:
        self._count(attempt)
        if attempt.seqs[0] in member.runs:
            del member.runs[attempt.seqs[0]]
            self.running.difference_update(attempt.seqs)
        backlog = self.logs[0]
        for seq in attempt.seqs:
            if not attempt.fate:
                backlog.remove(seq, attempt.lane)
                self.retries.pop(seq, None)
            elif seq in backlog and attempt.failure:  # With no failure, a job of its batch was cancelled.
                self.retries[seq] = _after(attempt, self.retries.get(seq))

    def _count(self, attempt: Attempt) -> None:
        flow = attempt.flow or ""
        (self.totals.get(flow) or self.totals.setdefault(flow, Totals())).add(attempt)

    def remove(self, lanes: dict[int, str]) -> None:
        """Outside `apply`, only for jobs that the same checkpoint has at another sequence."""
        for seq, lane in lanes.items():
            self.log_of(seq).remove(seq, lane)
            self.retries.pop(seq, None)

    def _purge(self, purge: events.Purged) -> int:
        before = self._count_jobs(purge.ends)
        states = {seq: self.state_of(seq, purge.at) for seq in (*self.retries, *self.running)}
        states |= dict.fromkeys(purge.spared, JobState.RUNNING)
        chosen = [seq for seq, state in states.items() if state in purge.states]
        self.remove({seq: self.retries[seq].lane for seq in chosen})
        for log, state in ({Log.BACKLOG: JobState.WAITING} | _STATE_IN_LOG).items():
            if state in purge.states:
                self.logs[log].remove_below(purge.ends[log], states)
        return before - self._count_jobs(purge.ends)

    def _count_jobs(self, ends: dict[int, int]) -> int:
        return sum(log.count(ends[number]) for number, log in self.logs.items())


def _after(attempt: Attempt, before: RetryState | None) -> RetryState:
    assert attempt.failure
    fate = attempt.fate
    return RetryState(
        attempt.lane,
        attempt.number + (fate in (Fate.RETRY, Fate.REQUEUE)),
        fate,
        attempt.due_at,
        attempt.failure.text[:KEPT_ERROR],
        (before.crashes if before else 0) + (fate is Fate.CRASHED),
        (before.interruptions if before else 0) + (fate is Fate.AGAIN and attempt.outcome is Outcome.FAILED),
    )
