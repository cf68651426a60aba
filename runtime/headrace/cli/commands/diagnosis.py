"""Finds problems in the status of resources. Nothing here does I/O."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any

from msgspec import Struct

from headrace.cli.output.words import count

Resource = dict[str, Any]

SILENT_LEADER = timedelta(minutes=1)  # generous, because it is measured on this machine's clock


class Level(StrEnum):
    OK = "ok"
    WARNING = "warning"  # may be intended
    PROBLEM = "problem"  # makes `doctor` exit with 1


class Finding(Struct):
    level: Level
    subject: str
    text: str


Remark = tuple[Level, str]


def about_leader(leases: list[Resource], now: datetime) -> Iterator[Remark]:
    renewals = [lease["spec"]["renewTime"] for lease in leases if lease["spec"].get("renewTime")]
    if not renewals or now - max(map(datetime.fromisoformat, renewals)) > SILENT_LEADER:
        yield Level.PROBLEM, "no operator holds the Lease: jobs still run, but edits, ticks and status wait"


def about_queue(queue: Resource) -> Iterator[Remark]:
    yield from _readiness(queue)
    name, spec, status = queue["metadata"]["name"], queue.get("spec", {}), queue.get("status", {})
    if not spec.get("active", True):
        yield Level.WARNING, "is inactive, so it refuses new jobs and starts none; set spec.active to true"
    elif spec.get("paused"):
        yield Level.WARNING, f"is paused; run `headrace resume {name}`"
    elif status.get("jobs", {}).get("waiting", 0) >= spec.get("maxWaiting", float("inf")):
        yield Level.PROBLEM, "is full, so it refuses new jobs; add workers or raise spec.maxWaiting"
    if dead := status.get("jobs", {}).get("dead"):
        yield Level.WARNING, f"has {count(dead, 'dead job')}; see `headrace jobs {name} --state dead`"


def about_flow(flow: Resource) -> Iterator[Remark]:
    yield from _readiness(flow)
    name, status = flow["metadata"]["name"], flow.get("status", {})
    match status.get("phase"):
        case "Interrupted" | "Restarting":
            error = status.get("lastRun", {}).get("error", "no reason given")
            yield Level.WARNING, f"its last run failed: {error}; see `headrace journal --flow {name}`"
        case "Standby":
            yield Level.WARNING, f"is on standby, because another flow consumes {flow['spec']['queue']}"
        case "Inactive":
            yield Level.WARNING, "is inactive, so its jobs wait; set spec.active to true"


def about_pod(pod: Resource) -> Iterator[Remark]:
    name, status = pod["metadata"]["name"], pod.get("status", {})
    for condition in status.get("conditions", []):
        if condition["type"] == "PodScheduled" and condition["status"] == "False":
            yield Level.PROBLEM, f"pod {name} fits no node: {condition.get('message')}"
    for container in status.get("containerStatuses", []):
        waiting = container.get("state", {}).get("waiting", {})
        ended = container.get("lastState", {}).get("terminated", {})
        if waiting.get("reason") not in (None, "ContainerCreating", "PodInitializing"):
            yield (
                Level.PROBLEM,
                f"pod {name} is in {waiting['reason']}: {waiting.get('message', 'see its log')}",
            )
        if ended.get("reason") == "OOMKilled":
            yield Level.WARNING, f"pod {name} ran out of memory; raise spec.pod.resources.limits.memory"
        elif ended.get("exitCode"):
            yield Level.WARNING, f"pod {name} has crashed; see `kubectl logs --previous {name}`"


def _readiness(resource: Resource) -> Iterator[Remark]:
    status = resource.get("status", {})
    if status.get("observedGeneration", -1) < resource["metadata"]["generation"]:
        yield (
            Level.PROBLEM,
            "the operator has not seen its last edit; if that lasts, look at the operator's pods",
        )
        return
    for condition in status.get("conditions", []):
        if condition["type"] == "Ready" and condition["status"] != "True":
            yield Level.PROBLEM, f"is not ready ({condition['reason']}): {condition.get('message', '')}"
