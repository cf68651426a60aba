"""The values of CEL, as Python holds them.

Most are the plain types that messages hold. The classes here exist only while an expression runs: `export`
turns them into plain ones.
"""

from base64 import b64encode
from collections.abc import Hashable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from types import NoneType
from typing import Any

from headrace.language.errors import EvaluationError
from headrace.language.json import dumps

INT_MIN, INT_MAX, UINT_MAX = -(2**63), 2**63 - 1, 2**64 - 1
SECOND = 10**9
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


class UInt(int):
    __slots__ = ()


class BoolKey(Enum):
    """A bool as the key of a map, where Python would take it for 0 or 1."""

    FALSE = False
    TRUE = True


@dataclass(frozen=True, slots=True)
class Type:
    name: str


@dataclass(frozen=True, slots=True)
class Optional:
    present: bool
    value: Any = None


NOTHING = Optional(False)


@dataclass(frozen=True, slots=True)
class Timestamp:
    nanos: int  # since 1970

    def __post_init__(self) -> None:
        if not -62135596800 * SECOND <= self.nanos < 253402300800 * SECOND:
            raise EvaluationError("the time is outside the years 1 to 9999")

    def moment(self) -> datetime:
        return _EPOCH + self.nanos // 1000 * _MICROSECOND

    def __str__(self) -> str:
        return f"{self.moment().isoformat()[:19]}{_fraction(self.nanos % SECOND)}Z"


@dataclass(frozen=True, slots=True)
class Duration:
    nanos: int

    def __post_init__(self) -> None:
        if not INT_MIN <= self.nanos <= INT_MAX:
            raise EvaluationError("the duration is longer than 292 years")

    def __str__(self) -> str:
        seconds, nanos = divmod(abs(self.nanos), SECOND)
        return f"{'-' if self.nanos < 0 else ''}{seconds}{_fraction(nanos)}s"


Integer = int | UInt
Number = int | UInt | float | Decimal
Time = Timestamp | datetime | date
Span = Duration | timedelta

INTERNAL = frozenset({UInt, BoolKey, Type, Optional, Timestamp, Duration})
SCALARS = frozenset({NoneType, bool, int, float, Decimal, str, bytes})

TYPE_NAMES: dict[type, str] = {
    NoneType: "null_type",
    bool: "bool",
    int: "int",
    UInt: "uint",
    float: "double",
    Decimal: "double",
    str: "string",
    bytes: "bytes",
    list: "list",
    dict: "map",
    Type: "type",
    Optional: "optional_type",
    **dict.fromkeys([Timestamp, datetime, date], "google.protobuf.Timestamp"),
    **dict.fromkeys([Duration, timedelta], "google.protobuf.Duration"),
}


def type_name(kind: type) -> str:
    """What errors call a type."""
    name = TYPE_NAMES.get(kind, kind.__name__)
    return name.removeprefix("google.protobuf.").removesuffix("_type").lower()


def _fraction(nanos: int) -> str:
    return f".{nanos:09}".rstrip("0") if nanos else ""


def nanos(value: Time | Span) -> int:
    """A duration, or the time since 1970. A time with no zone, and a date, count as UTC."""
    if isinstance(value, (Timestamp, Duration)):
        return value.nanos
    if isinstance(value, date):
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        value = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH
    return value // _MICROSECOND * 1000


@lru_cache(maxsize=256)
def as_decimal(number: float) -> Decimal:
    """The decimal that a double is written as: 0.1, not 0.1000000000000000055…"""
    return Decimal(repr(number + 0))  # The cache takes -0.0 for 0.0, so both give the same.


def text(value: Any) -> str:
    """A value as a template prints it."""
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if type(value) is int:
        return str(value)
    if isinstance(value, Decimal):
        return format(value, "f") if abs(value.adjusted()) < 100 else str(value)
    if isinstance(value, float):
        return {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}.get(shown := repr(value), shown)
    if isinstance(value, bytes):
        return b64encode(value).decode()
    written = dumps(value).decode()
    return written if isinstance(value, list | dict) else written.strip('"')


def identity(value: Any) -> Hashable:
    """A key that is the same for equal values: 1 is 1.0, but not true."""
    kind = type(value)
    if kind is str or kind is int:
        return value  # type: ignore[no-any-return]
    if kind is bool:
        return BoolKey(value)
    if kind is float:
        return int(value) if value.is_integer() else as_decimal(value) if value == value else (float, "NaN")
    if kind is list:
        return tuple(map(identity, value))
    if kind is dict:
        return frozenset((key, identity(item)) for key, item in value.items())
    return Timestamp(nanos(value)) if isinstance(value, date) else value


def export(value: Any) -> Any:
    """The result of an expression as a message may hold it."""
    match value:
        case list():
            return [item if type(item) in SCALARS else export(item) for item in value]
        case dict():
            return {text(export(key)): export(item) for key, item in value.items()}
        case UInt():
            return int(value)
        case Optional() | BoolKey():
            return export(value.value)
        case Timestamp():
            return value.moment()
        case Duration():
            return str(value)
        case Type():
            return value.name
    return value
