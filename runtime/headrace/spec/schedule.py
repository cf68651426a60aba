"""When `every` and `cron` tick, and which ticks fire. Nothing here reads the clock."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from heapq import merge
from itertools import count, groupby, islice, takewhile
from zoneinfo import ZoneInfo

from cronsim import CronSim

from headrace.spec.cron import normalize
from headrace.spec.triggers import Cron, Every, Trigger

LATEST = timedelta(minutes=1)  # a tick that could not be stored for this long counts as missed
_EPOCH = datetime.fromtimestamp(0, UTC)


def schedules(trigger: Trigger) -> dict[str, Every | Cron]:
    """A flow's `every` and `cron` triggers, by their key in the manifest."""
    both: dict[str, Every | Cron | None] = {"every": trigger.every, "cron": trigger.cron}
    return {key: schedule for key, schedule in both.items() if schedule}


def ticks(schedule: Every | Cron, after: datetime) -> Iterator[datetime]:
    """All later ticks, in UTC. `every` counts from 1970, so it needs no stored state."""
    if isinstance(schedule, Every):
        first = (after - _EPOCH) // schedule.interval + 1
        return (_EPOCH + schedule.interval * number for number in count(first))
    local = CronSim(normalize(schedule.schedule), after.astimezone(ZoneInfo(schedule.time_zone)))
    # Asked during the second pass of a repeated hour, cronsim offers the first pass's times again.
    return (tick for tick in (time.astimezone(UTC) for time in local) if tick > after)


def next_times(trigger: Trigger, after: datetime, limit: int = 5) -> list[datetime]:
    """The next times at which a flow is started by the clock."""
    merged = merge(*(ticks(schedule, after) for schedule in schedules(trigger).values()))
    return [tick for tick, _ in islice(groupby(merged), limit)]


def due(schedule: Every | Cron, cursor: datetime, up_since: datetime, now: datetime) -> list[datetime]:
    """The ticks after `cursor` that fire now. Those before `up_since` were missed, and `catchUp` decides."""
    missed_until = min(now, max(cursor, up_since, now - LATEST))
    caught_up = _last_between(schedule, cursor, missed_until) if schedule.catch_up == "Last" else []
    return caught_up + _between(schedule, max(cursor, missed_until), now)


def _between(schedule: Every | Cron, after: datetime, until: datetime) -> list[datetime]:
    return list(takewhile(lambda tick: tick <= until, ticks(schedule, after)))


def _last_between(schedule: Every | Cron, after: datetime, until: datetime) -> list[datetime]:
    """Searches backwards in growing steps, so that a long downtime does not mean listing all its ticks."""
    reach = LATEST
    while not (found := _between(schedule, max(after, until - reach), until)) and until - reach > after:
        reach *= 2
    return found[-1:]
