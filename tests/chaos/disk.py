"""Two ways to fill the disk of NATS from outside the namespace under test."""

import asyncio
import contextlib

from headrace import Client
from headrace.broker.access.auth import Access, AccessSettings
from headrace.broker.errors import NoResponders, Rejected, Unavailable
from headrace.broker.nats.stream import OUT_OF_SPACE, Stream
from headrace.client.errors import ApiError
from tests.support.namespace import Namespace
from tests.support.waiting import eventually

NO_ROOM = 507


class Neighbour:
    """Another namespace, with one queue that has no workers."""

    def __init__(self, sandbox):
        self._sandbox = sandbox
        self._namespace = Namespace.create(sandbox)
        self._edits = 0
        self._edit()

    @contextlib.asynccontextmanager
    async def flooding(self):
        """Publishes until it is refused. After the block it must still be able to pause, edit and purge."""
        token = (await asyncio.to_thread(self._namespace.secret, "headrace-access"))["manage"]
        async with Client(self._sandbox.gateway_url, namespace=self._namespace.name, token=token) as client:
            stored = 0
            try:
                while True:
                    stored += len(await client.publish_many("flood", ["x" * 1_000_000] * 2))
            except ApiError as error:
                if error.status != NO_ROOM:
                    raise
            yield
            await asyncio.to_thread(self._edit)
            await eventually(lambda: client.in_force("flood", self._edits), "an edit on a full disk")
            assert await client.purge("flood") == stored

    async def fill_to_the_limit(self, seconds):
        """Past the gateway, so that NATS refuses everyone's writes for this long."""
        seed, nats = (self._sandbox.folder / "seed").read_text(), self._sandbox.nats
        access = await Access.open(AccessSettings(nats_url=nats.url), seed, "ballast")
        try:
            store = await access.store(await access.directory.get(self._namespace.name))
            ballast = Stream(store.storage.connection, "ballast", "ballast")
            await ballast.ensure(len(nats.servers))
            await _fill(ballast)
            for _ in range(round(seconds / 0.1)):  # Finished jobs leave room.
                await asyncio.sleep(0.1)
                await _fill(ballast)
            await ballast.drop()
        finally:
            await access.close()

    def _edit(self):
        self._edits += 1
        spec = {"workers": 0, "paused": self._edits % 2 == 0, "maxWaiting": 1000 + self._edits}
        resource = {"apiVersion": "headrace.dev/v1alpha1", "kind": "Queue", "metadata": {"name": "flood"}}
        self._namespace.apply(resource | {"spec": spec})


async def _takes_calls(stream):
    await asyncio.sleep(0.1)
    with contextlib.suppress(Unavailable):
        return (await stream.info()).get("cluster", {}).get("leader")


async def _fill(stream):
    for size in (4_000_000, 200_000, 10_000, 500, 1):
        try:
            while True:
                try:
                    await stream.append("x", bytes(size))
                except NoResponders:  # The stream is electing its leader.
                    await eventually(lambda: _takes_calls(stream), "a leader for the ballast")
        except Rejected as error:
            if error.code not in OUT_OF_SPACE:
                raise
