"""All that NATS holds for Headrace as one tar archive: its contents, then two files for each stream."""

import io
import tarfile
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import IO

import msgspec

from headrace.broker.access.auth import Access
from headrace.broker.access.connections import Connections
from headrace.broker.access.tenant import Tenant
from headrace.broker.backup import snapshot
from headrace.broker.errors import BrokerError
from headrace.broker.formats import Versioned, decode, encode
from headrace.broker.layout import NamespaceNames
from headrace.broker.nats.stream import extents

# Streams are saved in this order. Whatever names a job goes before the line, so that it cannot name a job
# that the saved line never held. A stream that jobs leave goes before the one that they move to.
_ORDER = ("timers", "state", "journal", "ids", "line", "dead", "notices")


class Contents(Versioned):
    tenants: list[Tenant]
    streams: list[tuple[str, str]]  # account and name, in the archive's order

    def __str__(self) -> str:
        return f"{len(self.streams)} streams of {len(self.tenants)} namespaces"


async def save(access: Access, file: IO[bytes]) -> Contents:
    """Streams are read one after another, so the archive is consistent only if no worker is connected."""
    async with _own_connections(access) as connections:
        contents = await _contents(access, connections)
        with tarfile.open(fileobj=file, mode="w|") as archive:
            _add(archive, "contents", io.BytesIO(encode(contents)))
            for account, stream in contents.streams:
                with tempfile.TemporaryFile() as data:
                    description = await snapshot.take(await connections.to(account), stream, data)
                    _add(
                        archive,
                        f"{account}/{stream}/backup.json",
                        io.BytesIO(msgspec.json.encode(description)),
                    )
                    _add(archive, f"{account}/{stream}/stream.tar.s2", data)
    return contents


async def restore(access: Access, file: IO[bytes], replicas: int) -> Contents:
    """Only into a NATS that holds no namespace yet, so that nothing is overwritten."""
    await access.directory.prepare(replicas)
    if present := await access.directory.all():
        raise BrokerError(
            f"NATS already holds namespace {present[0].namespace!r}; restore into empty volumes, "
            "with the chart's maintenance=true set from their first start"
        )
    try:
        with tarfile.open(fileobj=file, mode="r|") as archive:
            contents = decode(_next_file(archive, "contents").read(), Contents)
            await _restore(access, archive, contents, replicas)
    except tarfile.TarError as error:
        raise BrokerError(
            f"this is not a whole backup ({error}); start again with empty volumes and another copy"
        ) from error
    return contents


async def _restore(access: Access, archive: tarfile.TarFile, contents: Contents, replicas: int) -> None:
    for tenant in contents.tenants:
        await access.directory.change(tenant.namespace, lambda _, saved=tenant: saved)  # type: ignore[misc]
        await access.servers.push(tenant)
    async with _own_connections(access) as connections:
        for account, stream in contents.streams:
            description = msgspec.json.decode(_next_file(archive, f"{account}/{stream}/backup.json").read())
            data = _next_file(archive, f"{account}/{stream}/stream.tar.s2")
            await snapshot.put_back(await connections.to(account), description, data, replicas)


async def _contents(access: Access, connections: Connections) -> Contents:
    contents = Contents(await access.directory.all(), [])
    for tenant in contents.tenants:
        for account in (tenant.account,) if access.logins.external else (*tenant.former, tenant.account):
            names = await extents(await connections.to(account), f"{NamespaceNames(tenant.namespace).root}.>")
            contents.streams += [(account, name) for name in sorted(names, key=_position)]
    return contents


def _position(stream: str) -> tuple[int, str]:
    return _ORDER.index(stream.partition("_")[0]), stream


@asynccontextmanager
async def _own_connections(access: Access) -> AsyncIterator[Connections]:
    connections = Connections(access.logins, "headrace-backup")
    try:
        yield connections
    finally:
        await connections.close_all()


def _add(archive: tarfile.TarFile, name: str, file: IO[bytes]) -> None:
    member = tarfile.TarInfo(name)
    member.size = file.seek(0, io.SEEK_END)
    file.seek(0)
    archive.addfile(member, file)


def _next_file(archive: tarfile.TarFile, name: str) -> IO[bytes]:
    member = archive.next()
    file = archive.extractfile(member) if member and member.name == name else None
    if file is None:
        raise tarfile.ReadError(f"{name} is missing")
    return file
