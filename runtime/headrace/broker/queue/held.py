"""A queue's `held` stream: its checkpoint, and the segments that the checkpoint names.

Each write names the write before it. So once a dispatcher has written, every earlier one is refused.
"""

import zlib
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from headrace.broker.errors import Outdated
from headrace.broker.formats import envelope_of
from headrace.broker.nats.stream import BATCH_BYTES, Outgoing, Stored, batches, following
from headrace.broker.queue.job_log import Segment
from headrace.broker.queue.state import QueueState
from headrace.broker.storage import QueueStorage

SEGMENT_BYTES = 128 * 1024  # or one job, if that is larger
SEGMENT_JOBS = 2000
CHECKPOINT = "checkpoint"  # its last part, after a byte that counts the parts before it

Index = dict[int, str]  # the subject of each of a segment's jobs, so that a scheduler need not read them

_read_jobs = msgspec.msgpack.Decoder(list[Stored]).decode
_read_index = msgspec.msgpack.Decoder(Index).decode


class Checkpoint(NamedTuple):
    state: QueueState
    seq: int  # 0 if the queue has none yet


async def load_checkpoint(storage: QueueStorage) -> Checkpoint:
    while last := await storage.held.last(CHECKPOINT):
        parts = [await storage.held.get(seq) for seq in range(last.seq - last.body[0], last.seq)]
        if all(parts):  # Otherwise a newer one has just replaced it.
            body = b"".join(part.body for part in parts if part) + last.body[1:]
            return Checkpoint(msgspec.json.decode(zlib.decompress(body), type=QueueState), last.seq)
    return Checkpoint(QueueState.empty(storage.epoch), 0)


def encode_checkpoint(state: QueueState) -> bytes:
    for log in state.logs.values():
        log.drop_empty_segments()
        for segment in log.segments:
            segment.seal()
    state.totals = {flow: totals.shortened() for flow, totals in state.totals.items()}
    return msgspec.json.encode(state)


async def load_jobs(storage: QueueStorage, segment: Segment) -> list[Stored]:
    """The segment's unfinished jobs, in order."""
    jobs, left = _read_jobs(await _read(storage, segment.id)), segment.seqs()
    return [job for job in jobs if job.seq in left]


async def load_index(storage: QueueStorage, segment: Segment) -> Index:
    """Of all the jobs that the segment had."""
    return _read_index(await _read(storage, segment.id + 1))


async def _read(storage: QueueStorage, seq: int) -> bytes:
    if page := await storage.held.page_exactly(seq, 1):
        return page[0].body
    raise Outdated


def into_segments(jobs: Iterable[Stored]) -> list[list[Stored]]:
    return list(batches(jobs, lambda job: len(job.body), SEGMENT_BYTES, SEGMENT_JOBS))


class HeldWriter:
    """After any error it must not be used again, since it no longer knows the last write."""

    def __init__(self, storage: QueueStorage, last_seq: int) -> None:
        self.last_seq = last_seq
        self.checkpoint_seq = 0  # of the first part of the last one written
        self.new_segments: set[int] = set()  # their messages, for whoever removes garbage to take
        self.segments_written = 0
        self._held = storage.held

    async def write_segments(self, contents: list[list[Stored]]) -> list[Segment]:
        """They have no members yet, and count for nothing until a checkpoint names them."""
        segments: list[Segment] = []
        for some in batches(contents, lambda jobs: sum(len(job.body) for job in jobs), most_items=100):
            messages = []
            for id, jobs in zip(
                range(self.last_seq + 1, self.last_seq + 2 * len(some), 2), some, strict=True
            ):
                index = {job.seq: job.subject for job in jobs}
                messages.append(Outgoing(f"segment.{id}", msgspec.msgpack.encode(jobs)))
                messages.append(Outgoing(f"index.{id + 1}", msgspec.msgpack.encode(index)))
                segments.append(_describe(id, jobs))
            await self._write(messages)
            self.new_segments.update(range(self.last_seq - len(messages) + 1, self.last_seq + 1))
        self.segments_written += len(segments)
        return segments

    async def write_checkpoint(self, encoded: bytes) -> None:
        body = zlib.compress(encoded, 1)
        *parts, last = (body[start : start + BATCH_BYTES] for start in range(0, len(body), BATCH_BYTES))
        messages = [Outgoing(f"part.{number}", part) for number, part in enumerate(parts)]
        await self._write([*messages, Outgoing(CHECKPOINT, bytes([len(parts)]) + last)])
        self.checkpoint_seq = self.last_seq - len(parts)

    async def _write(self, messages: list[Outgoing]) -> None:
        messages[0] = messages[0]._replace(headers=following(self.last_seq))
        self.last_seq = (await self._held.append_batch(messages))[-1]


async def stored_segments(storage: QueueStorage) -> set[int]:
    """The sequences of all segments and indexes, also of those that no checkpoint names."""
    subjects = (subject.partition(".") for subject in await storage.held.subjects())
    return {int(seq) for kind, _, seq in subjects if kind in ("segment", "index")}


def _describe(id: int, jobs: list[Stored]) -> Segment:
    envelopes = [envelope_of(job) for job in jobs]
    births = [envelope.birth for envelope in envelopes if envelope.birth] or [0]
    return Segment(
        id,
        jobs[0].seq,
        jobs[-1].seq,
        sum(len(job.body) for job in jobs) // len(jobs),
        (min(births), max(births)),
        min(envelope.due_at or 0 for envelope in envelopes),
        stored=len(jobs),
    )
