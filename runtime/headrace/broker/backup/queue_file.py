"""A queue as a file, and back: a header, then its journal and its unfinished jobs, a page at a time."""

from typing import IO

import msgspec
from msgspec import Struct

from headrace.broker.backup.importer import Importer
from headrace.broker.backup.records import read_records, write_record
from headrace.broker.catalog import Catalog
from headrace.broker.formats import decode, encode
from headrace.broker.layout import Log, epoch_after
from headrace.broker.nats.stream import Stored
from headrace.broker.queue.events import read_entry
from headrace.broker.queue.snapshot import Snapshot, stream_ends
from headrace.broker.queue.state import QueueState, RetryState
from headrace.broker.queue.totals import Totals
from headrace.broker.storage import NamespaceStorage, QueueStorage


class Header(Struct, tag=2, tag_field="v"):
    ends: list[int]  # Each job that the queue has ever had lies below one of these.
    retries: dict[int, RetryState]
    totals: dict[str, Totals]
    last_start: float


class Page(Struct, array_like=True):
    entries: list[Stored]
    jobs: list[Stored]


_read_page = msgspec.msgpack.Decoder(Page).decode


async def save_queue(storage: QueueStorage, state: QueueState, file: IO[bytes]) -> dict[Log, int]:
    """Writes the jobs that are unfinished in `state` or were accepted since. Returns where those end."""
    snapshot = Snapshot(storage, state, await stream_ends(storage))
    ends = [snapshot.end_of(log) for log in Log]
    write_record(file, encode(Header(ends, state.retries, state.totals, state.last_start)))
    async for page in storage.journal.scan(">"):
        write_record(
            file, msgspec.msgpack.encode(Page([each for each in page if each.seq <= state.journal], []))
        )
        if page[-1].seq >= state.journal:
            break
    for log in Log:
        async for jobs in snapshot.pages(log):
            write_record(file, msgspec.msgpack.encode(Page([], jobs)))
    return snapshot.ends


async def restore_queue(namespace: NamespaceStorage, name: str, file: IO[bytes], replicas: int) -> None:
    records = read_records(file)
    header = decode(next(records), Header)
    storage = namespace.queue(name, epoch_after(*header.ends))
    importer = await Importer.begin(storage, Catalog(namespace.kv), replicas)
    for page in map(_read_page, records):
        for stored in page.entries:
            entry = read_entry(stored.body)
            await importer.add_attempts(entry.at, entry.attempts(), len(stored.body))
        await importer.add_jobs(page.jobs, header.retries)
    await importer.finish(header.totals, header.last_start)
