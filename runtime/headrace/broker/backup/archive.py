"""All that NATS holds for Headrace as one tar archive, taken while jobs run.

After `contents` come each account's files: snapshots of its state and notices, its ids, and its queues.
"""

import asyncio
import contextlib
import io
import tarfile
import tempfile
import zlib
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from typing import IO

import msgspec
from msgspec import Struct

from headrace.broker import migrations
from headrace.broker.access.auth import Access
from headrace.broker.access.connections import Connections
from headrace.broker.access.tenant import Tenant
from headrace.broker.backup import snapshot
from headrace.broker.backup.ids_file import restore_ids, save_ids, save_later_ids
from headrace.broker.backup.queue_file import restore_queue, save_queue
from headrace.broker.catalog import Catalog
from headrace.broker.errors import BrokerError, Outdated, Unavailable
from headrace.broker.formats import Flag, encode
from headrace.broker.layout import BACKUP_PIN
from headrace.broker.nats.stream import extents
from headrace.broker.queue.snapshot import load_state
from headrace.broker.queue.state import QueueState
from headrace.broker.storage import NamespaceStorage, QueueStorage
from headrace.broker.tasks import beside

PIN_SECONDS = 20.0  # It is left to run out, since another backup may be under way.
PIN_RENEWAL = 3.0

_CONTENTS, _END = "contents", "end"
# Under ACCOUNT/NAME/, where the name is that of a stream or a queue.
_DESCRIPTION, _DATA = "backup.json", "stream.tar.s2"
_IDS, _LATER_IDS, _QUEUE = "ids", "later-ids", "queue"

_States = dict[str, tuple[QueueStorage, QueueState]]  # by queue


class Contents(Struct, tag=2, tag_field="v"):
    tenants: list[Tenant]


@dataclass
class Copied:
    namespaces: int
    queues: int = 0

    def __str__(self) -> str:
        return f"{self.queues} queues of {self.namespaces} namespaces"


async def save(access: Access, file: IO[bytes]) -> Copied:
    """The archive holds every job that was accepted before the call and is unfinished when it returns."""
    tenants = await access.directory.all()
    copied = Copied(len(tenants))
    async with _own_connections(access) as connections:
        with tarfile.open(fileobj=file, mode="w|") as archive:
            await _add(archive, _CONTENTS, io.BytesIO(encode(Contents(tenants))))
            for account, name in _accounts(access, tenants).items():
                namespace = NamespaceStorage(await connections.to(account), name)
                if await namespace.kv.stream.extent_if_any():
                    await _pin(namespace)
                    async with beside(_keep_pinned(namespace)):
                        copied.queues += await _save_account(archive, account, namespace)
            await _add(archive, _END, io.BytesIO())
    return copied


async def _save_account(archive: tarfile.TarFile, account: str, namespace: NamespaceStorage) -> int:
    """In this order: which jobs have finished, what jobs leave behind, the jobs, and the newest jobs' ids.

    So a job that counts as finished has its cursors saved and the jobs that it published, and an id counts
    as seen just if its job is saved or finished.
    """
    states: _States = {}
    await _load_states(namespace, states)
    ids, later_ids = namespace.ids, 0
    shared = [stream.name for stream in (namespace.kv.stream, ids, namespace.notices)]
    present = await extents(namespace.connection, f"{namespace.root}.>")
    for stream in await migrations.streams_to_save(namespace, [name for name in shared if name in present]):
        if stream == ids.name:
            async with _adding(archive, f"{account}/{stream}/{_IDS}") as file:
                later_ids = await save_ids(ids, file)
        else:
            async with _adding(archive, f"{account}/{stream}/{_DATA}") as file:
                description = await snapshot.take(namespace.connection, stream, file)
                await _add(archive, f"{account}/{stream}/{_DESCRIPTION}", io.BytesIO(encode(description)))
    await _load_states(namespace, states)  # Those of queues that were made meanwhile, whose ids we may have.
    ends = {}
    for storage, state in states.values():
        async with _unless_deleted(storage), _adding(archive, f"{account}/{storage.name}/{_QUEUE}") as file:
            ends[storage.name] = await save_queue(storage, state, file)
    if later_ids:
        async with _adding(archive, f"{account}/{ids.name}/{_LATER_IDS}") as file:
            await save_later_ids(ids, file, later_ids, ends)
    return len(ends)


async def _load_states(namespace: NamespaceStorage, states: _States) -> None:
    """Adds those that are missing, also of deleted queues that keep their jobs."""
    catalog = Catalog(namespace.kv)
    try:
        await catalog.watch()
    finally:
        await catalog.close()
    for name in sorted(catalog.storages):
        storage = namespace.queue(name, catalog.epoch(name))
        if name not in states or states[name][0] is not storage:
            async with _unless_deleted(storage):
                states[name] = storage, await load_state(storage)


@contextlib.asynccontextmanager
async def _unless_deleted(storage: QueueStorage) -> AsyncIterator[None]:
    try:
        yield
    except Unavailable as error:
        if await Catalog(storage.kv).stored_epoch(storage.name) != storage.epoch:
            return
        if isinstance(error, Outdated):
            raise BrokerError(
                f"the backup was held up for so long that jobs of queue {storage.name!r} in namespace "
                f"{storage.namespace.namespace!r} have moved; it is not whole, so take it again"
            ) from error
        raise


async def _pin(namespace: NamespaceStorage) -> None:
    """A full disk takes no pin, and is no reason to fail. If a job is removed for want of one, we notice."""
    with contextlib.suppress(Unavailable):
        await namespace.kv.put(BACKUP_PIN, Flag(namespace.connection.now()), ttl=PIN_SECONDS)


async def _keep_pinned(namespace: NamespaceStorage) -> None:
    while True:
        await asyncio.sleep(PIN_RENEWAL)
        await _pin(namespace)


async def restore(access: Access, file: IO[bytes], replicas: int) -> Copied:
    """Only into a NATS that holds no namespace yet, so that nothing is overwritten."""
    await access.directory.prepare(replicas)
    if present := await access.directory.all():
        raise BrokerError(
            f"NATS already holds namespace {present[0].namespace!r}; restore into empty volumes, "
            "with the chart's maintenance=true set from their first start"
        )
    try:
        with tarfile.open(fileobj=file, mode="r|") as archive:
            async with _own_connections(access) as connections:
                return await _restore(access, connections, archive, replicas)
    except (tarfile.TarError, zlib.error) as error:
        raise BrokerError(
            f"this is not a whole backup ({error}); start again with empty volumes and another copy"
        ) from error


async def _restore(
    access: Access, connections: Connections, archive: tarfile.TarFile, replicas: int
) -> Copied:
    contents = msgspec.json.decode(
        _next_file(archive, _CONTENTS).read(), type=Contents | migrations.OldBackup
    )
    for tenant in contents.tenants:
        await access.directory.change(tenant.namespace, lambda _, saved=tenant: saved)  # type: ignore[misc]
        await access.servers.push(tenant)
    namespaces = {
        account: NamespaceStorage(await connections.to(account), name)
        for account, name in _accounts(access, contents.tenants).items()
    }
    copied = Copied(len(contents.tenants))
    for path, file in _files(archive, contents):
        account, name, kind = path.split("/")
        namespace = namespaces[account]
        if kind == _QUEUE:
            await restore_queue(namespace, name, file, replicas)
            copied.queues += 1
        elif kind in (_IDS, _LATER_IDS):
            await namespace.ensure(replicas)  # Its other streams are back by now.
            await restore_ids(namespace.ids, file)
        else:
            description = msgspec.json.decode(file.read())
            data = _next_file(archive, f"{account}/{name}/{_DATA}")
            await snapshot.put_back(namespace.connection, description, data, replicas)
            if name == namespace.kv.stream.name:
                await _forget_processes_and_epochs(namespace)
    for namespace in namespaces.values():
        copied.queues += await migrations.migrate(namespace, Catalog(namespace.kv), replicas, restored=True)
    return copied


def _files(
    archive: tarfile.TarFile, contents: Contents | migrations.OldBackup
) -> Iterator[tuple[str, IO[bytes]]]:
    if isinstance(contents, migrations.OldBackup):
        for account, stream in contents.streams:
            yield (path := f"{account}/{stream}/{_DESCRIPTION}"), _next_file(archive, path)
        return
    while (member := archive.next()) and (file := archive.extractfile(member)):
        if member.name == _END:
            return
        yield member.name, file
    raise tarfile.ReadError("its end is missing")


async def _forget_processes_and_epochs(namespace: NamespaceStorage) -> None:
    live = "live.*.summary", "live.*.lease.*", "live.*.wanted"
    for pattern in (*live, "leader.*", "lock.*", "storage.*", BACKUP_PIN):
        try:
            await namespace.kv.erase(pattern)
        except Unavailable:  # A stream that was just restored may still change its leader.
            await namespace.kv.erase(pattern)


def _accounts(access: Access, tenants: list[Tenant]) -> dict[str, str]:
    """The namespace of each. In an external NATS, all namespaces of one name have the same streams."""
    return {
        account: tenant.namespace
        for tenant in tenants
        for account in ((tenant.account,) if access.logins.external else (*tenant.former, tenant.account))
    }


@contextlib.asynccontextmanager
async def _own_connections(access: Access) -> AsyncIterator[Connections]:
    connections = Connections(access.logins, "headrace-backup")
    try:
        yield connections
    finally:
        await connections.close_all()


@contextlib.asynccontextmanager
async def _adding(archive: tarfile.TarFile, name: str) -> AsyncIterator[IO[bytes]]:
    """Gives a file that is added when the block ends with no error."""
    with tempfile.TemporaryFile() as file:
        yield file
        await _add(archive, name, file)


async def _add(archive: tarfile.TarFile, name: str, file: IO[bytes]) -> None:
    """In a thread, so that the pin is renewed however slowly the archive is taken from us."""
    member = tarfile.TarInfo(name)
    member.size = file.seek(0, io.SEEK_END)
    file.seek(0)
    await asyncio.to_thread(archive.addfile, member, file)


def _next_file(archive: tarfile.TarFile, name: str) -> IO[bytes]:
    member = archive.next()
    file = archive.extractfile(member) if member and member.name == name else None
    if file is None:
        raise tarfile.ReadError(f"{name} is missing")
    return file
