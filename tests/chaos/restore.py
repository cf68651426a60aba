"""Restores a backup of the fault test into an empty NATS, and lets new workers finish its jobs."""

import asyncio
import contextlib

from headrace.broker.backup.archive import restore
from headrace.dispatch.control import Control
from tests.chaos.checker import History
from tests.chaos.faults import QUEUES
from tests.support.accounts import empty_nats
from tests.support.gateway import Team
from tests.support.waiting import eventually


async def run_restored(backup, namespace, servers, traffic):
    """Returns what the receiver saw."""
    traffic.history, folder = History(), backup.file.with_suffix("")
    async with empty_nats(folder, servers) as access, contextlib.AsyncExitStack() as workers:
        with backup.file.open("rb") as file:
            await restore(access, file, servers)
        tenant = await eventually(lambda: access.directory.get(namespace))
        store = await access.prepare(tenant, servers)
        team = Team(None, access, tenant, store, None)

        async def drain(queue):
            async with Control(store, queue) as control:
                cursor = ""
                while cursor is not None:
                    _, cursor = await control.redrive(lambda _: True, cursor=cursor)
            (home := folder / queue).mkdir()
            await asyncio.to_thread(workers.enter_context, team.worker(home, queue))
            with contextlib.suppress(TimeoutError):  # The checker then names what is missing.
                await eventually(lambda: _is_drained(store, queue))

        await asyncio.gather(*map(drain, QUEUES))
    return traffic.history.visits


async def _is_drained(store, queue):
    stats, _ = await store.queue_stats(queue)
    return not (stats.waiting or stats.running or stats.delayed)
