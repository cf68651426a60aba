"""Times and durations. Nothing here depends on the machine's time zone."""

import re
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from decimal import Decimal
from functools import lru_cache
from typing import Annotated
from zoneinfo import ZoneInfo

from headrace.language.errors import EvaluationError, brief
from headrace.language.functions import time_formats
from headrace.language.operators import quotient
from headrace.language.overloads import declare, define
from headrace.language.values import SECOND, Duration, Span, Time, Timestamp, nanos

_ISO_TIME = re.compile(
    r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.(\d+))?)?(?:Z|[+-]\d\d(?::?\d\d){0,2})?)?", re.I
)
_OFFSET = re.compile(r"([+-]?)([01]\d|2[0-3]):([0-5]\d)")
_UNITS = {"ns": 1, "us": 10**3, "µs": 10**3, "\u03bcs": 10**3, "ms": 10**6, "s": SECOND}
_UNITS |= {"m": 60 * SECOND, "h": 3600 * SECOND, "d": 86400 * SECOND}
_AMOUNT = re.compile(rf"(\d{{1,20}}(?:\.\d*)?|\.\d+)({'|'.join(_UNITS)})")
_DURATION = re.compile(rf"[+-]?(?:0|(?:{_AMOUNT.pattern})+)")
# Other ways to write a duration, in days, hours, minutes and seconds. A database's is written as the first.
_ISO_DURATION = re.compile(r"[+-]?P(?=.)(?:(\d+)D)?(?:T(?=.)(?:(\d+)H)?(?:(\d+)M)?(?:(\d+(?:\.\d+)?)S)?)?")
_CLOCK_DURATION = re.compile(r"[+-]?()(\d+):([0-5]\d):([0-5]\d(?:\.\d+)?)")


@lru_cache(maxsize=128)
def _zone(name: str) -> tzinfo:
    if name == "UTC":
        return UTC
    if found := _OFFSET.fullmatch(name):
        offset = timedelta(hours=int(found[2]), minutes=int(found[3]))
        return timezone(-offset if found[1] == "-" else offset)
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise EvaluationError(
            f"unknown time zone {brief(name)} (write it as Europe/Berlin or +01:00)"
        ) from None


Zone = Annotated[str, _zone]
Layout = Annotated[str, time_formats.expand]

declare("now", lambda: Timestamp(time.time_ns() // 1000 * 1000), [], Timestamp)
declare("timestamp", lambda moment: Timestamp(nanos(moment)), [Time], Timestamp)
declare("timestamp", lambda seconds: Timestamp(seconds * SECOND), [int], Timestamp)
declare("duration", lambda span: Duration(nanos(span)), [Span], Duration)


@define("timestamp")
def _timestamp(text: str) -> Timestamp:
    found = _ISO_TIME.fullmatch(text)
    if not found:
        raise EvaluationError(f"{brief(text)} is not a time like 2027-01-31T08:00:00Z (use parseTime)")
    try:
        moment = datetime.fromisoformat(text.upper())
    except ValueError as error:
        raise EvaluationError(f"{brief(text)} is not a time: {error}") from None
    return Timestamp(nanos(moment) + int((found[1] or "")[6:9].ljust(3, "0")))


@define("duration", slow=True)
def parse_duration(text: str) -> Duration:
    if _DURATION.fullmatch(text):
        amounts = _AMOUNT.findall(text)
    elif found := _ISO_DURATION.fullmatch(text) or _CLOCK_DURATION.fullmatch(text):
        amounts = list(zip(found.groups(), "dhms", strict=True))
    else:
        raise EvaluationError(f"{brief(text)} is not a duration like 90s, 1h30m, PT90S or 1:30:00")
    total = sum(int(Decimal(amount) * _UNITS[unit]) for amount, unit in amounts if amount)
    return Duration(-total if text.startswith("-") else total)


@define("parseTime")
@lru_cache(maxsize=1024)  # A column of dates repeats itself.
def _parse_time(text: str, layout: Layout, zone: Zone = "UTC") -> Timestamp:
    return time_formats.read(text, layout, _zone(zone))


def _local(moment: Time, zone: str) -> datetime:
    return Timestamp(nanos(moment)).moment().astimezone(_zone(zone))


@define("formatTime")
def _format_time(moment: Time | str, layout: Layout, zone: Zone = "UTC") -> str:
    exact = _timestamp(moment) if isinstance(moment, str) else moment
    return time_formats.write(_local(exact, zone), layout)


def _getter(name: str, part: Callable[[datetime], int], unit: str | None = None) -> None:
    @define(name)
    def of_time(moment: Time, zone: Zone = "UTC") -> int:
        return part(_local(moment, zone))

    if unit:
        declare(name, lambda span: quotient(nanos(span), _UNITS[unit]), [Span], int)


_getter("getFullYear", lambda local: local.year)
_getter("getMonth", lambda local: local.month - 1)
_getter("getDayOfYear", lambda local: local.timetuple().tm_yday - 1)
_getter("getDayOfMonth", lambda local: local.day - 1)
_getter("getDate", lambda local: local.day)
_getter("getDayOfWeek", lambda local: local.isoweekday() % 7)
_getter("getHours", lambda local: local.hour, "h")
_getter("getMinutes", lambda local: local.minute, "m")
_getter("getSeconds", lambda local: local.second, "s")
_getter("getMilliseconds", lambda local: local.microsecond // 1000)


@define("getMilliseconds")
def _milliseconds(span: Span) -> int:
    """Unlike the other getters of a duration, this gives only the part below a second."""
    return quotient(nanos(span), _UNITS["ms"]) - 1000 * quotient(nanos(span), SECOND)
