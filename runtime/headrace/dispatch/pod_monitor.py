"""Invites pods that have taken a lease, and evicts those whose lease has expired."""

import asyncio
import logging

from headrace.broker.cluster.membership import Membership
from headrace.broker.layout import lane_in
from headrace.broker.queue.events import Attempt, Evicted, Fate, Running
from headrace.broker.tasks import within
from headrace.dispatch.context import TermContext
from headrace.dispatch.dispatcher import Dispatcher
from headrace.dispatch.pod_pool import Pod
from headrace.spec.runs import Failure, FailureKind, Outcome

log = logging.getLogger(__name__)

CHECK_EVERY = 0.25


class PodMonitor:
    def __init__(self, context: TermContext, membership: Membership, dispatcher: Dispatcher) -> None:
        self.changed = asyncio.Event()
        self._context = context
        self._membership = membership
        self._dispatcher = dispatcher

    async def run(self) -> None:
        await self._membership.complete.wait()
        for pod in self._dispatcher.pool.pods.values():
            self._dispatcher.invite(pod)
        while True:
            self.changed.clear()
            await self.check()
            await within(CHECK_EVERY, self.changed)

    async def check(self) -> None:
        membership, pods = self._membership, self._dispatcher.pool.pods
        for lease in membership.expired():
            await membership.revoke(lease)
        for lease in self._context.state.members.keys() - membership.pods().keys():
            await self._evict(lease)
        for lease, report in membership.pods().items():
            if lease not in pods and not report.draining:
                pods[lease] = Pod(lease)
                self._dispatcher.invite(pods[lease])
            if lease in pods:
                pods[lease].report = report
        self._dispatcher.review()

    async def _evict(self, lease: str) -> None:
        context, pod = self._context, self._dispatcher.pool.pods.get(lease)
        if pod:
            pod.ticket = 0
            self._dispatcher.pool.pass_over(pod)
        await context.journal.catch_up()  # Its last records may show that it left in good order.
        if member := context.state.members.get(lease):
            name, now = pod.report.pod if pod and pod.report else None, context.storage.connection.now()
            attempts = [_crash(run, name, now) for run in member.runs.values()]
            if attempts or context.state.solo == lease:
                log.warning("a worker is lost", extra={"pod": name, "jobs": [each.job for each in attempts]})
            await context.journal.commit(*attempts, Evicted(lease))


def _crash(run: Running, pod: str | None, now: float) -> Attempt:
    worker = f"the worker in pod {pod}" if pod else "the worker"
    reason = f"{worker} died or was cut off while it ran this job"
    return Attempt(
        run.job,
        run.flow,
        run.attempt,
        Outcome.FAILED,
        run.queued_at,
        run.started_at,
        now,
        [],
        run.seqs,
        lane_in(run.subjects[0]),
        Fate.CRASHED,
        failure=Failure(FailureKind.LOST, reason, reason),
        batched=run.batched,
        births=run.births,
    )
