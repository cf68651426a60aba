"""Turns a message's values into what a column takes.

Left to itself a database guesses: it rounds 1.5 to fit an integer, reads 01/02/2027 the American way, or
drops a time's offset. A Kind refuses ambiguous values, in the same way on every database.
"""

import binascii
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, time
from decimal import Decimal
from types import NoneType
from typing import Any

from headrace.language.json import JsonError, dumps, loads
from headrace.language.values import text

_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)(e[+-]?[0-9]{1,6})?", re.IGNORECASE)
_NOT_FINITE = re.compile(r"nan|[+-]?inf(inity)?", re.IGNORECASE)
_TIME_OF_DAY = re.compile(r"-?[0-9]+:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)?(Z|[+-][0-9:]+)?")
DAY_PATTERN = "[0-9][0-9][0-9][0-9]-[0-9][0-9]-[0-9][0-9]"  # Quicker to match than with counts.
_MOMENT = DAY_PATTERN + r"[T ][0-9][0-9]:[0-9][0-9]:[0-9][0-9](?:\.[0-9]{1,6}+)?+Z?+"
_TRUTHS = dict.fromkeys(["true", "t", "yes", "y", "1"], 1) | dict.fromkeys(["false", "f", "no", "n", "0"], 0)
_PRINTABLE = {str, int, Decimal, float, NoneType}
_MOST_DIGITS = 100


@dataclass(frozen=True)
class Kind:
    convert: Callable[[Any], Any]  # raises a ValueError that says what the value should be
    plain: str | None = None  # a pattern for text that can go to the database unconverted
    drop: str = ""  # what to remove from such text first
    blank_is_null: bool = True  # false for a type that has an empty value
    original: str = ""  # the format of an `Original` that the column takes in place of the value

    def value(self, value: Any) -> Any:
        if value is None or (value == "" and self.blank_is_null):
            return None
        return self.convert(value)

    def column(self, values: list[Any]) -> tuple[list[Any], dict[int, str]]:
        """The converted values, and by index what is wrong with those that could not be."""
        if (ready := self._all_at_once(values)) is not None:
            return ready, {}
        converted, problems = [], {}
        for index, value in enumerate(values):
            try:
                converted.append(self.value(value))
            except ValueError as error:
                converted.append(None)
                problems[index] = refusal(value, error)
        return converted, problems

    def _all_at_once(self, values: list[Any]) -> list[Any] | None:
        """Checks a whole column with one match, which is ten times quicker than converting each value."""
        if self.plain is None:
            return values if self is TEXT and set(map(type, values)) <= {str, NoneType} else None
        try:
            texts, lines = values, "\n".join(values)
        except TypeError:
            if not set(map(type, values)) <= _PRINTABLE:
                return None
            texts = ["" if value is None else f"{value!s}" for value in values]
            lines = "\n".join(texts)
        if lines.count("\n") >= len(texts) or not re.fullmatch(f"(?:{self.plain}\n|\n)*+", lines + "\n"):
            return None
        if self.drop:
            texts = lines.replace(self.drop, "").split("\n")
        return texts if all(texts) else [each or None for each in texts]


def refusal(value: Any, error: ValueError) -> str:
    try:
        shown = repr(value) if isinstance(value, str) else text(value)
    except JsonError:  # It may have been refused for just that.
        shown = ascii(value)
    return f"{shown[:60]}{'…' * (len(shown) > 60)} {error}"


def number(value: Any) -> str:
    written = str(int(value) if isinstance(value, bool) else value).strip()
    if _NUMBER.fullmatch(written):
        return written
    if _NOT_FINITE.fullmatch(written):
        return str(Decimal(written))
    raise ValueError("is not a number; read other spellings with decimal(text, decimalMark)")


def integer(value: Any) -> int:
    if type(value) is int and value.bit_length() <= 64:
        return value
    with suppress(ValueError):
        exact = Decimal(number(value))
        if exact.is_finite() and exact.adjusted() < _MOST_DIGITS and exact == exact.to_integral_value():
            return int(exact)
    raise ValueError("is not a whole number")


def boolean(value: Any) -> int:
    if (truth := _TRUTHS.get(str(value).strip().lower())) is None:
        raise ValueError("is not true or false")
    return truth


def _parse_time(value: Any) -> datetime:
    written = text(value).strip()
    if re.match(DAY_PATTERN, written):
        with suppress(ValueError):
            return datetime.fromisoformat(written.replace(" +", "+").replace(" -", "-"))
    raise ValueError(
        "is not a date or time such as 2027-01-31 or 2027-01-31T09:30:00Z; "
        "read other spellings with parseTime(text, format)"
    )


def day(value: Any) -> str:
    parsed = _parse_time(value)
    if parsed.time() != time():
        raise ValueError("has a time of day, which would be lost; write it with formatTime(time, '%Y-%m-%d')")
    return parsed.date().isoformat()


def moment(value: Any) -> str:
    """A time with an offset becomes UTC, marked with Z. One with none stays as it is."""
    parsed = _parse_time(value)
    if parsed.tzinfo is None:
        return parsed.isoformat()
    try:
        return parsed.astimezone(UTC).replace(tzinfo=None).isoformat() + "Z"
    except OverflowError:
        raise ValueError("lies outside the years 1 to 9999") from None


def _zoned_time_of_day(value: Any) -> str:
    if not _TIME_OF_DAY.fullmatch(written := text(value).strip()):
        raise ValueError("is not a time of day such as 09:30:00")
    return written


def _time_of_day(value: Any) -> str:
    if re.search(".[+-].*[1-9]", written := _zoned_time_of_day(value)):
        raise ValueError("has an offset, which would be lost")
    return written


def looks_like_json(value: Any) -> bool:
    return isinstance(value, str) and value.lstrip().startswith(("{", "["))


def _json(value: Any) -> str:
    """Text that holds an object or a list, as a CSV cell may, is taken as that; other text as a string."""
    if looks_like_json(value):
        with suppress(JsonError):
            value = loads(value)
    return dumps(value).decode()


def _binary(value: Any) -> bytes:
    if isinstance(value, bytes):
        return value
    try:
        return binascii.a2b_base64(value, strict_mode=True)
    except (TypeError, ValueError):
        raise ValueError("is not base64 text, which a binary column takes") from None


TEXT = Kind(text, blank_is_null=False)
OTHER = Kind(text)  # a UUID, an enum, an address: the database reads the text
INTEGER = Kind(integer, "-?[0-9]{1,18}+")
NUMBER = Kind(number, r"-?[0-9]++(?:\.[0-9]++)?+")
BOOLEAN = Kind(boolean, "[01]")
DAY = Kind(day, DAY_PATTERN)
MOMENT = Kind(moment, _MOMENT)
MOMENT_UNMARKED = Kind(lambda value: moment(value).removesuffix("Z"), _MOMENT, drop="Z")
TIME_OF_DAY = Kind(_time_of_day)
ZONED_TIME_OF_DAY = Kind(_zoned_time_of_day)
JSON = Kind(_json, blank_is_null=False, original="json")
BINARY = Kind(_binary, blank_is_null=False)
