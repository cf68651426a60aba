"""Running flows with no cluster and no queue."""

import asyncio
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from headrace.engine.contract import Notice
from headrace.engine.plan import Plan
from headrace.steps.core.job import JobInfo


@dataclass
class DirectHost:
    """A `Host` that keeps everything in memory."""

    secrets: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    state: Mapping[str, Any] = field(default_factory=dict)  # by step
    roots: Sequence[Path] | None = None
    notices: list[Notice] = field(default_factory=list)
    _turns: dict[str, float] = field(default_factory=dict, init=False)

    def secret(self, name: str) -> Mapping[str, str]:
        return self.secrets[name]

    async def load_state(self, flow: str, step: str) -> Any:
        return self.state.get(step)

    async def throttle(self, name: str, interval: float) -> None:
        now = time.monotonic()
        turn = max(now, self._turns.get(name, now))
        self._turns[name] = turn + interval
        await asyncio.sleep(turn - now)

    async def admit_notice(self, flow: str, phase: str, channel: str) -> int:
        return 1

    async def record_notice(self, notice: Notice) -> None:
        self.notices.append(notice)


def direct_job(plan: Plan, message: Any = None, params: dict[str, Any] | None = None) -> JobInfo:
    """Makes a job without a queue. For a flow with a schedule, `scheduledAt` is the current time."""
    now, trigger = time.time(), plan.spec.trigger
    tick = now if trigger.cron or trigger.every else None
    return JobInfo(
        f"test-{os.urandom(6).hex()}", 1, plan.spec.queue, plan.name, None, now, tick, message, None, params
    )
