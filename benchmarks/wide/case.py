"""One job, done by a flow and by plain Python, and how the two are timed and compared."""

import gc
import json
import resource
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import uvloop

from benchmarks.workload import Miscount, expect
from headrace.engine import Plan
from headrace.engine.direct import DirectHost, direct_job
from tests.support.flows import plan_of

Clock = Callable[[], float]
Steps = list[dict[str, Any]]


@dataclass
class Task:
    steps: Steps
    plain: Callable[[], Awaitable[list[str] | None]]  # returns the messages that it would publish, if any
    collect: Callable[[], Any]  # takes away what either side has left, and returns it
    secrets: dict[str, dict[str, str]] = field(default_factory=dict)


class Case(NamedTuple):
    name: str
    baseline: str
    large: int
    prepare: Callable[[int], AbstractContextManager[Task]]  # for so many rows, in the current folder


class Times(NamedTuple):
    ours: float
    plain: float

    @property
    def ratio(self) -> float:
        return self.plain / self.ours


def chain(**kinds: Any) -> Steps:
    return [{"name": kind.lower(), kind: settings} for kind, settings in kinds.items()]


def cpu_time() -> float:
    """Of this process and of the children that have ended, which those of a `python` step have."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def measure(case: Case, count: int, runs: int, clock: Clock) -> Times:
    """The best of each side's runs."""
    with case.prepare(count) as task:
        ours, plain = zip(*_take_turns(case.name, task, runs, clock), strict=True)
    return Times(min(ours), min(plain))


def _take_turns(name: str, task: Task, runs: int, clock: Clock) -> Iterator[Times]:
    for _ in range(runs):
        ours, found = _timed(_run(plan_of(task.steps), DirectHost(task.secrets)), task, clock)
        plain, wanted = _timed(task.plain(), task, clock)
        if found != wanted or not wanted[0]:
            raise Miscount(f"{name}: the flow and the plain code gave different results, or none")
        yield Times(ours, plain)


def _timed(side: Awaitable[Any], task: Task, clock: Clock) -> tuple[float, Any]:
    gc.collect()
    gc.freeze()  # Or a side would pay for walking the results of the one before.
    began = clock()
    published = uvloop.run(side)
    took = clock() - began
    gc.unfreeze()
    return took, (task.collect(), list(map(json.loads, published or ())))


async def _run(plan: Plan, host: DirectHost) -> list[bytes]:
    try:
        result = await plan.run(direct_job(plan), host)
    finally:
        await plan.close()
    expect("the failure", result.failure, None)
    return [job.message for job in result.outbox or ()]
