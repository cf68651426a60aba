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
from headrace.language.operators import quotient
from headrace.language.overloads import declare, define
from headrace.language.values import SECOND, Duration, Span, Time, Timestamp, nanos

_ISO_TIME = re.compile(
    r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.(\d+))?)?(?:Z|[+-]\d\d(?::?\d\d)?)?)?", re.I
)
_OFFSET = re.compile(r"([+-]?)([01]\d|2[0-3]):([0-5]\d)")
_DIRECTIVE = re.compile(r"%[-_0^#]?(.?)", re.S)
_DIRECTIVES = frozenset("aAbBcCdDeFfgGhHIjklmMnpPrRsStTuUVwWxXyYzZ%")
# What strftime knows and Python's strptime does not, in terms that it does.
_SHORTHANDS = {"F": "Y-%m-%d", "T": "H:%M:%S", "D": "m/%d/%y", "R": "H:%M", "r": "I:%M:%S %p"}
_SHORTHANDS |= {"e": "d", "k": "H", "l": "I", "h": "b", "P": "p"}
_UNITS = {"ns": 1, "us": 10**3, "µs": 10**3, "ms": 10**6, "s": SECOND}
_UNITS |= {"m": 60 * SECOND, "h": 3600 * SECOND, "d": 86400 * SECOND}
_AMOUNT = re.compile(rf"(\d{{1,20}}(?:\.\d*)?|\.\d+)({'|'.join(_UNITS)})")
_DURATION = re.compile(rf"[+-]?(?:0|(?:{_AMOUNT.pattern})+)")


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


@lru_cache(maxsize=128)
def _directives(layout: str) -> frozenset[str]:
    """strftime would copy `yyyy-MM-dd` or `%Q` into its result, and report nothing."""
    found = frozenset(_DIRECTIVE.findall(layout))
    if not found or found - _DIRECTIVES:
        raise EvaluationError(f"{brief(layout)} is not a strftime format (write it as %Y-%m-%d %H:%M:%S)")
    return found


@lru_cache(maxsize=128)
def _spelled_out(layout: str) -> str:
    return _DIRECTIVE.sub(lambda found: f"%{_SHORTHANDS.get(found[1], found[1])}", layout).strip()


Zone = Annotated[str, _zone]
Layout = Annotated[str, _directives]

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


@define("duration")
def _duration(text: str) -> Duration:
    if not _DURATION.fullmatch(text):
        raise EvaluationError(f"{brief(text)} is not a duration like 90s or 1h30m")
    total = sum(int(Decimal(amount) * _UNITS[unit]) for amount, unit in _AMOUNT.findall(text))
    return Duration(-total if text.startswith("-") else total)


@define("parseTime")
@lru_cache(maxsize=1024)  # strptime is slow, and a column of dates repeats itself.
def _parse_time(text: str, layout: Layout, zone: Zone = "UTC") -> Timestamp:
    directives = _directives(layout)
    if "Z" in directives and "z" not in directives:  # strptime would take the machine's zone, and ignore it.
        if not re.search("UTC|GMT", text, re.I):
            raise EvaluationError(f"%Z reads only UTC and GMT, and {brief(text)} has neither (give the zone)")
        zone = "UTC"
    try:
        if layout == "%s":
            return Timestamp(int(text) * SECOND)
        moment = datetime.strptime(text.strip(), _spelled_out(layout))
    except (ValueError, re.error):
        raise EvaluationError(f"{brief(text)} is not a time in the format {brief(layout)}") from None
    return Timestamp(nanos(moment if moment.tzinfo else moment.replace(tzinfo=_zone(zone))))


def _local(moment: Time, zone: str) -> datetime:
    return Timestamp(nanos(moment)).moment().astimezone(_zone(zone))


@define("formatTime")
def _format_time(moment: Time | str, layout: Layout, zone: Zone = "UTC") -> str:
    exact = _timestamp(moment) if isinstance(moment, str) else moment
    if "s" in _directives(layout):  # The C library would count these seconds in the machine's zone.
        layout = "%%".join(part.replace("%s", str(nanos(exact) // SECOND)) for part in layout.split("%%"))
    return _local(exact, zone).strftime(layout)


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
