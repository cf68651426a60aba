"""A queue's counts, as its dispatcher leaves them for the status and for senders."""

import math
from collections import Counter
from collections.abc import Collection
from typing import Self

from msgspec import Struct

from headrace.broker.layout import Log, lane_in
from headrace.broker.queue.state import QueueState
from headrace.broker.queue.totals import Totals
from headrace.broker.storage import QueueStorage
from headrace.spec.runs import JobState


class Summary(Struct, tag=2, tag_field="v", omit_defaults=True):
    """Jobs that came later are counted from the streams, so it is right with no dispatcher too."""

    epoch: int
    unread: dict[int, int]  # by log: the sequence from which its stream is to be counted
    lanes: dict[str, int] = {}  # to add to that count of the backlog, for the waiting and running jobs
    running: dict[str, dict[str, int]] = {}  # by lease and lane
    delayed: int = 0
    blocked: int = 0
    dead: int = 0
    holding: list[str] = []  # the lanes of jobs that wait in place, for a restart or a redrive
    next_due_at: float | None = None
    totals: dict[str, Totals] = {}
    first_waiting_at: float | None = None  # None if no job that has been read is waiting
    checkpointed: int = 0  # the last entry of the journal that may be removed
    generation: int = 0  # of the Queue whose settings are in force
    flows: dict[str, int] = {}  # the same for its flows

    @classmethod
    def of(cls, state: QueueState, epoch: int, now: float) -> Self:
        logs, lanes = state.logs, state.backlog.lane_counts()
        counts = Counter({JobState.DEAD: logs[Log.DEAD].count(0)})
        counts[JobState.DELAYED] = logs[Log.DELAYED].count(0) + logs[Log.RESTARTS].count(0)
        due_at, holding = next_timer(state), set()
        for seq, retry in state.retries.items():
            if (each := state.state_of(seq, now)) in (JobState.DELAYED, JobState.BLOCKED, JobState.DEAD):
                counts[each] += 1
                lanes[retry.lane] -= 1
                if each is JobState.DELAYED:
                    due_at = min(due_at, retry.due_at)
                if not retry.leaving:
                    holding.add(retry.lane)
        return cls(
            epoch,
            {log: logs[log].position for log in (Log.BACKLOG.value, Log.DELAYED.value)},
            {lane: count for lane, count in lanes.items() if count},
            {lease: _running(state, lease) for lease in state.members},
            counts[JobState.DELAYED],
            counts[JobState.BLOCKED],
            counts[JobState.DEAD],
            sorted(holding),
            due_at if due_at < math.inf else None,
            {flow: totals.shortened() for flow, totals in state.totals.items()},
        )

    @classmethod
    def or_empty(cls, summary: Self | None, epoch: int) -> Self:
        return summary if summary and summary.epoch == epoch else cls.of(QueueState.empty(epoch), epoch, 0)

    @classmethod
    async def load(cls, storage: QueueStorage) -> Self:
        return cls.or_empty((await storage.kv.get(storage.keys.summary, cls))[0], storage.epoch)

    def running_in(self, leases: Collection[str]) -> Counter[str]:
        """By lane."""
        return sum((Counter(lanes) for lease, lanes in self.running.items() if lease in leases), Counter())

    def waiting(self, last_seq: int, leases: Collection[str]) -> int:
        """Given the backlog's last sequence, and the leases that are alive."""
        unread = max(0, last_seq + 1 - self.unread[Log.BACKLOG])
        return max(0, unread + sum(self.lanes.values()) - self.running_in(leases).total())

    async def waiting_in(self, storage: QueueStorage, lane: str, leases: Collection[str]) -> int:
        unread = await storage.backlog.count(f"{lane}.>", self.unread[Log.BACKLOG])
        return max(0, unread + self.lanes.get(lane, 0) - self.running_in(leases)[lane])


def next_timer(state: QueueState) -> float:
    """When the next job that has been packed may come due."""
    logs = state.logs[Log.DELAYED], state.logs[Log.RESTARTS]
    return min((each.due_at for log in logs for each in log.segments if each.count), default=math.inf)


def _running(state: QueueState, lease: str) -> dict[str, int]:
    jobs = (
        job for run in state.members[lease].runs.values() for job in zip(run.seqs, run.subjects, strict=True)
    )
    return dict(Counter(lane_in(subject) for seq, subject in jobs if seq in state.backlog))
