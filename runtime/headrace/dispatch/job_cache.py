"""The bodies of jobs that the dispatcher has at hand. Any of them can be dropped, and read again."""

from collections.abc import Iterable

from headrace.broker.errors import Outdated
from headrace.broker.layout import LOG_SHIFT, Log
from headrace.broker.nats.stream import Stored
from headrace.broker.queue.held import load_jobs
from headrace.broker.queue.state import QueueState
from headrace.broker.storage import QueueStorage

MOST_BYTES = 24 * 1024 * 1024
MOST_JOBS = 50_000


class JobCache:
    def __init__(self, storage: QueueStorage, state: QueueState) -> None:
        self.jobs: dict[int, Stored] = {}
        self.bytes = 0
        self._storage = storage
        self._state = state

    def add(self, jobs: list[Stored]) -> None:
        """Makes room by dropping those that came first."""
        if self.bytes > MOST_BYTES or len(self.jobs) > MOST_JOBS:
            self.drop(list(self.jobs)[: len(self.jobs) // 3 + 1])
        new = {job.seq: job for job in jobs if job.seq not in self.jobs}
        self.jobs.update(new)
        self.bytes += sum([len(job.body) for job in new.values()])

    def drop(self, seqs: Iterable[int]) -> None:
        for seq in seqs:
            if job := self.jobs.pop(seq, None):
                self.bytes -= len(job.body)

    async def get(self, seq: int) -> Stored | None:
        """None if the job has finished. Reading one job also brings in those that are stored beside it."""
        log = self._state.log_of(seq)
        while seq in log:
            if job := self.jobs.get(seq):
                return job
            segment = log.segment_of(seq)
            try:
                jobs = await (load_jobs(self._storage, segment) if segment else self._read_stream(seq))
            except Outdated:
                if seq in log and log.segment_of(seq) is segment:
                    raise  # We did not move it, so a later dispatcher did.
            else:
                self.add([job for job in jobs if job.seq == seq or log.holds(job)])
        return None

    async def _read_stream(self, seq: int) -> list[Stored]:
        if page := await self._storage.log_streams[Log(seq >> LOG_SHIFT)].page_exactly(seq):
            return page
        raise Outdated
