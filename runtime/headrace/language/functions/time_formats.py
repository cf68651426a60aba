"""strftime formats, for writing and for reading.

Python's strptime does not read all that strftime writes (`%s`, `%Z`, `%C`, early years), stops at six digits
of `%f`, and ignores `%p` beside `%H`. So reading is done here.
"""

import re
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import lru_cache

from headrace.language.errors import EvaluationError, brief
from headrace.language.values import SECOND, Timestamp, nanos

_DIRECTIVE = re.compile(r"%([-_0^#]?)(.?)", re.S)
_SHORTHANDS = {
    "c": "%a %b %e %H:%M:%S %Y",
    "D": "%m/%d/%y",
    "F": "%Y-%m-%d",
    "r": "%I:%M:%S %p",
    "R": "%H:%M",
    "T": "%H:%M:%S",
    "x": "%m/%d/%y",
    "X": "%H:%M:%S",
}
_SYNONYMS = {"e": "d", "k": "H", "l": "I", "h": "b", "B": "b", "A": "a", "P": "p"}
_MONTHS = ["january", "february", "march", "april", "may", "june", "july", "august", "september"]
_MONTHS += ["october", "november", "december"]
_WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
_DIGITS = {"Y": 4, "G": 4, "j": 3, "u": 1, "w": 1} | dict.fromkeys("CdgHImMSUVWy", 2)
_PATTERNS = {
    "a": "|".join(f"{name}|{name[:3]}" for name in _WEEKDAYS),
    "b": "|".join(f"{name}|{name[:3]}" for name in _MONTHS) + "|sept",
    "f": "[0-9]{1,9}",
    "p": "am|pm",
    "s": "[+-]?[0-9]{1,12}",
    "z": "z|[+-][0-9]{2}(?::?[0-5][0-9]){0,2}",
    "Z": "utc[+-][0-9]{2}:[0-9]{2}|[a-z]{1,6}|[+-][0-9]{2,6}",
    "%": "%",
}
_NUMERIC = {*_DIGITS, "f", "s"}
_KNOWN = {*_SHORTHANDS, *_SYNONYMS, *_DIGITS, *_PATTERNS, "n", "t"}

# Python's `re` tries every way to divide a text among the directives, so these keep the ways few.
_MAX_LAYOUT = 1000
_MAX_TEXT = 5000
_MAX_WAYS = 10_000
_LENGTHS = {"a": 2, "b": 3, "f": 9, "s": 12, "z": 3, "Z": 6}  # how many lengths a match can have

Fields = dict[str, str]  # the text that each directive matched, by the directive's letter


@lru_cache(maxsize=128)
def expand(layout: str) -> str:
    """Spells out shorthands such as `%F`. Refuses `yyyy-MM-dd` and `%Q`, which strftime would just copy."""
    if len(layout) > _MAX_LAYOUT:
        raise EvaluationError(f"the format is longer than the limit of {_MAX_LAYOUT:,} characters")
    letters = {letter for _, letter in _DIRECTIVE.findall(layout)}
    if not letters or letters - _KNOWN:
        raise EvaluationError(f"{brief(layout)} is not a strftime format (write it as %Y-%m-%d %H:%M:%S)")
    return _DIRECTIVE.sub(lambda found: _SHORTHANDS.get(found[2], found[0]), layout)


def write(moment: datetime, layout: str) -> str:
    layout = expand(layout)
    if moment.year <= 1000 or _needs_help(layout):
        layout = _DIRECTIVE.sub(lambda found: _portable(found, moment), layout)
    return moment.strftime(layout)


@lru_cache(maxsize=128)
def _needs_help(layout: str) -> bool:
    return any(letter == "s" or (flag and letter in "fzZ") for flag, letter in _DIRECTIVE.findall(layout))


def _portable(directive: re.Match[str], moment: datetime) -> str:
    """Replaces a directive that the C library would leave unpadded, or work out in the machine's zone."""
    flag, letter = directive.groups()
    match letter:
        case "s":
            return str(nanos(moment) // SECOND)
        case "f" | "z" | "Z":
            return f"%{letter}"
        case "Y" | "G" | "C" if flag != "-":
            number = {"Y": moment.year, "G": moment.isocalendar().year, "C": moment.year // 100}[letter]
            return str(number).zfill(_DIGITS[letter])
    return directive[0]


def read(text: str, layout: str, zone: tzinfo) -> Timestamp:
    pattern, letters = _compile(layout)
    try:
        found = len(bare := text.strip()) <= _MAX_TEXT and pattern.fullmatch(bare)
        if not found:
            raise ValueError
        fields = dict(zip(letters, found.groups(), strict=True))
        fraction = int(fields.get("f", "").ljust(9, "0"))
        if "s" in fields:
            return Timestamp(int(fields["s"]) * SECOND + fraction)
        moment = _in_zone(datetime.combine(_date(fields), _time(fields)), fields, zone)
    except EvaluationError:
        raise
    except (ValueError, OverflowError):
        raise EvaluationError(f"{brief(text)} is not a time in the format {brief(layout)}") from None
    return Timestamp(nanos(moment) + fraction)


@lru_cache(maxsize=128)
def _compile(layout: str) -> tuple[re.Pattern[str], list[str]]:
    """Returns a pattern with one group for each directive, and the directives' letters."""
    plain = _DIRECTIVE.sub(lambda found: " " if found[2] in ("n", "t") else found[0], expand(layout))
    first, *rest = _DIRECTIVE.split(plain.strip())
    pattern, letters, previous, ways = _literal(first), [], "", 1
    for flag, written, literal in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        letter = _SYNONYMS.get(written, written)
        if previous == "s" and letter in _NUMERIC:
            raise EvaluationError(f"{brief(layout)} does not show where %s ends (write it as %s.%f)")
        if letter in _DIGITS:
            spaced = flag == "_" or written in "ekl"
            # A number has all its digits after another, so that 2027131 is not taken for a day in January.
            whole = letter in "YGygC" or (previous in _NUMERIC and not spaced)
            least = _DIGITS[letter] if whole and flag not in ("-", "_") else 1
            pattern += f" {{0,{_DIGITS[letter] - 1}}}([0-9]{{{least},{_DIGITS[letter]}}})"
            lengths = _DIGITS[letter] - least + 1
        else:
            pattern += f"({_PATTERNS[letter]})"
            lengths = _LENGTHS.get(letter, 1)
        if (not literal or literal[0].isalnum()) and (ways := ways * lengths) > _MAX_WAYS:
            raise EvaluationError(f"{brief(layout)} can be read in too many ways (separate its parts)")
        pattern += _literal(literal)
        letters.append(letter)
        previous = "" if literal else letter
    return re.compile(pattern, re.IGNORECASE), letters


def _literal(text: str) -> str:
    return r"\s++".join(map(re.escape, re.split(r"\s+", text)))


def _date(fields: Fields) -> date:
    if "V" in fields and not fields.keys() & {"d", "j"}:
        if not fields.keys() & {"G", "g"}:
            raise EvaluationError("the ISO week %V needs its own year, %G")
        return date.fromisocalendar(_year(fields, "G", "g"), int(fields["V"]), _weekday(fields, 0) + 1)
    year = _year(fields, "Y", "y")
    if "d" in fields and "j" not in fields:
        return date(year, _month(fields), int(fields["d"]))
    january = date(year, 1, 1)
    if "j" in fields:
        day = january + timedelta(int(fields["j"]) - 1)
        if day.year != year:
            raise ValueError
        return day
    if "U" in fields or "W" in fields:
        # Week 1 starts on the year's first Sunday (%U) or Monday (%W).
        week, start = (int(fields["U"]), 6) if "U" in fields else (int(fields["W"]), 0)
        if week > 53:
            raise ValueError
        days = (start - january.weekday()) % 7 + 7 * (week - 1) + (_weekday(fields, start) - start) % 7
        return january + timedelta(days)
    return date(year, _month(fields), 1)


def _year(fields: Fields, full: str, short: str) -> int:
    if full in fields:
        return int(fields[full])
    if short not in fields:
        if full == "Y" and fields.keys() & {"G", "g"}:
            raise EvaluationError("%G is the year of the ISO week %V (a date's year is %Y)")
        return 1900
    year = int(fields[short])
    return year + 100 * (int(fields["C"]) if "C" in fields else 20 if year < 69 else 19)


def _month(fields: Fields) -> int:
    return _index(_MONTHS, fields["b"]) + 1 if "b" in fields else int(fields.get("m", 1))


def _weekday(fields: Fields, default: int) -> int:
    """Monday is 0."""
    if "a" in fields:
        return _index(_WEEKDAYS, fields["a"])
    number = int(fields.get("u") or fields.get("w") or default + 1)
    if number > 7:
        raise ValueError
    return (number - 1) % 7


def _index(names: list[str], written: str) -> int:
    return [name[:3] for name in names].index(written[:3].lower())


def _time(fields: Fields) -> time:
    hour = int(fields.get("H") or fields.get("I") or 0)
    half = fields.get("p", "").lower()
    if hour > 12 and (half == "am" or ("I" in fields and "H" not in fields)):
        raise ValueError
    if hour <= 12 and (half or "H" not in fields):
        hour = hour % 12 + (12 if half == "pm" else 0)
    return time(hour, int(fields.get("M", 0)), int(fields.get("S", 0)))


def _in_zone(local: datetime, fields: Fields, zone: tzinfo) -> datetime:
    if "z" in fields:
        return local.replace(tzinfo=_offset(fields["z"]))
    if "Z" not in fields:
        return local.replace(tzinfo=zone)
    name = fields["Z"].upper()
    if name in ("UTC", "GMT", "Z"):
        return local.replace(tzinfo=UTC)
    if (offset := name.removeprefix("UTC"))[0] in "+-":
        return local.replace(tzinfo=_offset(offset))
    # Many zones share an abbreviation. Within one zone, it tells the two passes of a repeated hour apart.
    for fold in (0, 1):
        moment = local.replace(tzinfo=zone, fold=fold)
        if str(moment.tzname()).upper() == name:
            return moment
    raise EvaluationError(f"%Z reads only UTC and GMT, and the given zone's name at that time, not {name}")


def _offset(written: str) -> tzinfo:
    digits = written[1:].replace(":", "").ljust(6, "0")
    offset = timedelta(hours=int(digits[:2]), minutes=int(digits[2:4]), seconds=int(digits[4:]))
    return timezone(-offset if written[0] == "-" else offset)
