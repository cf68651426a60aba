"""How far a `cursor` has read: the state of a `readSql`, and how it moves. No I/O.

Only the cursor's first column counts here. Rows above `after` are new. Those from `floor` up to `after` are
the window: it is read again by every run, since a row may still be committed there, and `seen` tells which of
its rows were emitted before. Rows below `floor` are settled.
"""

import math
import re
from datetime import date, datetime, timedelta
from typing import Any, Self

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from headrace.steps.core.errors import StepError
from headrace.steps.sql import kinds
from headrace.steps.sql.fingerprints import Fingerprints
from headrace.steps.sql.session import as_json

_MOST_MARKS = 50


class Position(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    columns: list[str] = []
    after: Any = None
    floor: Any = None
    time: bool = False
    marks: list[tuple[float, Any]] = []  # for other columns: from which moment on which value is settled
    seen: str | None = None  # None, as when a person has set `after`: the whole window counts as emitted

    @classmethod
    def load(cls, state: Any, columns: list[str]) -> Self:
        if state is None:
            return cls(columns, seen="")
        try:
            position = msgspec.convert(state if isinstance(state, dict) else {"after": state}, cls)
            Fingerprints.parse(position.seen or "")
            if isinstance(position.after, list | dict):
                raise ValueError("`after` is one value")
        except ValueError as error:
            raise StepError(
                f"the state is not that of a cursor ({error}); {_REMEDY}",
                summary=f"the state is not that of a cursor; {_REMEDY}",
            ) from None
        if position.columns[:1] not in ([], columns[:1]):
            raise StepError.plain(
                f"the state is for a cursor on {position.columns[0]!r}, not on {columns[0]!r}; {_REMEDY}"
            )
        return replace(position, columns=columns, time=is_time(position.after))

    def advance(self, top: Any, look_back: timedelta, began: float, now: float) -> Self:
        """Where a run ends that has found `top` to be the highest value, between `began` and `now`."""
        if top is None:
            return self
        after = _written(top)
        if is_time(top):
            return replace(self, after=after, floor=self.floor_below(top, look_back), time=True)
        # A number says nothing of time, but all lower ones had been handed out when it was seen.
        marks = dict(self.marks)
        if after != self.after or self.seen is None:
            marks[_rounded_up(now + look_back.total_seconds(), look_back)] = after
        due = [value for moment, value in marks.items() if moment <= began or not look_back]
        waiting = [mark for mark in marks.items() if mark[0] > began and look_back]
        return replace(self, after=after, floor=due[-1] if due else self.floor, marks=waiting)

    def floor_below(self, newest: Any, look_back: timedelta) -> Any:
        """A row that is not there yet cannot be older than the newest row by more than `look_back`."""
        if not is_time(newest):
            return self.floor
        return max(_earlier(_written(newest), look_back), self.floor or "")


_REMEDY = 'reset it, or set it to {"after": VALUE}, with `headrace state`'


def is_time(value: Any) -> bool:
    if not isinstance(value, str):
        return isinstance(value, date)
    try:
        kinds.moment(value)
    except ValueError:
        return False
    return bool(re.fullmatch(r"[0-9-]{10}([T ][0-9]{2}:.*)?", value))


def has_time_of_day(value: Any) -> bool:
    """Whether it is a time as text. Unlike a date, that does not sort as it is spelled."""
    return isinstance(value, str) and is_time(value) and ":" in value


def _written(value: Any) -> Any:
    return as_json(value.replace(tzinfo=None) if isinstance(value, datetime) else value)


def _earlier(after: str, look_back: timedelta) -> str:
    """Written as `after` is, with no zone or fraction, so that it also sorts right against text."""
    moment = datetime.fromisoformat(after[:19]).replace(tzinfo=None)
    moment -= min(look_back, moment - datetime.min)
    return moment.isoformat(after[10:11] or "T", "seconds")[: len(after)]


def _rounded_up(moment: float, look_back: timedelta) -> float:
    """Runs that follow each other closely share a mark, which bounds their number."""
    step = look_back.total_seconds() / _MOST_MARKS
    return math.ceil(moment / step) * step if step else moment
