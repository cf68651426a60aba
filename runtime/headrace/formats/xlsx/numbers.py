"""A sheet stores dates, durations and postal codes as numbers. A cell's number format says which it is."""

import re
from collections.abc import Callable
from datetime import datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache, partial
from typing import Any, NamedTuple

from headrace.language.values import text

Converter = Callable[[str], Any]

# The formats that need no definition in the file. Those from 27 on, except 45 to 47, are East Asian and Thai.
BUILT_IN_FORMATS = {
    **dict.fromkeys([*range(14, 18), 22, *range(27, 37), *range(50, 59), *range(71, 79), 80, 81], "d"),
    **dict.fromkeys([*range(18, 22), 45, 47], "h"),
    **dict.fromkeys([46, 79], "[h]"),
}

_MAX_CODE = 255
_DAY = 86_400_000  # milliseconds
_TOKEN = re.compile(r'"[^"]*"|\[[^]]*\]|[\\_*].|General|.', re.DOTALL | re.IGNORECASE)
_ELAPSED = re.compile(r"\[(h+|m+|s+)\]", re.IGNORECASE)
_UP_TO = re.compile(r"\[(<=?)(\d+)\]")


class Style(NamedTuple):
    convert: Converter
    is_time: bool = False


def style_for(code: str, *, from_1904: bool) -> Style | None:
    """None for a plain number."""
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(code[:_MAX_CODE]):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    first = sections[0]
    if any(map(_ELAPSED.fullmatch, first)):
        return Style(_duration, is_time=True)
    letters = {token.lower() for token in first}
    if letters & {"h", "s"} and not letters & {"y", "d"}:
        return Style(partial(_clock, from_1904), is_time=True)
    if letters & {"y", "m", "d"}:
        return Style(partial(_moment, from_1904), is_time=True)
    return Style(partial(_padded, sections)) if _pads(first) else None


def number(stored: str) -> int | Decimal:
    """A sheet stores binary fractions and shows 15 digits of them: 0.1 + 0.2 is 0.3 to its author."""
    if len(stored) <= 15 and stored.isdecimal():
        return int(stored)
    value = float(stored)
    if value.is_integer() and abs(value) < 2**53:
        return int(value)
    return Decimal(f"{value:.15g}")


def _duration(stored: str) -> Any:
    try:
        return text(timedelta(milliseconds=round(float(stored) * _DAY)))
    except OverflowError:
        return number(stored)


def _clock(from_1904: bool, stored: str) -> Any:
    """A sum of hours keeps the format `h:mm`, which hides its days. It is no date in the year 1900."""
    return _duration(stored) if 1 <= float(stored) < 366 else _moment(from_1904, stored)


@lru_cache(maxsize=4096)  # A column of dates repeats itself.
def _moment(from_1904: bool, stored: str) -> Any:
    days = float(stored)
    if days < 0 and not from_1904:
        return number(stored)
    # Sheets count a 29 February 1900, which is day 60.
    epoch = datetime(1904, 1, 1) if from_1904 else datetime(1899, 12, 31 if days < 60 else 30)
    try:
        moment = epoch + timedelta(milliseconds=round(days * _DAY))
    except OverflowError:
        return number(stored)
    if 0 <= days < 1:
        return moment.time().isoformat()
    return (moment.date() if moment.time() == time() else moment).isoformat()


def _pads(section: list[str]) -> bool:
    """Whether a format shows whole numbers with leading zeros, as `00000` and `000-00-0000` do."""
    if any(token in (".", ",", "%", "/", "?", "E", "e") for token in section):
        return False
    return section.count("0") > 1 or ("".join(map(_shown, section)).startswith("0") and "#" in section)


def _padded(sections: list[list[str]], stored: str) -> Any:
    value = number(stored)
    if not isinstance(value, int) or value < 0:
        return value
    section = next((each for each in sections if _applies(each, value)), ["0"])
    places = [place for place, token in enumerate(section) if token in ("0", "#")]
    if not places:
        return str(value)
    shown, digits = list(map(_shown, section)), str(value)
    for place in reversed(places):
        taken = digits if place == places[0] else digits[-1:]
        shown[place], digits = taken or section[place].strip("#"), digits[:-1]
    return "".join(shown).strip()


def _applies(section: list[str], value: int) -> bool:
    """Excel's format for postal codes of two lengths is `[<=99999]00000;00000-0000`."""
    limits = (found for token in section if (found := _UP_TO.fullmatch(token)))
    return all(value < int(limit[2]) + (limit[1] == "<=") for limit in limits)


def _shown(token: str) -> str:
    if len(token) == 1:
        return token
    return token[1:-1] if token[0] == '"' else token[1] if token[0] == "\\" else ""
