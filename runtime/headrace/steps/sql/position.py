"""How far a `cursor` has read: the state of a `readSql`, and how it moves. No I/O.

Only the cursor's first column counts here. Rows above `after` are new. Those from `floor` up to `after` are
the window, which every run reads again, since a row may still be committed there. `seen` tells which of its
rows were emitted before. Rows below `floor` are settled.
"""

import math
import re
from datetime import date, datetime, timedelta
from itertools import accumulate
from typing import Any, Self

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from headrace.language.json import dumps
from headrace.steps.core.errors import StepError
from headrace.steps.sql import kinds
from headrace.steps.sql.fingerprints import Fingerprints
from headrace.steps.sql.result import as_json

_DATE = kinds.DAY_PATTERN + "([T ][0-9]{2}:.*)?"
_PLACEHOLDER = f"|-infinity|(0000-..-..|0001-01-01)([T ].*)?|{kinds.DAY_PATTERN}.* BC"
_MOST_MARKS = 50
_MOST_OTHER_BYTES = 2_000_000  # for the positions of sources that were read earlier


class Position(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    columns: list[str] = []
    after: Any = None
    floor: Any = None
    time: bool = False
    binary: bool = False  # whether the values are bytes, written as base64
    marks: list[tuple[float, Any]] = []  # unless `time`: when each value becomes the floor
    seen: str | None = None  # None if a person has set `after`: the whole window then counts as emitted
    fields: list[str] = []  # the columns that the fingerprints in `seen` cover
    source: str | None = None  # None if set by a person or by version 0.1.0: the next run adopts it
    others: list["Position"] = []  # of other sources, the most recently read first

    @classmethod
    def load(cls, state: Any, columns: list[str], source: str) -> "Position":
        """The position for `source`, which is the beginning if the state has none for it."""
        if state is None:
            return cls(columns, seen="", source=source)
        try:
            stored = msgspec.convert(state if isinstance(state, dict) else {"after": state}, cls)
            known = {each.source or source: each for each in [replace(stored, others=[]), *stored.others]}
            position = known.pop(source, cls(seen=""))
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
        others, time = _that_fit(list(known.values())), is_date(position.after)
        if position.after is None or (time and is_placeholder(position.after)):
            position, time = replace(position, after=None, floor=None, marks=[]), time or position.time
        return replace(position, columns=columns, time=time, source=source, others=others)

    def value(self, written: Any) -> Any:
        """`after` or `floor` as a parameter."""
        return kinds.BINARY.value(written) if self.binary else written

    def advance(self, top: Any, look_back: timedelta, began: float, now: float) -> Self:
        """The position after a run that found the highest value, `top`, between `began` and `now`."""
        if top is None:
            return self
        after = _written(top)
        if is_placeholder(after):  # A strict MySQL would refuse a zero date as a bound.
            return replace(self, time=True) if is_date(after) else replace(self, after=after)
        if is_time(top):
            return replace(self, after=after, floor=self.floor_below(top, look_back), time=True)
        # Lower numbers were assigned before this one was seen, so `look_back` later they are committed.
        marks = dict(self.marks)
        if after != self.after or self.seen is None:
            marks[_rounded_up(now + look_back.total_seconds(), look_back)] = after
        due = [value for moment, value in marks.items() if moment <= began or not look_back]
        waiting = [mark for mark in marks.items() if mark[0] > began and look_back]
        floor = due[-1] if due else self.floor
        return replace(
            self, after=after, floor=floor, marks=waiting, time=is_date(after), binary=isinstance(top, bytes)
        )

    def floor_below(self, newest: Any, look_back: timedelta) -> Any:
        """A row that is yet to be committed is at most `look_back` older than the newest row."""
        if not is_time(newest):
            return self.floor
        return max(_earlier(_written(newest), look_back), self.floor or "")


_REMEDY = 'reset it, or set it to {"after": VALUE}, with `headrace state`'


def _that_fit(positions: list[Position]) -> list[Position]:
    sizes = accumulate(len(dumps(each)) for each in positions)
    return [each for each, size in zip(positions, sizes, strict=True) if size <= _MOST_OTHER_BYTES]


def is_date(value: Any) -> bool:
    """Whether it has the form of a date or a time, as MySQL's 2027-00-00 does too."""
    return isinstance(value, date | str) and bool(re.fullmatch(_DATE, str(value)))


def is_placeholder(value: Any) -> bool:
    """Whether it stands for no time at all. Such a value settles nothing."""
    return isinstance(value, date | str) and bool(re.fullmatch(_PLACEHOLDER, str(value)))


def is_time(value: Any) -> bool:
    if not isinstance(value, str):
        return isinstance(value, date)
    try:
        kinds.moment(value)
    except ValueError:
        return False
    return is_date(value)


def has_time_of_day(value: Any) -> bool:
    """Whether it is a time as text. Unlike a date, that does not sort as it is spelled."""
    return isinstance(value, str) and is_time(value) and ":" in value


def _written(value: Any) -> Any:
    return as_json(value.replace(tzinfo=None) if isinstance(value, datetime) else value)


def _earlier(after: str, look_back: timedelta) -> str:
    """In the format of `after`, with no zone or fraction, so that it also compares correctly with text."""
    moment = datetime.fromisoformat(after[:19]).replace(tzinfo=None)
    moment -= min(look_back, moment - datetime.min)
    return moment.isoformat(after[10:11] or "T", "seconds")[: len(after)]


def _rounded_up(moment: float, look_back: timedelta) -> float:
    """Runs that follow each other closely share a mark, which bounds their number."""
    step = look_back.total_seconds() / _MOST_MARKS
    return math.ceil(moment / step) * step if step else moment
