"""Writes a resource's status, only when it has changed and at most once in 2 s."""

import logging
import time
from datetime import UTC, datetime
from typing import Any, NamedTuple

from headrace_operator.context import Context, for_each
from headrace_operator.kube.client import Body, KubeError
from headrace_operator.kube.kstatus import Condition, Health, condition_in, to_conditions
from headrace_operator.kube.resources import Resource
from headrace_operator.status import metrics

log = logging.getLogger(__name__)

QUIET_SECONDS = 2.0


class Report(NamedTuple):
    resource: Resource[Any]
    condition: Condition
    status: Body  # without conditions

    def full_status(self, now: datetime) -> Body:
        generation = self.resource.generation
        held = to_conditions(self.condition, generation, self.resource.status, now)
        return self.status | {"observedGeneration": generation, "conditions": held}


def needs_event(condition: Condition, before: Condition | None) -> bool:
    """Whether it deserves an Event. Progress, such as one more pod that is ready, does not."""
    if before and condition.health is Health.RECONCILING:
        return condition.reason != before.reason
    return condition != before


class Reporter:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._quiet_until: dict[str, float] = {}  # by UID

    async def send(self, reports: list[Report]) -> float:
        """Returns the seconds until a status that was held back may be written."""
        now, clock = datetime.now(UTC), time.monotonic()
        self._quiet_until = {uid: until for uid, until in self._quiet_until.items() if until > clock}
        changed = [report for report in reports if report.full_status(now) != report.resource.status]
        held = [
            self._quiet_until[each.resource.uid] for each in changed if each.resource.uid in self._quiet_until
        ]
        await for_each((each for each in changed if each.resource.uid not in self._quiet_until), self._write)
        return min(held, default=float("inf")) - time.monotonic()

    async def _write(self, report: Report) -> None:
        resource, condition = report.resource, report.condition
        before = condition_in(resource.status)
        change: list[Body] = [
            {"op": "test", "path": "/metadata/uid", "value": resource.uid},
            {"op": "add", "path": "/status", "value": report.full_status(datetime.now(UTC))},
        ]
        try:
            written = await self._context.kube.patch(
                resource.kind, resource.namespace, f"{resource.name}/status", change
            )
        except KubeError as error:  # Caught here, so that one resource holds up no other.
            log.warning(
                "the status of %s was not written: %s",
                resource.name,
                error,
                extra={"namespace": resource.namespace},
            )
            metrics.RECONCILE_ERRORS.inc()
            return
        finally:
            self._quiet_until[resource.uid] = time.monotonic() + QUIET_SECONDS
        self._context.cache.put_unless_deleted(resource.kind, written)
        if written and needs_event(condition, before):
            self._context.events.add(
                resource, condition.reason, condition.message, condition.health is Health.STALLED
            )
