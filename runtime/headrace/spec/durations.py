"""Durations as users write them: 500ms, 30s, 1h30m, 7d."""

import re
from datetime import timedelta
from typing import Annotated, Any

import durationpy
from pydantic import AfterValidator, BeforeValidator, PlainSerializer, WithJsonSchema

PATTERN = r"^([0-9]+(\.[0-9]+)?(ms|s|m|h|d))+$"
LONGEST = timedelta(days=3650)
_UNITS = {"d": 86_400_000, "h": 3_600_000, "m": 60_000, "s": 1000, "ms": 1}


def parse_duration(text: Any) -> timedelta:
    """Raises ValueError, with the right spelling, for anything else than a duration."""
    if isinstance(text, timedelta):
        return text
    if not isinstance(text, str) or len(text) > 32 or not re.fullmatch(PATTERN, text):
        raise ValueError(f"{text!r} is not a duration; write it like 500ms, 30s, 1h30m or 7d")
    duration: timedelta = durationpy.from_str(text)
    if duration > LONGEST:
        raise ValueError(f"{text} is too long; the most is {format_duration(LONGEST)}")
    return duration


def format_duration(duration: timedelta) -> str:
    """The inverse of `parse_duration`, to the millisecond."""
    left, text = round(duration.total_seconds() * 1000), ""
    for unit, size in _UNITS.items():
        count, left = divmod(left, size)
        text += f"{count}{unit}" if count else ""
    return text or "0s"


def at_least(least: str) -> AfterValidator:
    def check(duration: timedelta) -> timedelta:
        if duration < parse_duration(least):
            raise ValueError(f"must be at least {least}")
        return duration

    return AfterValidator(check)


Duration = Annotated[
    timedelta,
    BeforeValidator(parse_duration),
    PlainSerializer(format_duration),
    WithJsonSchema({"type": "string", "pattern": PATTERN, "maxLength": 32, "x-language": "duration"}),
]
PositiveDuration = Annotated[Duration, at_least("1ms")]
