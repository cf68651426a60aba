"""What a pass concludes about a resource, and how kstatus wants that said. Nothing here does I/O."""

from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from headrace_operator.kube.client import Body

LONGEST_MESSAGE = 1000


class Health(StrEnum):
    READY = "Ready"  # as specified
    RECONCILING = "Reconciling"  # will get there by itself
    STALLED = "Stalled"  # until a person acts; the message says how


class Verdict(NamedTuple):
    health: Health
    reason: str
    message: str

    @property
    def ready(self) -> bool:
        return self.health is Health.READY


Problems = dict[str, Verdict]  # by a resource's name


def ready(reason: str, message: str) -> Verdict:
    return Verdict(Health.READY, reason, message)


def reconciling(reason: str, message: str) -> Verdict:
    return Verdict(Health.RECONCILING, reason, message[:LONGEST_MESSAGE])


def stalled(reason: str, message: str) -> Verdict:
    return Verdict(Health.STALLED, reason, message[:LONGEST_MESSAGE])


def conditions(verdict: Verdict, generation: int, before: Body, now: datetime) -> list[Body]:
    """Ready always; Reconciling and Stalled only while they hold."""
    since = {
        (each["type"], each["status"]): each["lastTransitionTime"] for each in before.get("conditions", [])
    }
    states = {Health.READY.value: str(verdict.ready)} | {verdict.health.value: "True"}
    return [
        {
            "type": kind,
            "status": status,
            "reason": verdict.reason,
            "message": verdict.message,
            "observedGeneration": generation,
            "lastTransitionTime": since.get((kind, status)) or timestamp(now),
        }
        for kind, status in states.items()
    ]


def verdict_in(status: Body) -> Verdict | None:
    """The inverse of `conditions`."""
    for each in status.get("conditions", []):
        if each["status"] == "True" and each["type"] in tuple(Health):
            return Verdict(Health(each["type"]), each["reason"], each["message"])
    return None


def timestamp(time: datetime) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ")
