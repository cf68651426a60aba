"""The leases of a queue, as its dispatcher follows them."""

import asyncio
import contextlib
from collections.abc import Callable
from typing import NamedTuple

from headrace.broker.cluster.lease import Lease
from headrace.broker.errors import Conflict
from headrace.broker.formats import LeaseReport
from headrace.broker.storage import QueueStorage


class Holder(NamedTuple):
    report: LeaseReport
    revision: int


class Membership:
    def __init__(self, storage: QueueStorage, own: Lease) -> None:
        self.holders: dict[str, Holder] = {}  # by lease
        self.complete = asyncio.Event()  # set once it has every lease that was taken before `follow` began
        self._storage = storage
        self._own = own

    async def follow(self, on_change: Callable[[], None]) -> None:
        kv = self._storage.kv
        async with kv.tail(f"{self._storage.keys.leases}.*") as tail:
            while True:
                if tail.caught_up:
                    self.complete.set()
                    on_change()
                for stored in await tail.read():
                    id, report = stored.subject.rpartition(".")[2], kv.value_of(stored, LeaseReport)
                    if report:
                        self.holders[id] = Holder(report, stored.seq)
                    else:
                        self.holders.pop(id, None)

    def pods(self) -> dict[str, LeaseReport]:
        """The leases of this queue's worker pods."""
        reports = ((id, holder.report) for id, holder in self.holders.items())
        return {id: report for id, report in reports if report.pod and report.epoch == self._storage.epoch}

    def expired(self) -> list[str]:
        """Leases that have not been renewed in time, or whose pod has started again and taken another."""
        by_revision = sorted(self.holders.items(), key=lambda each: each[1].revision)
        newest = {holder.report.pod or id: id for id, holder in by_revision}
        return [
            id
            for id, holder in by_revision
            if id != self._own.id
            and (newest[holder.report.pod or id] != id or self._own.has_expired(holder.revision))
        ]

    async def revoke(self, id: str) -> None:
        """Does nothing if the lease has been renewed after all."""
        if holder := self.holders.get(id):
            key = f"{self._storage.keys.leases}.{id}"
            with contextlib.suppress(Conflict):
                await self._storage.kv.put(key, None, expect=holder.revision)
            if (await self._storage.kv.get(key, LeaseReport))[0] is None:
                self.holders.pop(id, None)
