"""Makes this process the queue's dispatcher whenever no other is, one term after another."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator

from headrace.broker.catalog import Catalog
from headrace.broker.cluster.election import Election
from headrace.broker.cluster.lease import Lease, LeaseLost, living_pods
from headrace.broker.errors import Conflict, Rejected, Unavailable
from headrace.broker.formats import LeaseReport
from headrace.broker.nats.stream import OUT_OF_SPACE
from headrace.broker.storage import QueueStorage
from headrace.broker.tasks import beside, persistently, within
from headrace.dispatch.context import LocalRunner
from headrace.dispatch.term import serve_term

log = logging.getLogger(__name__)

HANDOVER_PATIENCE = 5.0


class Leadership:
    def __init__(
        self, storage: QueueStorage, catalog: Catalog, lease: Lease, pod: str, runner: LocalRunner | None
    ) -> None:
        self._storage = storage
        self._catalog = catalog
        self._lease = lease
        self._runner = runner
        self._election = Election(storage, lease.id, pod)
        self._news = asyncio.Event()
        self._leaving = asyncio.Event()

    def leave(self) -> None:
        self._leaving.set()
        self._news.set()

    async def run(self) -> None:
        """Returns after `leave`, once it has handed over."""
        async with beside(persistently(lambda: self._election.watch(self._news))):
            trouble = None
            while not self._leaving.is_set():
                try:
                    await self._stand()
                    trouble = None
                except (Unavailable, Conflict) as error:
                    if not self._runner and isinstance(error, Rejected) and error.code in OUT_OF_SPACE:
                        await persistently(self._storage.namespace.release_reserve)
                    if str(error) != trouble:
                        log.info("dispatching is interrupted: %s", trouble := str(error))
                    await asyncio.sleep(0.1)
        await self._election.resign()

    async def _stand(self) -> None:
        """Serves a term, or waits for a chance to."""
        storage, election = self._storage, self._election
        self._news.clear()
        if self._catalog.problem_with(storage.name):
            await election.resign()
            await within(1, self._news)
        elif await election.stand(usurp=not self._runner and not await living_pods(storage)):
            await serve_term(storage, self._catalog, self._lease, election, self._runner, self._leaving)
        elif not self._leaving.is_set():
            await election.await_chance(self._news)


@contextlib.asynccontextmanager
async def standing_in(storage: QueueStorage, catalog: Catalog) -> AsyncIterator[None]:
    """During the block, the gateway or operator dispatches with no workers, unless another process does."""
    lease = Lease(storage, lambda: LeaseReport("", storage.epoch, storage.connection.now()))
    leadership = Leadership(storage, catalog, lease, "", None)

    async def lead() -> None:
        with contextlib.suppress(LeaseLost):
            async with beside(lease.keep()):
                await leadership.run()

    await lease.renew()
    leading = asyncio.create_task(lead())
    try:
        yield
    finally:
        leadership.leave()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(leading, HANDOVER_PATIENCE)
        await lease.give_up()
