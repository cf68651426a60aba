"""A resource's condition, in the form that kstatus reads. Nothing here does I/O."""

from datetime import datetime
from enum import StrEnum
from typing import NamedTuple

from headrace_operator.kube.client import Body

LONGEST_MESSAGE = 1000


class Health(StrEnum):
    READY = "Ready"  # as specified
    RECONCILING = "Reconciling"  # will get there by itself
    STALLED = "Stalled"  # until a person acts; the message says how


class Condition(NamedTuple):
    health: Health
    reason: str
    message: str

    @property
    def ready(self) -> bool:
        return self.health is Health.READY


Problems = dict[str, Condition]  # by a resource's name


def ready(reason: str, message: str) -> Condition:
    return Condition(Health.READY, reason, message)


def reconciling(reason: str, message: str) -> Condition:
    return Condition(Health.RECONCILING, reason, message[:LONGEST_MESSAGE])


def stalled(reason: str, message: str) -> Condition:
    return Condition(Health.STALLED, reason, message[:LONGEST_MESSAGE])


def to_conditions(condition: Condition, generation: int, before: Body, now: datetime) -> list[Body]:
    """Ready always; Reconciling and Stalled only while they hold."""
    since = {
        (each["type"], each["status"]): each["lastTransitionTime"] for each in before.get("conditions", [])
    }
    states = {Health.READY.value: str(condition.ready)} | {condition.health.value: "True"}
    return [
        {
            "type": kind,
            "status": status,
            "reason": condition.reason,
            "message": condition.message,
            "observedGeneration": generation,
            "lastTransitionTime": since.get((kind, status)) or timestamp(now),
        }
        for kind, status in states.items()
    ]


def condition_in(status: Body) -> Condition | None:
    """The inverse of `to_conditions`."""
    for each in status.get("conditions", []):
        if each["status"] == "True" and each["type"] in tuple(Health):
            return Condition(Health(each["type"]), each["reason"], each["message"])
    return None


def timestamp(time: datetime) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ")
