"""The steps of a namespace's migration from format 1. It may be cut off at any point, and run again.

1. Wait until the old pods are gone, so that their running jobs finish. The operator has scaled them to 0.
2. Seal the old streams, so that an old gateway answers 503.
3. Copy each queue. It is migrated, and back in use, once its epoch is set.
4. Drop the old streams and keys.
"""

import asyncio
import logging
import math
import time
from collections.abc import Callable
from typing import Any

from headrace.broker.catalog import Catalog
from headrace.broker.errors import NoRoom, Rejected
from headrace.broker.formats import Flag
from headrace.broker.layout import BACKUP_PIN
from headrace.broker.migrations import format1
from headrace.broker.migrations.convert import copy_queue
from headrace.broker.migrations.format1 import OldQueue
from headrace.broker.nats.stream import Stream, extents
from headrace.broker.storage import NamespaceStorage

log = logging.getLogger(__name__)

POLL_SECONDS = 0.2
SOURCE_PATIENCE = 5.0  # seconds for which the line may take no job that has come due
_SEALED = {"headrace-migration": "sealed"}  # A restore has to unseal a stream, but keeps this.


async def migrate(
    namespace: NamespaceStorage,
    catalog: Catalog,
    replicas: int,
    restored: bool = False,
    free_bytes: Callable[[], float] = lambda: math.inf,
) -> int:
    """Returns how many queues it has copied. What was just `restored` has no pods to wait for."""
    queues = [OldQueue(namespace, name) for name in sorted(await format1.old_queues(namespace))]
    pending = [queue for queue in queues if not await catalog.stored_epoch(queue.name)]
    if pending:
        if not restored:
            await _wait_for_pods(namespace)
        await namespace.kv.put_all({queue.hold: Flag(time.time()) for queue in pending})
        if not restored:
            await _wait_for_pods(namespace)  # One that was just starting may have come before the hold.
        for queue in pending:
            await _seal_queue(queue)
        await _seal(format1.dead_jobs(namespace))  # Last, or a redrive could copy a job and not remove it.
    refusals: list[Exception] = []
    for queue in queues:
        try:
            if queue in pending:
                await _check_room(queue, namespace, free_bytes())
                await copy_queue(queue, namespace, catalog, replicas)
                log.info("migrated queue %s", queue.name, extra={"namespace": namespace.namespace})
            if not await _is_pinned(namespace):
                await _drop(queue)  # At once, to make room for the next.
        except (NoRoom, Rejected) as error:  # The disk may still have room for a smaller queue.
            refusals.append(error)
    if refusals:
        raise refusals[0]
    await _drop_all(namespace)
    return len(pending)


async def _wait_for_pods(namespace: NamespaceStorage) -> None:
    """All of the namespace's, since any may publish into any queue. Only our own clock is used."""
    first_seen: dict[int, float] = {}  # by a seat's revision
    while True:
        seats, now = await namespace.kv.read(format1.SEATS), time.monotonic()
        first_seen = {seat.seq: first_seen.get(seat.seq, now) for seat in seats.values()}
        if all(now > since + format1.SEAT_SECONDS for since in first_seen.values()):
            break
        await asyncio.sleep(POLL_SECONDS)
    if seats:
        await namespace.kv.erase(format1.SEATS)


async def _seal_queue(queue: OldQueue) -> None:
    """NATS cannot seal the timers. They take no new job, and one that fires stays among them."""
    if await queue.timers.extent_if_any():
        await _update(queue.timers, subjects=[f"{queue.timers.prefix}due.>"], deny_delete=True)
        if (await queue.line.info())["config"].get("sources"):
            await _wait_for_source(queue.timers)
    await _update(queue.line, sources=None)  # First, so that the line never refuses a job from the timers.
    await _seal(queue.line)
    await _seal(queue.journal)


async def _wait_for_source(timers: Stream) -> None:
    """A timer is removed a moment after the line took its job, which may have run and left the line since."""
    last, first, deadline = (await timers.extent()).last_seq, None, 0.0
    while (due := await timers.first("due.>")) and due.seq <= last:
        if due.seq != first:
            first, deadline = due.seq, time.monotonic() + SOURCE_PATIENCE
        if time.monotonic() > deadline:
            return
        await asyncio.sleep(POLL_SECONDS)


async def _seal(stream: Stream) -> None:
    if await stream.extent_if_any():
        metadata = (await stream.info())["config"].get("metadata", {})
        await _update(stream, sealed=True, metadata=metadata | _SEALED)


async def _update(stream: Stream, **settings: Any) -> None:
    config = (await stream.info())["config"]
    if any(config.get(name) != value for name, value in settings.items()):
        await stream.connection.api(f"STREAM.UPDATE.{stream.name}", config | settings, timeout=30)


async def _check_room(queue: OldQueue, namespace: NamespaceStorage, free: float) -> None:
    """A copy that filled the disk would stop every namespace."""
    held = [await stream.extent_if_any() for stream in (queue.line, queue.timers, queue.journal, queue.dead)]
    left_over = await extents(namespace.connection, f"{namespace.root}.q.{queue.token}.>")
    needed = sum(each.bytes for each in held if each) - sum(each.bytes for each in left_over.values())
    if needed > free:
        raise NoRoom(
            f"the disk of NATS has no room for a copy of queue {queue.name!r}, which takes up to "
            f"{needed:,} bytes; ask an administrator to raise nats.storage"
        )


async def _drop_all(namespace: NamespaceStorage) -> None:
    """A backup that began before a queue was copied needs its old streams."""
    if await format1.old_queues(namespace) or await format1.dead_jobs(namespace).extent_if_any():
        while await _is_pinned(namespace):
            await asyncio.sleep(1)
        for name in await format1.old_queues(namespace):
            await _drop(OldQueue(namespace, name))
        if kept := await format1.old_queues(namespace):
            log.warning(
                "an earlier release has run since the migration; its jobs for %s are left alone",
                ", ".join(sorted(kept)),
                extra={"namespace": namespace.namespace},
            )
        else:
            await format1.drop_remains(namespace)


async def _drop(queue: OldQueue) -> None:
    if _SEALED.items() <= (await queue.line.info())["config"].get("metadata", {}).items():
        await queue.drop()


async def _is_pinned(namespace: NamespaceStorage) -> bool:
    return bool((await namespace.kv.get(BACKUP_PIN, Flag))[0])
