"""One pass over one namespace: observe, apply, report.

A namespace is the unit because it has one account, one set of Secrets and one survey, and because its Queues
and Flows decide things about each other.
"""

import logging
import time
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import partial

from headrace.broker.errors import Unavailable
from headrace.broker.layout import digest
from headrace_operator.context import Context, for_each
from headrace_operator.kube.resources import Contents
from headrace_operator.status import conditions as judge
from headrace_operator.status import metrics
from headrace_operator.status.observed import Findings
from headrace_operator.status.reporter import Report, Reporter
from headrace_operator.tenant import finalizer, notices
from headrace_operator.tenant.nats_sync import Tenancy
from headrace_operator.tenant.secrets import Secrets, values_for
from headrace_operator.workloads.pods import Fleet

log = logging.getLogger(__name__)

SURVEY_SECONDS = 2.0
OUTAGE_SECONDS = 10  # for which a resource stays Ready without NATS: an election takes less


class Reconciler:
    def __init__(self, context: Context, namespace: str) -> None:
        self._context = context
        self._namespace = namespace
        self._secrets = Secrets(context.kube, namespace)
        self._fleet = Fleet(context)
        self._reporter = Reporter(context)
        self._tenancy: Tenancy | None = None
        self._uid: str | None = None
        self._members: set[str] = set()  # the UIDs of the resources known to belong to that namespace
        self._failing_since: dict[str, float] = {}  # by a resource's UID

    async def run(self) -> float | None:
        """Returns the seconds until the next pass, or None if the namespace holds nothing of ours."""
        seen = self._context.cache.contents(self._namespace)
        metrics.NAMESPACES.contents[self._namespace] = seen
        await for_each(
            filter(finalizer.is_misplaced, seen.queues.values()), partial(finalizer.toggle, self._context)
        )
        try:
            if (uid := await self._uid_if_used(seen)) is None:
                await self._wind_up()
                return None
            reports, next_tick = await self._reconcile(await self._enter(uid), seen)
        except Unavailable as error:
            metrics.RECONCILE_ERRORS.inc()
            await self._leave()
            reports, next_tick = self._sit_out(seen, {each.queue: error for each in seen.resources}), None
        held_for = await self._reporter.send(reports)
        until_tick = (next_tick - datetime.now(UTC)).total_seconds() if next_tick else SURVEY_SECONDS
        return max(0.01, min(SURVEY_SECONDS, held_for, until_tick))

    async def _reconcile(self, tenancy: Tenancy, seen: Contents) -> tuple[list[Report], datetime | None]:
        if tenancy.tenant.former and self._context.access.logins.external:
            return [Report(each, judge.FORMER_JOBS, {}) for each in seen.resources], None
        for queue in filter(finalizer.awaits_deletion, seen.queues.values()):
            if await tenancy.delete_jobs(queue.name):  # First: if we die after it, it is repeated.
                await finalizer.toggle(self._context, queue)

        found = metrics.NAMESPACES.findings[self._namespace] = await self._apply(
            tenancy, seen.without_deleting()
        )
        url = self._context.settings.gateway_url
        reports = [Report(queue, *found.of_queue(queue)) for queue in found.seen.queues.values()]
        reports += [Report(flow, *found.of_flow(flow, url)) for flow in found.seen.flows.values()]
        reports += self._sit_out(seen, found.survey.unreachable)
        return reports, min(
            (each.next_at for each in found.timetables.values() if each.next_at), default=None
        )

    async def _apply(self, tenancy: Tenancy, seen: Contents) -> Findings:
        """In this order, so that a job finds its flow, and a worker its streams and login."""
        flow_problems, signing_keys = await self._secrets.check(seen.flows)
        flow_problems |= {
            name: mistake for name, flow in seen.flows.items() if (mistake := judge.invalid(flow))
        }
        await tenancy.put_flows(seen.flows, flow_problems, signing_keys)
        queue_problems = await tenancy.put_queues(seen.queues)

        if seen.queues:
            keys, settings = self._context.access.keys, self._context.settings
            values = values_for(keys, tenancy.tenant, tenancy.login, seen.flows, settings)
            if refusal := await self._secrets.give(tenancy.tenant.uid, values):
                queue_problems |= dict.fromkeys(seen.queues, refusal)
        else:
            await self._secrets.take_back()

        timetables = await tenancy.fire_triggers(seen.flows, flow_problems)
        survey = await tenancy.survey()
        unsound = queue_problems.keys() | survey.unreachable.keys()
        sound = {name: facts for name, facts in survey.queues.items() if name not in unsound}
        login = digest(f"{tenancy.login.jwt} {tenancy.login.ca}")
        queue_problems = await self._fleet.keep(seen, sound, login) | queue_problems
        await notices.relay(tenancy.store, seen.flows, self._context.events)

        consumers = {name: tenancy.store.catalog.consumer_of(name) for name in seen.flows_by_queue()}
        reached = seen.without_queues(survey.unreachable)
        return Findings(
            reached, survey, consumers, timetables, queue_problems, flow_problems, tenancy.tenant.full
        )

    async def _uid_if_used(self, seen: Contents) -> str | None:
        """The namespace's UID, which can have changed only if a resource is new."""
        members = {each.uid for each in seen.resources}
        if members - self._members:
            self._uid = await self._context.kube.namespace_uid(self._namespace)
        self._members = members
        return self._uid if members else None

    async def _enter(self, uid: str) -> Tenancy:
        if self._tenancy and not (self._tenancy.tenant.uid == uid and await self._tenancy.refresh()):
            await self._leave()
        self._tenancy = self._tenancy or await Tenancy.open(self._context, self._namespace, uid)
        return self._tenancy

    async def _leave(self) -> None:
        metrics.NAMESPACES.findings.pop(self._namespace, None)
        tenancy, self._tenancy = self._tenancy, None
        if tenancy:
            await tenancy.close()

    async def _wind_up(self) -> None:
        """Empties the catalog, so that senders are refused. The jobs stay."""
        del metrics.NAMESPACES.contents[self._namespace]
        await self._secrets.take_back()
        if tenant := await self._context.access.directory.get(self._namespace):
            tenancy = await self._enter(tenant.uid)
            await tenancy.put_flows({}, {}, {})
            await tenancy.put_queues({})
        await self._leave()

    def _sit_out(self, seen: Contents, errors: Mapping[str, Unavailable]) -> list[Report]:
        """For the queues that have an error, and their flows. The counts stay as they were last seen."""
        cut_off, now = [each for each in seen.resources if each.queue in errors], time.monotonic()
        if cut_off and not self._failing_since:
            error = errors[cut_off[0].queue]
            log.warning("NATS is unavailable: %s", error, extra={"namespace": self._namespace})
        self._failing_since = {each.uid: self._failing_since.get(each.uid, now) for each in cut_off}
        return [
            Report(each, judge.outage(each, errors[each.queue]), each.status)
            for each in cut_off
            if now > self._failing_since[each.uid] + OUTAGE_SECONDS or each.deleting or each.mistake
        ]
