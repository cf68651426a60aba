"""One pass over one namespace: observe, apply, report.

A namespace is the unit because it has one account, one set of Secrets and one survey, and because its Queues
and Flows decide things about each other.
"""

import time
from datetime import UTC, datetime
from functools import partial

from headrace.broker.errors import Unavailable
from headrace.broker.layout import digest
from headrace.broker.survey import FlowFacts, QueueFacts, Survey
from headrace_operator import finalizer, judge, metrics, notices, secrets
from headrace_operator.capacity import why_full
from headrace_operator.context import Context, for_each
from headrace_operator.deployment import deployment_name, needs_of
from headrace_operator.kube import KubeError
from headrace_operator.pods import Pods
from headrace_operator.report import Report, Reporter
from headrace_operator.resources import Contents, SeenFlow, SeenQueue
from headrace_operator.status import flow_status, queue_status
from headrace_operator.tenancy import Tenancy
from headrace_operator.triggers import Timetable
from headrace_operator.verdict import Verdict, stalled

SURVEY_SECONDS = 2.0
OUTAGE_SECONDS = 10  # for which a resource stays Ready without NATS: an election takes less

Problems = dict[str, Verdict]  # by name


class Reconciler:
    def __init__(self, context: Context, namespace: str) -> None:
        self._context = context
        self._namespace = namespace
        self._secrets = secrets.Secrets(context.kube, namespace)
        self._reporter = Reporter(context)
        self._tenancy: Tenancy | None = None
        self._pods: dict[str, Pods] = {}
        self._uid: str | None = None
        self._members: set[str] = set()  # the UIDs of the resources known to belong to that namespace
        self._reached_at = time.monotonic()

    async def run(self) -> float | None:
        """Returns the seconds until the next pass, or None if the namespace holds nothing of ours."""
        seen = self._context.cache.contents(self._namespace)
        await for_each(
            filter(finalizer.is_misplaced, seen.queues.values()), partial(finalizer.toggle, self._context)
        )
        metrics.NAMESPACES.contents[self._namespace] = seen
        next_tick = None
        try:
            if not await self._is_in_use(seen):
                await self._wind_up()
                return None
            reports, next_tick = await self._apply(await self._enter(), seen)
            self._reached_at = time.monotonic()
        except Unavailable as error:
            metrics.RECONCILE_ERRORS.inc()
            metrics.NAMESPACES.sightings.pop(self._namespace, None)
            await self._leave()
            reports = self._outage(seen, error)
        held_for = await self._reporter.send(reports)
        until_tick = (next_tick - datetime.now(UTC)).total_seconds() if next_tick else SURVEY_SECONDS
        return max(0.01, min(SURVEY_SECONDS, held_for, until_tick))

    async def _apply(self, tenancy: Tenancy, seen: Contents) -> tuple[list[Report], datetime | None]:
        """In this order: a worker finds its streams and login, and a job finds its flow."""
        if tenancy.tenant.former and self._context.access.logins.external:
            return [Report(each, judge.FORMER_JOBS, {}) for each in seen.resources], None
        for queue in filter(finalizer.awaits_deletion, list(seen.queues.values())):
            await tenancy.store.remove_queue(queue.name, delete_data=True)
            await finalizer.toggle(self._context, queue)
        seen = seen.without_deleting()

        flow_problems = await self._check_flows(tenancy, seen)
        await tenancy.put_flows(seen.flows, flow_problems)
        queue_problems = await tenancy.put_queues(seen.queues) | await self._give_secrets(tenancy, seen)
        timetables = await self._fire(tenancy, seen, flow_problems)

        survey = await self._survey(tenancy, seen)
        await self._keep_pods(tenancy, seen, survey, queue_problems)
        await notices.relay(tenancy.store, seen.flows, self._context.events)
        metrics.NAMESPACES.sightings[self._namespace] = metrics.Sighting(
            seen, survey, timetables, bool(tenancy.tenant.full)
        )

        reports = [
            *(
                self._queue_report(tenancy, each, seen, survey, queue_problems)
                for each in seen.queues.values()
            ),
            *(
                self._flow_report(tenancy, each, survey, flow_problems, timetables)
                for each in seen.flows.values()
            ),
        ]
        return reports, min((each.next_at for each in timetables.values() if each.next_at), default=None)

    async def _is_in_use(self, seen: Contents) -> bool:
        """Also learns the namespace's UID, which can have changed only if a resource is new."""
        members = {each.uid for each in seen.resources}
        if members - self._members:
            self._uid = await self._context.kube.namespace_uid(self._namespace)
        self._members = members
        return bool(members and self._uid)

    async def _enter(self) -> Tenancy:
        assert self._uid
        if self._tenancy and not (self._tenancy.tenant.uid == self._uid and await self._tenancy.refresh()):
            await self._leave()
        self._tenancy = self._tenancy or await Tenancy.open(self._context, self._namespace, self._uid)
        return self._tenancy

    async def _leave(self) -> None:
        tenancy, self._tenancy = self._tenancy, None
        if tenancy:
            await tenancy.close()

    async def _wind_up(self) -> None:
        """Empties the catalog, so that senders are refused. The jobs stay."""
        metrics.NAMESPACES.forget(self._namespace)
        await self._secrets.take_back()
        if tenant := await self._context.access.directory.get(self._namespace):
            self._uid = tenant.uid
            tenancy = await self._enter()
            await tenancy.put_flows({}, {})
            await tenancy.put_queues({})
        await self._leave()

    def _outage(self, seen: Contents, error: Unavailable) -> list[Report]:
        lasting = time.monotonic() > self._reached_at + OUTAGE_SECONDS
        return [
            Report(each, judge.outage(each, error), each.status)
            for each in seen.resources
            if lasting or each.deleting or each.mistake
        ]

    async def _check_flows(self, tenancy: Tenancy, seen: Contents) -> Problems:
        """Finds what keeps flows from running, and hands the gateway the keys of their webhooks."""
        problems, signing_keys = {}, {}
        for name, flow in seen.flows.items():
            if mistake := judge.invalid(flow):
                problems[name] = mistake
                continue
            webhook = flow.valid_spec.trigger.webhook
            if webhook and webhook.verify:
                reference = webhook.verify.secret_key_ref
                if key := await self._secrets.read(reference):
                    signing_keys[name] = key
                else:
                    problems[name] = judge.missing_secret(reference.name, reference.key)
            for connection in sorted(flow.valid_spec.connections):
                if not await self._secrets.exists(connection):
                    problems[name] = judge.missing_secret(connection)
        tenancy.tenant = await self._context.access.set_signing_keys(tenancy.tenant, signing_keys)
        return problems

    async def _give_secrets(self, tenancy: Tenancy, seen: Contents) -> Problems:
        if not seen.queues:
            await self._secrets.take_back()
            return {}
        # As written, so that a flow with a mistake keeps its token.
        webhooks = [name for name, flow in seen.flows.items() if "webhook" in flow.written.get("trigger", {})]
        keys, settings = self._context.access.keys, self._context.settings
        try:
            await self._secrets.give(secrets.render(keys, tenancy.tenant, tenancy.login, webhooks, settings))
        except KubeError as error:
            if not error.final:
                raise
            return dict.fromkeys(seen.queues, stalled("SecretRefused", str(error)))
        return {}

    async def _fire(self, tenancy: Tenancy, seen: Contents, problems: Problems) -> dict[str, Timetable]:
        timetables = {}
        for name, flow in seen.flows.items():
            if name not in problems and flow.valid_spec.active and flow.queue in tenancy.store.catalog.queues:
                timetables[name] = await tenancy.triggers.fire_due(
                    flow, datetime.now(UTC), not tenancy.tenant.full
                )
            else:
                timetables[name] = await tenancy.triggers.hold(name)
        return timetables

    async def _survey(self, tenancy: Tenancy, seen: Contents) -> Survey:
        survey = await tenancy.store.survey()
        for name in seen.queues.keys() - survey.queues.keys():
            tenancy.doubt(name)
        full = why_full(survey.bytes, self._context.settings.namespace_quota, self._context.disk_used)
        tenancy.tenant = await self._context.access.set_full(tenancy.tenant, full)
        return survey

    async def _keep_pods(self, tenancy: Tenancy, seen: Contents, survey: Survey, problems: Problems) -> None:
        self._pods = {name: self._pods.get(name) or Pods(self._context) for name in seen.queues}
        login, flows_on = digest(tenancy.login.jwt or ""), seen.flows_by_queue()

        async def keep(queue: SeenQueue) -> None:
            name = deployment_name(queue.name)
            needs = needs_of((flow.spec for flow in flows_on[queue.name]), seen.deployments.get(name), login)
            facts = survey.queues[queue.name]
            if live := await self._pods[queue.name].keep(queue, needs, seen.deployments.get(name), facts):
                seen.deployments[name] = live

        sound = seen.queues.keys() & survey.queues.keys() - problems.keys()
        await for_each((seen.queues[name] for name in sound if seen.queues[name].spec), keep)

    def _queue_report(
        self, tenancy: Tenancy, queue: SeenQueue, seen: Contents, survey: Survey, problems: Problems
    ) -> Report:
        live = seen.deployments.get(deployment_name(queue.name))
        verdict = (
            judge.invalid(queue)
            or problems.get(queue.name)
            or self._pods[queue.name].problem(live, was_ready=queue.ready)
            or judge.sound_queue(queue.valid_spec, tenancy.tenant.full)
        )
        facts = survey.queues.get(queue.name) or QueueFacts()
        return Report(
            queue, verdict, queue_status(queue, facts, live, tenancy.store.catalog.consumer_of(queue.name))
        )

    def _flow_report(
        self,
        tenancy: Tenancy,
        flow: SeenFlow,
        survey: Survey,
        problems: Problems,
        timetables: dict[str, Timetable],
    ) -> Report:
        consumer = tenancy.store.catalog.consumer_of(flow.queue)
        standby = judge.stands_by(flow, consumer)
        facts, queue = (
            survey.flows.get(flow.name) or FlowFacts(),
            survey.queues.get(flow.queue) or QueueFacts(),
        )
        verdict = (
            problems.get(flow.name)
            or judge.missing_queue(flow, survey.queues)
            or judge.unfit_pods(facts)
            or judge.sound_flow(flow.valid_spec, standby, consumer)
        )
        url = self._context.settings.gateway_url
        return Report(flow, verdict, flow_status(flow, facts, queue, standby, timetables[flow.name], url))
