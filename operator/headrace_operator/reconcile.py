"""One pass over one namespace: observe, apply, report.

A namespace is the unit because it has one account, one set of Secrets and one stats, and because its Queues
and Flows decide things about each other.
"""

import logging
import time
from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from functools import partial

from headrace.broker.errors import Unavailable
from headrace.broker.layout import digest
from headrace_operator.context import Context, for_each
from headrace_operator.kube.resources import Contents
from headrace_operator.status import conditions, metrics
from headrace_operator.status.observed import Observed
from headrace_operator.status.reporter import Report, Reporter
from headrace_operator.tenant import finalizer, notices
from headrace_operator.tenant.nats_sync import NatsSync
from headrace_operator.tenant.secrets import Secrets, values_for
from headrace_operator.workloads.pods import Workloads

log = logging.getLogger(__name__)

STATS_SECONDS = 2.0
OUTAGE_SECONDS = 10  # for which a resource stays Ready without NATS: an election takes less


class Reconciler:
    def __init__(self, context: Context, namespace: str) -> None:
        self._context = context
        self._namespace = namespace
        self._secrets = Secrets(context.kube, namespace)
        self._workloads = Workloads(context)
        self._reporter = Reporter(context)
        self._sync: NatsSync | None = None
        self._uid: str | None = None
        self._members: set[str] = set()  # the UIDs of the resources known to belong to that namespace
        self._failing_since: dict[str, float] = {}  # by a resource's UID

    async def run(self) -> float | None:
        """Returns the seconds until the next pass, or None if the namespace holds nothing of ours."""
        seen = self._context.cache.contents(self._namespace)
        metrics.NAMESPACES.contents[self._namespace] = seen
        await for_each(
            filter(finalizer.needs_toggle, seen.queues.values()), partial(finalizer.toggle, self._context)
        )
        try:
            if (uid := await self._uid_if_used(seen)) is None:
                return STATS_SECONDS if await self._clear_namespace(seen) else None
            reports, next_tick = await self._reconcile(await self._open_sync(uid), seen)
        except Unavailable as error:
            metrics.RECONCILE_ERRORS.inc()
            await self._close_sync()
            reports, next_tick = (
                self._outage_reports(seen, {each.queue: error for each in seen.resources}),
                None,
            )
        held_for = await self._reporter.send(reports)
        until_tick = (next_tick - datetime.now(UTC)).total_seconds() if next_tick else STATS_SECONDS
        return max(0.01, min(STATS_SECONDS, held_for, until_tick))

    async def _reconcile(self, sync: NatsSync, seen: Contents) -> tuple[list[Report], datetime | None]:
        if sync.tenant.former and self._context.access.logins.external:
            return [Report(each, conditions.FORMER_JOBS, {}) for each in seen.resources], None
        for queue in filter(finalizer.awaits_deletion, seen.queues.values()):
            if await sync.delete_jobs(queue.name):  # First: if we die after it, it is repeated.
                await finalizer.toggle(self._context, queue)

        migrating = await sync.migration.advance(seen.deployments)
        observed = metrics.NAMESPACES.observed[self._namespace] = await self._apply(
            sync, seen.without_deleting(), migrating
        )
        url = self._context.settings.gateway_url
        reports = [Report(queue, *observed.of_queue(queue)) for queue in observed.seen.queues.values()]
        reports += [Report(flow, *observed.of_flow(flow, url)) for flow in observed.seen.flows.values()]
        reports += self._outage_reports(seen, observed.stats.unreachable)
        reports += [
            Report(each, conditions.invalid(each) or migrating[each.queue], each.status)  # Counts stay.
            for each in seen.resources
            if each.queue in migrating and each.queue not in observed.stats.unreachable
        ]
        return reports, min(
            (each.next_at for each in observed.schedule_statuses.values() if each.next_at), default=None
        )

    async def _apply(self, sync: NatsSync, seen: Contents, migrating: Collection[str]) -> Observed:
        """In this order, so that a job finds its flow, and a worker its streams and login."""
        flow_problems, signing_keys = await self._secrets.check(seen.flows)
        flow_problems |= {
            name: mistake for name, flow in seen.flows.items() if (mistake := conditions.invalid(flow))
        }
        await sync.put_flows(seen.flows, flow_problems, signing_keys)
        queue_problems = await sync.put_queues(seen.queues)

        if seen.queues:
            keys, settings = self._context.access.keys, self._context.settings
            values = values_for(keys, sync.tenant, sync.login, seen.flows, settings)
            if refusal := await self._secrets.ensure(sync.tenant.uid, values):
                queue_problems |= dict.fromkeys(seen.queues, refusal)
        else:
            await self._secrets.delete_all()

        schedule_statuses = await sync.fire_triggers(seen.without_queues(migrating).flows, flow_problems)
        stats = await sync.stats()
        failing = queue_problems.keys() | stats.unreachable.keys()
        healthy = {name: each for name, each in stats.queues.items() if name not in failing}
        login = digest(f"{sync.login.jwt or sync.login.seed} {sync.login.ca}")
        queue_problems = await self._workloads.reconcile(seen, healthy, login) | queue_problems
        queue_problems |= await sync.migration.old_images(seen.queues)
        await notices.relay(sync.store, seen.flows, self._context.events)

        consumers = {name: sync.store.catalog.consumer_of(name) for name in seen.flows_by_queue()}
        reached = seen.without_queues({*stats.unreachable, *migrating})
        return Observed(
            reached, stats, consumers, schedule_statuses, queue_problems, flow_problems, sync.tenant.full
        )

    async def _uid_if_used(self, seen: Contents) -> str | None:
        """The namespace's UID, which can have changed only if a resource is new."""
        members = {each.uid for each in seen.resources}
        if members - self._members:
            self._uid = await self._context.kube.namespace_uid(self._namespace)
        self._members = members
        return self._uid if members else None

    async def _open_sync(self, uid: str) -> NatsSync:
        if self._sync and not (self._sync.tenant.uid == uid and await self._sync.refresh()):
            await self._close_sync()
        self._sync = self._sync or await NatsSync.open(self._context, self._namespace, uid)
        return self._sync

    async def _close_sync(self) -> None:
        metrics.NAMESPACES.observed.pop(self._namespace, None)
        sync, self._sync = self._sync, None
        if sync:
            await sync.close()

    async def _clear_namespace(self, seen: Contents) -> bool:
        """Empties the catalog, so that senders are refused. The jobs stay. True while they migrate."""
        del metrics.NAMESPACES.contents[self._namespace]
        await self._secrets.delete_all()
        if tenant := await self._context.access.directory.get(self._namespace):
            sync = await self._open_sync(tenant.uid)
            await sync.put_flows({}, {}, {})
            await sync.put_queues({})
            await sync.migration.advance(seen.deployments)
            if sync.migration.busy:
                return True
        await self._close_sync()
        return False

    def _outage_reports(self, seen: Contents, errors: Mapping[str, Unavailable]) -> list[Report]:
        """For the queues that have an error, and their flows. The counts stay as they were last seen."""
        cut_off, now = [each for each in seen.resources if each.queue in errors], time.monotonic()
        if cut_off and not self._failing_since:
            error = errors[cut_off[0].queue]
            log.warning("NATS is unavailable: %s", error, extra={"namespace": self._namespace})
        self._failing_since = {each.uid: self._failing_since.get(each.uid, now) for each in cut_off}
        return [
            Report(each, conditions.outage(each, errors[each.queue]), each.status)
            for each in cut_off
            if now > self._failing_since[each.uid] + OUTAGE_SECONDS or each.deleting or each.mistake
        ]
