"""A queue as a file, and back: a header, then its journal and its unfinished jobs, a page at a time."""

import zlib
from collections.abc import Iterator
from typing import IO

import msgspec
from msgspec import Struct

from headrace.broker.backup.importer import Importer
from headrace.broker.catalog import Catalog
from headrace.broker.formats import decode, encode
from headrace.broker.layout import Log, epoch_after
from headrace.broker.nats.stream import Stored
from headrace.broker.queue.events import read_entry
from headrace.broker.queue.snapshot import Snapshot, stream_ends
from headrace.broker.queue.state import QueueState, RetryState
from headrace.broker.queue.totals import Totals
from headrace.broker.storage import NamespaceStorage, QueueStorage

_LENGTH_BYTES = 4


class Header(Struct, tag=2, tag_field="v"):
    ends: list[int]  # Each job that the queue has ever had lies below one of these.
    retries: dict[int, RetryState]
    totals: dict[str, Totals]
    last_start: float


class Page(Struct, array_like=True):
    entries: list[Stored]
    jobs: list[Stored]


_read_page = msgspec.msgpack.Decoder(Page).decode


async def save_queue(storage: QueueStorage, state: QueueState, file: IO[bytes]) -> None:
    """Writes the jobs that are unfinished in `state`, and all that have been accepted since."""
    snapshot = Snapshot(storage, state, await stream_ends(storage))
    ends = [snapshot.end_of(log) for log in Log]
    _write(file, encode(Header(ends, state.retries, state.totals, state.last_start)))
    async for page in storage.journal.scan(">"):
        _write(file, msgspec.msgpack.encode(Page([each for each in page if each.seq <= state.journal], [])))
        if page[-1].seq >= state.journal:
            break
    for log in Log:
        async for jobs in snapshot.pages(log):
            _write(file, msgspec.msgpack.encode(Page([], jobs)))


async def restore_queue(namespace: NamespaceStorage, name: str, file: IO[bytes], replicas: int) -> None:
    records = _records(file)
    header = decode(next(records), Header)
    storage = namespace.queue(name, epoch_after(*header.ends))
    importer = await Importer.begin(storage, Catalog(namespace.kv), replicas)
    for page in map(_read_page, records):
        for stored in page.entries:
            entry = read_entry(stored.body)
            await importer.add_attempts(entry.at, entry.attempts(), len(stored.body))
        await importer.add_jobs(page.jobs, header.retries)
    await importer.finish(header.totals, header.last_start)


def _write(file: IO[bytes], record: bytes) -> None:
    packed = zlib.compress(record, 1)
    file.write(len(packed).to_bytes(_LENGTH_BYTES) + packed)


def _records(file: IO[bytes]) -> Iterator[bytes]:
    while length := file.read(_LENGTH_BYTES):
        yield zlib.decompress(file.read(int.from_bytes(length)))
