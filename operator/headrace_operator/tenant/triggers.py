"""Starts the flows of a namespace whose time has come: `once`, `every` and `cron`."""

from dataclasses import dataclass
from datetime import datetime

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from headrace.broker.errors import Full, Refused
from headrace.broker.queue.intake import NewJob
from headrace.broker.queue.journal_search import Query
from headrace.broker.queue.listing import find_jobs
from headrace.broker.store import Store
from headrace.spec.schedule import due, next_times, schedules
from headrace.spec.triggers import Cron, Every
from headrace_operator.kube.kstatus import timestamp
from headrace_operator.kube.resources import SeenFlow

_ONCE = "once"
_TICKS = "ticks"
_ATTEMPTED = "attempted"  # the id of the last job that was about to be stored
_SEARCH_SECONDS = 10


class Marks(Struct, frozen=True):
    """What is stored of a flow's schedules."""

    cursors: dict[str, datetime] = {}  # by `_identity`: every tick until then has been dealt with
    skipped: int = 0
    last_skipped_at: datetime | None = None


@dataclass(frozen=True)
class ScheduleStatus:
    next_at: datetime | None = None
    skipped: int = 0
    last_skipped_at: datetime | None = None


class Triggers:
    """Only the leading operator writes the marks, so it reads each one once."""

    def __init__(self, store: Store, up_since: datetime) -> None:
        self._store = store
        self._up_since = up_since
        self._started: set[str] = set()  # the flows whose `once` trigger has fired
        self._marks: dict[str, Marks] = {}
        self._next: dict[str, tuple[SeenFlow, datetime | None]] = {}

    async def fire_due(self, flow: SeenFlow, now: datetime, has_room: bool = True) -> ScheduleStatus:
        """For a flow that can run. While storage is full a tick stays due, until it counts as missed."""
        if has_room and flow.valid_spec.trigger.once and flow.name not in self._started:
            await self._fire_once(flow)
        planned_for, next_at = self._next.get(flow.name, (None, None))
        if planned_for is not flow or (next_at and next_at <= now):
            next_at = next(iter(next_times(flow.valid_spec.trigger, now, 1)), None)
            self._next.pop(flow.name, None)
            if await self._fire_ticks(flow, now, has_room):
                self._next[flow.name] = flow, next_at
        marks = self._marks[flow.name]
        return ScheduleStatus(next_at, marks.skipped, marks.last_skipped_at)

    async def hold(self, name: str) -> ScheduleStatus:
        """For a flow that cannot run. It loses its cursors, so that nothing is caught up later."""
        self._next.pop(name, None)
        marks = await self._load(name)
        await self._save(name, replace(marks, cursors={}))
        return ScheduleStatus(None, marks.skipped, marks.last_skipped_at)

    async def forget(self, name: str) -> None:
        """For a flow that was deleted. Its `once` stays remembered."""
        await self._load(name)
        await self._save(name, Marks())
        await self._store.marks.put(_ATTEMPTED, name, value=None)
        self._next.pop(name, None)
        del self._marks[name]

    async def _fire_once(self, flow: SeenFlow) -> None:
        if not await self._store.marks.get(_ONCE, flow.name):
            active = self._store.catalog.queue_spec(flow.queue).active
            if not active or not await self._submit(flow, f"{flow.name}@once", None):
                return
            await self._store.marks.put(_ONCE, flow.name, value=True)  # If we die first, `_submit` dedupes.
        self._started.add(flow.name)

    async def _fire_ticks(self, flow: SeenFlow, now: datetime, has_room: bool) -> bool:
        """Returns whether all that were due have been dealt with."""
        marks = await self._load(flow.name)
        by_key = {_identity(flow, each): each for each in schedules(flow.valid_spec.trigger).values()}
        marks = replace(marks, cursors={key: marks.cursors.get(key, now) for key in by_key})
        await self._save(flow.name, marks)
        ticks: dict[datetime, list[str]] = {}  # Schedules that tick together make one job.
        for key, schedule in by_key.items():
            for tick in due(schedule, marks.cursors[key], self._up_since, now):
                ticks.setdefault(tick, []).append(key)
        for tick, keys in sorted(ticks.items()):
            skips = all(by_key[key].overlap == "Skip" for key in keys)
            if skips and await self._store.has_unfinished(flow.name):
                marks = replace(marks, skipped=marks.skipped + 1, last_skipped_at=tick)
            elif not has_room or not await self._submit(flow, f"{flow.name}@{timestamp(tick)}", tick):
                return False
            marks = replace(marks, cursors=marks.cursors | dict.fromkeys(keys, tick))
            await self._save(flow.name, marks)  # If we die before this, `_submit` detects the repeat.
        return True

    async def _submit(self, flow: SeenFlow, id: str, tick: datetime | None) -> bool:
        """Returns False if it should be tried again."""
        job = NewJob(b"{}", id=id, scheduled_at=tick.timestamp() if tick else None)
        # The id alone would do only within the queue's `dedupeWindow`, which a user may have made short.
        if await self._store.marks.get(_ATTEMPTED, flow.name) == id and await self._exists(flow, job):
            return True
        await self._store.marks.put(_ATTEMPTED, flow.name, value=id)
        try:
            await self._store.submit(flow.queue, [job], flow.name)
        except Refused:
            return True  # The queue is inactive, and its journal says so.
        except Full:
            await self._store.marks.put(_ATTEMPTED, flow.name, value=None)
            return False
        return True

    async def _exists(self, flow: SeenFlow, job: NewJob) -> bool:
        """Looks for the job in the queue, then in the journal. It is slow, but runs only after a crash."""
        if await find_jobs(self._store.queue(flow.queue), self._store.catalog, job.id or ""):
            return True
        query = Query(flow.queue, flow.name, job.id)
        return bool((await self._store.journal.search(query, None, 1, _SEARCH_SECONDS)).found)

    async def _load(self, name: str) -> Marks:
        if name not in self._marks:
            self._marks[name] = msgspec.convert(await self._store.marks.get(_TICKS, name) or {}, Marks)
        return self._marks[name]

    async def _save(self, name: str, marks: Marks) -> None:
        if marks != self._marks[name]:
            await self._store.marks.put(
                _TICKS, name, value=None if marks == Marks() else msgspec.to_builtins(marks)
            )
            self._marks[name] = marks


def _identity(flow: SeenFlow, schedule: Every | Cron) -> str:
    """The key of a schedule's cursor. It changes when the Flow is made again or its times are edited."""
    times = schedule.interval if isinstance(schedule, Every) else f"{schedule.schedule} {schedule.time_zone}"
    return f"{flow.uid} {times}"
