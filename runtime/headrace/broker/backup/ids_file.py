"""The ids that a namespace has seen as a file, and back. A snapshot's restore would sync once for each."""

import asyncio
from collections.abc import Callable
from typing import IO

import msgspec

from headrace.broker.backup.records import read_records, write_record
from headrace.broker.layout import LOG_SHIFT, Log, birth_in, name_of
from headrace.broker.nats.stream import Outgoing, Stored, Stream, expiring

_read_page = msgspec.msgpack.Decoder(list[tuple[Stored, float]]).decode


async def save_ids(ids: Stream, file: IO[bytes]) -> int:
    """Returns the sequence from which `save_later_ids` goes on."""
    return await _save(ids, file, 1, lambda _: True)


async def save_later_ids(ids: Stream, file: IO[bytes], start: int, ends: dict[str, dict[Log, int]]) -> None:
    """Those whose jobs came in time to be saved, given where each saved queue's streams ended."""

    def has_job(id: Stored) -> bool:
        birth, queue = birth_in(id.body.decode()), name_of(id.subject.partition(".")[0])
        return bool(birth and queue in ends and birth < ends[queue][Log(birth >> LOG_SHIFT)])

    await _save(ids, file, start, has_job)


async def _save(ids: Stream, file: IO[bytes], start: int, chosen: Callable[[Stored], bool]) -> int:
    last = (await ids.extent()).last_seq
    while start <= last:
        if page := await ids.page_with_expiry(start):
            write_record(file, msgspec.msgpack.encode([each for each in page if chosen(each[0])]))
            start = page[-1][0].seq + 1
        elif await ids.first(">", start):  # The replica lags behind its leader.
            await asyncio.sleep(0.05)
        else:
            break
    return start


async def restore_ids(ids: Stream, file: IO[bytes]) -> None:
    """Each is forgotten when it would have been."""
    for page in map(_read_page, read_records(file)):
        now = ids.connection.now()
        await ids.append_all(
            Outgoing(id.subject, id.body, expiring(expiry - now)) for id, expiry in page if expiry > now
        )
