"""Which jobs of one log are unfinished, and where each is stored. Nothing here does I/O.

A job arrives in the log's stream. The dispatcher reads it there, and most jobs finish soon after. One that
stays is packed into a segment, so that the stream can always be purged from the front.
"""

import zlib
from array import array
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from itertools import accumulate, pairwise
from operator import attrgetter, itemgetter

import msgspec
from msgspec import Struct

from headrace.broker.layout import COPY, lane_in
from headrace.broker.nats.stream import Stored


class Segment(Struct, dict=True, eq=False):
    """Jobs that are stored together in one message, which never changes. This says which of them are left."""

    id: int  # the message's sequence
    first: int
    last: int
    job_bytes: int  # of its average job
    births: tuple[int, int]  # the lowest and highest, so that a search for a ref can pass it by
    due_at: float  # No job of it is due sooner.
    counts: dict[str, int] = {}  # by lane
    stored: int = 0  # how many jobs the message holds
    packed: bytes = b""  # `members`, compressed; empty when that has changed

    @cached_property
    def members(self) -> "dict[str, array[int]]":
        """The unfinished jobs' sequences in order, by lane."""
        steps = msgspec.msgpack.decode(zlib.decompress(self.packed)) if self.packed else {}
        return {lane: array("q", accumulate(each)) for lane, each in steps.items()}

    @property
    def count(self) -> int:
        return sum(self.counts.values())

    def seqs(self) -> set[int]:
        return set().union(*self.members.values())

    def find(self, seq: int) -> tuple[str, int] | None:
        """The job's lane, and its index among that lane's members."""
        for lane, seqs in self.members.items():
            if (index := bisect_left(seqs, seq)) < len(seqs) and seqs[index] == seq:
                return lane, index
        return None

    def remove(self, seq: int) -> None:
        if found := self.find(seq):
            lane, index = found
            del self.members[lane][index]
            self.counts[lane] -= 1
            self.packed = b""

    def set_members(self, by_lane: Mapping[str, Iterable[int]]) -> None:
        self.__dict__["members"] = {lane: array("q", seqs) for lane, seqs in by_lane.items()}
        self.counts = {lane: len(seqs) for lane, seqs in self.members.items()}
        self.packed = b""

    def seal(self) -> None:
        """Call it before the segment is encoded."""
        if not self.packed:
            steps = {lane: [b - a for a, b in pairwise([0, *seqs])] for lane, seqs in self.members.items()}
            self.packed = zlib.compress(msgspec.msgpack.encode(steps), 1)


class JobLog(Struct):
    """In order of their sequences: the `segments`, then the jobs `in_stream`, then those yet to be read."""

    position: int  # of the first job that has not been read
    segments: list[Segment] = []
    in_stream: dict[int, str] = {}  # read, unfinished and not packed: each job's subject, in order
    removed_ahead: dict[int, str] = {}  # finished but not read: each job's lane
    copies: list[tuple[int, int]] = []  # the first and last of each stretch of unread copies that count

    @property
    def floor(self) -> int:
        """The stream holds no unfinished job below this, but for those that segments have too."""
        return next(iter(self.in_stream), self.position)

    def __contains__(self, seq: int) -> bool:
        if seq >= self.position:
            return seq not in self.removed_ahead
        return seq in self.in_stream or bool((segment := self.segment_of(seq)) and segment.find(seq))

    def segment_of(self, seq: int) -> Segment | None:
        segment = self.segment_from(seq)
        return segment if segment and segment.first <= seq else None

    def segment_from(self, seq: int) -> Segment | None:
        """The first segment that does not end before `seq`."""
        index = bisect_left(self.segments, seq, key=attrgetter("last"))
        return self.segments[index] if index < len(self.segments) else None

    def holds(self, job: Stored) -> bool:
        """Whether a message of the stream or of a segment is an unfinished job."""
        return job.seq in self and not (job.seq >= self.position and self.is_stray(job))

    def is_stray(self, job: Stored) -> bool:
        """Whether an unread message is a copy whose dispatcher did not live to make it count."""
        if not job.subject.endswith(COPY):
            return False
        index = bisect_right(self.copies, job.seq, key=itemgetter(0))
        return not index or job.seq > self.copies[index - 1][1]

    def lane_counts(self) -> Counter[str]:
        """What to add to the count of the stream's messages from `position` on, to get each lane's jobs."""
        counts: Counter[str] = Counter()
        for subject, count in Counter(self.in_stream.values()).items():
            counts[lane_in(subject)] += count
        for segment in self.segments:
            counts.update(segment.counts)
        counts.subtract(Counter(self.removed_ahead.values()))
        return counts

    def count(self, end: int) -> int:
        """Of all jobs, if the stream ends before `end`."""
        return self.lane_counts().total() + max(0, end - self.position)

    def remove(self, seq: int, lane: str) -> None:
        if self.in_stream.pop(seq, None):
            return
        if seq >= self.position:
            self.removed_ahead[seq] = lane
        elif segment := self.segment_of(seq):
            segment.remove(seq)

    def remove_below(self, end: int, spared: Collection[int]) -> None:
        """The jobs to spare must have been read."""
        self.in_stream = {seq: each for seq, each in self.in_stream.items() if seq >= end or seq in spared}
        touched = {self.segment_of(seq) for seq in spared}
        self.segments = [each for each in self.segments if each.last >= end or each in touched]
        for segment in self.segments:
            if segment.first < end:
                lanes = segment.members.items()
                segment.set_members(
                    {lane: [seq for seq in seqs if seq >= end or seq in spared] for lane, seqs in lanes}
                )
        self._advance(max(end, self.position))

    # The rest changes where jobs are stored, and no job's state. Only a checkpoint keeps it.

    def read(self, page: list[Stored]) -> list[Stored]:
        """Takes in the stream's next messages, and returns those that are unfinished jobs."""
        jobs = page
        if page[0].seq < self.position or self.removed_ahead:
            jobs = [job for job in jobs if job.seq >= self.position and job.seq not in self.removed_ahead]
        jobs = [job for job in jobs if not job.subject.endswith(COPY) or not self.is_stray(job)]
        self.in_stream.update({job.seq: job.subject for job in jobs})
        self._advance(max(page[-1].seq + 1, self.position))
        return jobs

    def add_segment(self, segment: Segment, jobs: list[Stored]) -> None:
        """The segment holds the next unfinished jobs: the first that are `in_stream`, or new ones."""
        segment.set_members(_by_lane(job for job in jobs if job.seq in self))
        self.segments.append(segment)
        for job in jobs:
            self.in_stream.pop(job.seq, None)
        self._advance(max(segment.last + 1, self.position))

    def replace_segments(self, old: list[Segment], new: Segment, jobs: list[Stored]) -> None:
        """`new` holds the unfinished jobs of the neighbours in `old`."""
        left = set().union(*(segment.seqs() for segment in old))
        new.set_members(_by_lane(job for job in jobs if job.seq in left))
        index = self.segments.index(old[0])
        self.segments[index : index + len(old)] = [new]

    def drop_empty_segments(self) -> None:
        self.segments = [segment for segment in self.segments if segment.count]

    def _advance(self, position: int) -> None:
        self.position = position
        if self.removed_ahead and min(self.removed_ahead) < position:
            self.removed_ahead = {seq: lane for seq, lane in self.removed_ahead.items() if seq >= position}
        del self.copies[: bisect_left(self.copies, position, key=itemgetter(1))]


def _by_lane(jobs: Iterable[Stored]) -> dict[str, list[int]]:
    lanes: dict[str, list[int]] = {}
    for job in jobs:
        lanes.setdefault(lane_in(job.subject), []).append(job.seq)
    return lanes
