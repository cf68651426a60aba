"""Keeps a namespace's account, streams and catalog in NATS in step with its resources."""

import asyncio
import logging
import math
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Self

from headrace.broker.access.tenant import Tenant
from headrace.broker.errors import Rejected, Unavailable
from headrace.broker.formats import FlowEntry, QueueEntry
from headrace.broker.queue.stats import NamespaceStats
from headrace.broker.room import room_for
from headrace.broker.store import Store
from headrace_operator.context import Context, for_each
from headrace_operator.kube.kstatus import Problems, reconciling
from headrace_operator.kube.resources import SeenFlow, SeenQueue
from headrace_operator.tenant import rotations
from headrace_operator.tenant.capacity import why_full
from headrace_operator.tenant.migration import Migration
from headrace_operator.tenant.triggers import ScheduleStatus, Triggers
from headrace_operator.tenant.upkeep import Upkeep

log = logging.getLogger(__name__)

_RECHECK_SECONDS = 600  # a server may have missed a push, or a person have edited a stream
_EDIT_SECONDS = 1.0  # for which a pass waits for pods to take up an edit, so that Ready does not flicker


class NatsSync:
    """Caches what it has written to NATS. After a NATS error it is discarded and opened again.

    An error on one queue's streams does not fail the pass: that queue is skipped, and `stats` lists it.
    """

    def __init__(
        self, context: Context, tenant: Tenant, store: Store, shared_error: Unavailable | None
    ) -> None:
        self.tenant = tenant
        self.store = store
        self.login = context.access.logins.worker(tenant)
        self.migration = Migration(context, store)
        self._triggers = Triggers(store, context.leading_since)
        self._upkeep = Upkeep(store, lambda: context.work.add(tenant.namespace))
        self._edited = False
        self._context = context
        self._ensured: dict[str, SeenQueue] = {}
        self._recheck_at = time.monotonic() + _RECHECK_SECONDS
        self._shared_error = shared_error  # on a stream that all queues share; raised after the triggers fire
        # By queue. These are skipped until a stats reaches them, as each call would time out.
        self._unreachable: dict[str, Unavailable] = {}

    @classmethod
    async def open(cls, context: Context, namespace: str, uid: str) -> Self:
        access, replicas = context.access, context.settings.nats_replicas
        await access.directory.prepare(replicas)
        tenant = await access.admit(namespace, uid, await rotations.recorded(context.kube, namespace))
        if tenant.former:
            log.warning(
                "an earlier namespace of this name left jobs; see `tenants`", extra={"namespace": namespace}
            )
        shared_error = None
        try:
            await access.prepare(tenant, replicas)
        except Unavailable as error:
            shared_error = error
        sync = cls(context, tenant, await access.store(tenant), shared_error)
        await sync.store.on_wake(lambda _: context.work.add(namespace))
        return sync

    async def close(self) -> None:
        await self.migration.stop()
        await self._upkeep.close()
        await self._context.access.release(self.tenant.account)

    async def refresh(self) -> bool:
        """Picks up token rotations. Returns False if the tenant has moved to another account, or is gone."""
        access = self._context.access
        tenant = await access.directory.get(self.tenant.namespace)
        if tenant is None or tenant.account != self.tenant.account:
            return False
        if tenant.at_least(self.tenant.generations) != tenant:  # NATS has gone back to older data.
            return False
        self.tenant = tenant
        if time.monotonic() > self._recheck_at:
            await access.servers.push(tenant)
            await access.prepare(tenant, self._context.settings.nats_replicas)
            self._ensured.clear()
            self._recheck_at = time.monotonic() + _RECHECK_SECONDS
        return True

    async def delete_jobs(self, queue: str) -> bool:
        """Says whether they are gone."""
        await self.migration.stop()  # It may be copying them.
        try:
            await self.store.remove_queue(queue, delete_data=True)
        except Unavailable as error:
            self._unreachable[queue] = error
        return queue not in self._unreachable

    async def put_queues(self, queues: Mapping[str, SeenQueue]) -> Problems:
        """Makes the catalog hold these queues, and says which NATS refused. Invalid ones stay as before."""
        refused = {}

        async def put(queue: SeenQueue) -> None:
            times = queue.created_at.timestamp(), queue.updated_at.timestamp()
            entry = QueueEntry(queue.name, queue.generation, queue.written, *times)
            try:
                await self.store.put_queue(entry, self._context.settings.nats_replicas)
            except Rejected as error:
                refused[queue.name] = reconciling("StreamsRefused", str(error))
            except Unavailable as error:
                self._unreachable[queue.name] = error
            else:
                self._ensured[queue.name], self._edited = queue, True

        stored = self.store.catalog.queues
        for name in stored.keys() - queues.keys():
            self._ensured.pop(name, None)
            await self.store.remove_queue(name, delete_data=False)
        changed = (
            each for name, each in queues.items() if self._ensured.get(name) is not each or name not in stored
        )
        await for_each(
            (queue for queue in changed if queue.spec and queue.name not in self._unreachable), put
        )
        return refused

    async def put_flows(
        self, flows: Mapping[str, SeenFlow], problems: Problems, signing_keys: Mapping[str, bytes]
    ) -> None:
        """Makes the catalog hold these flows. The jobs of one with a problem wait."""
        self.tenant = await self._context.access.set_signing_keys(self.tenant, signing_keys)
        stored = self.store.catalog.flows
        for name in stored.keys() - flows.keys():
            await self._triggers.forget(name)
            await self.store.remove_flow(name)
        entries = (
            FlowEntry(
                name, flow.generation, flow.written, problems[name].message if name in problems else None
            )
            for name, flow in flows.items()
        )
        edited = [entry for entry in entries if stored.get(entry.name) != entry]
        self._edited |= bool(edited)
        await for_each(edited, self.store.put_flow)

    async def fire_triggers(
        self, flows: Mapping[str, SeenFlow], problems: Problems
    ) -> dict[str, ScheduleStatus]:
        schedule_statuses = {}
        for name, flow in flows.items():
            if name in problems or not flow.valid_spec.active or flow.queue not in self.store.catalog.queues:
                schedule_statuses[name] = await self._triggers.hold(name)
            elif flow.queue not in self._unreachable:
                try:
                    now, has_room = datetime.now(UTC), not self.tenant.full
                    schedule_statuses[name] = await self._triggers.fire_due(flow, now, has_room)
                except Unavailable as error:
                    self._unreachable[flow.queue] = error
        if self._shared_error:
            raise self._shared_error
        return schedule_statuses

    async def stats(self) -> NamespaceStats:
        """Also marks the namespace as full or not, and lets the next pass recreate missing streams."""
        stats = await self._stats_after_edits()
        skipped, self._unreachable = self._unreachable, stats.unreachable
        stats.unreachable = skipped | stats.unreachable
        self._ensured = {name: queue for name, queue in self._ensured.items() if name in stats.queues}
        self._upkeep.start(stats.queues)
        await self._share_disk(stats)
        return stats

    async def _stats_after_edits(self) -> NamespaceStats:
        deadline = time.monotonic() + (_EDIT_SECONDS if self._edited else 0)
        self._edited = False
        while not (stats := await self.store.stats()).in_force and time.monotonic() < deadline:
            await asyncio.sleep(0.05)
        return stats

    async def _share_disk(self, stats: NamespaceStats) -> None:
        (used, capacity), held, catalog = (
            self._context.disk,
            stats.bytes + stats.journal_bytes,
            self.store.catalog,
        )
        room = room_for(held, len(catalog.queues), used, int(capacity)) if capacity < math.inf else None
        if room and room != catalog.room:
            await catalog.put_room(room)
        share_used = bool(room and held >= room.for_senders)
        full = why_full(stats.bytes, self._context.settings.namespace_quota, used / capacity, share_used)
        self.tenant = await self._context.access.set_full(self.tenant, full)
