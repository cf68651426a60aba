"""Faults that Headrace has had, patched back in one at a time, to show that the simulation finds them."""

import time
from unittest.mock import patch

from headrace.broker import store
from headrace.broker.cluster.lease import LEASE_SECONDS
from headrace.broker.cluster.membership import Membership
from headrace.broker.queue import state
from headrace.broker.tasks import beside
from headrace.dispatch import job_cache, packing, writer
from headrace.dispatch.prefetch import Prefetcher


def clock_decides_that_a_lease_has_expired():
    expired = Membership.expired

    def also_by_clock(self):
        late = (id for id, each in self.holders.items() if each.report.at < time.time() - LEASE_SECONDS)
        return expired(self) + [id for id in late if id != self._own.id]

    return patch.object(Membership, "expired", also_by_clock)


def retention_passes_the_checkpoint():
    trim = writer.trim

    async def trim_all(storage, catalog, _):
        await storage.journal.purge_below((await storage.journal.extent()).last_seq + 1)
        await trim(storage, catalog, 0)

    return patch.object(writer, "trim", trim_all)


def recreated_queue_has_the_same_streams():
    return patch.object(store, "new_epoch", lambda: 1 << 20)


def quick_crashes_are_not_counted():
    return patch.object(state, "WRITE_AHEAD_STARTS", 0)


def full_memory_stops_the_reading_of_a_due_job():
    fetch_bodies = Prefetcher.fetch_bodies

    async def fetch_unless_full(self):
        async with beside(fetch_bodies(self)):
            await self._dispatcher.until(lambda: self._context.cache.bytes > job_cache.MOST_BYTES)

    return patch.object(Prefetcher, "fetch_bodies", fetch_unless_full)


def finished_jobs_stay_behind_a_blocked_one():
    return patch.object(packing, "_last_gap", lambda log: 0)


FAULTS = {
    fault.__name__: fault
    for fault in (
        clock_decides_that_a_lease_has_expired,
        retention_passes_the_checkpoint,
        recreated_queue_has_the_same_streams,
        quick_crashes_are_not_counted,
        full_memory_stops_the_reading_of_a_due_job,
        finished_jobs_stay_behind_a_blocked_one,
    )
}
