"""The tenants, kept in NATS so that the gateway needs no access to Kubernetes."""

from collections.abc import Callable
from contextlib import suppress

from headrace.broker.access.accounts import CONTROL
from headrace.broker.access.connections import Connections
from headrace.broker.access.tenant import Tenant
from headrace.broker.errors import Conflict
from headrace.broker.formats import decode, encode
from headrace.broker.nats.stream import Stream, expecting

_NAME = "hrtenants"


class Directory:
    def __init__(self, connections: Connections) -> None:
        self._connections = connections

    async def prepare(self, replicas: int) -> None:
        await (await self._stream()).ensure(replicas, max_msgs_per_subject=1)

    async def get(self, namespace: str) -> Tenant | None:
        return (await self._read(namespace))[0]

    async def all(self) -> list[Tenant]:
        pages = (await self._stream()).scan("*")
        return [decode(stored.body, Tenant) async for page in pages for stored in page]

    async def change(self, namespace: str, edit: Callable[[Tenant | None], Tenant]) -> Tenant:
        """Stores what `edit` makes of a tenant, by compare-and-set: operator and gateways all write here."""
        stream = await self._stream()
        while True:
            before, revision = await self._read(namespace)
            after = edit(before)
            with suppress(Conflict):
                if after != before:
                    await stream.append(namespace, encode(after), expecting(revision))
                return after

    async def remove(self, namespace: str) -> None:
        await (await self._stream()).purge(namespace)

    async def _read(self, namespace: str) -> tuple[Tenant | None, int]:
        stored = await (await self._stream()).last(namespace)
        return (decode(stored.body, Tenant), stored.seq) if stored else (None, 0)

    async def _stream(self) -> Stream:
        return Stream(await self._connections.to(CONTROL), _NAME, _NAME)
