"""From one type to another."""

import re
from base64 import b64decode, b64encode
from contextlib import suppress
from decimal import Decimal
from functools import cache
from typing import Annotated, Any

from headrace.language.errors import EvaluationError, brief
from headrace.language.operators import checked_int, checked_uint
from headrace.language.overloads import declare, define
from headrace.language.values import (
    INT_MAX,
    INT_MIN,
    SECOND,
    TYPE_NAMES,
    UINT_MAX,
    Duration,
    Integer,
    Number,
    Optional,
    Time,
    Timestamp,
    Type,
    UInt,
    as_decimal,
    nanos,
    text,
    type_name,
)

_BOOLS = {
    **dict.fromkeys(["1", "t", "T", "true", "True", "TRUE"], True),
    **dict.fromkeys(["0", "f", "F", "false", "False", "FALSE"], False),
}
# Some locales write a minus sign or an en dash, and marks for the direction of the text.
_TYPOGRAPHY = str.maketrans("\u2212\u2013", "--", "\u200e\u200f\u061c")
# A sign at the end must follow a digit, since "12,-" is a price with no cents.
_OTHER_SIGN = re.compile(r"\(([^()+-]+)\)|([^()+-]*[0-9])\s?([+-])|([+-])\s([^()+-]+)")
_PLAIN_NUMBER = re.compile(r"\s*[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,6})?\s*")

declare("dyn", lambda value: value, [Any], Any, flat=True)
declare("type", lambda value: Type(TYPE_NAMES.get(type(value), "dyn")), [Any], Type, flat=True)
declare("bool", bool, [bool], bool)
declare("bytes", bytes, [bytes], bytes)
declare("bytes", str.encode, [str], bytes)
declare("base64.encode", lambda data: b64encode(data).decode(), [bytes], str)


def _unreadable(value: object, kind: str, hint: str = "") -> EvaluationError:
    return EvaluationError(f"cannot read {brief(value)} as {kind}{hint}")


@define("bool")
def _bool(word: str) -> bool:
    if word not in _BOOLS:
        raise _unreadable(word, "a bool")
    return _BOOLS[word]


# Python would also read "1_000". Eighteen digits always fit.
@define("int", "int({0}) if len({0}) < 19 and '_' not in {0} else {call}")
def _int_of_text(digits: str) -> int:
    return checked_int(_whole(digits))


@define("int")
def _int(number: Number) -> int:
    if isinstance(number, float | Decimal) and not INT_MIN < number <= INT_MAX:
        raise _unreadable(number, "an int of 64 bits")
    return checked_int(int(number))


declare("int", lambda time: nanos(time) // SECOND, [Time], int)
declare("uint", lambda digits: checked_uint(_whole(digits)), [str], UInt)


@define("uint")
def _uint(number: Number) -> UInt:
    if not 0 <= number <= UINT_MAX:
        raise _unreadable(number, "a uint of 64 bits")
    return UInt(number)


def _whole(digits: str) -> int:
    with suppress(ValueError):
        if "_" not in digits:
            return int(digits)
    raise _unreadable(digits, "a whole number")


@define("double", "float({0}) if '_' not in {0} else {call}")
def _double_of_text(digits: str) -> float:
    with suppress(ValueError):
        if "_" not in digits:
            return float(digits)
    raise _not_a_number(digits)


declare("double", float, [Number], float)


def _not_a_number(digits: str) -> EvaluationError:
    hint = " (name the decimal mark, as in decimal(text, ','))" if "," in digits else ""
    return _unreadable(digits, "a number", hint)


def _sign_first(digits: str) -> str:
    """Rewrites the forms of accounting, such as "(12.50)" and "12.50-", as "-12.50"."""
    digits = digits.translate(_TYPOGRAPHY).strip()
    if not (found := _OTHER_SIGN.fullmatch(digits)):
        return digits
    return (found[3] or found[4] or "-") + (found[1] or found[2] or found[5]).strip()


@define("decimal")
def _decimal_of_text(digits: str) -> Decimal:
    if not (found := _PLAIN_NUMBER.fullmatch(digits) or _PLAIN_NUMBER.fullmatch(_sign_first(digits))):
        raise _not_a_number(digits)
    return Decimal(found[0])


@cache
def _written_number(mark: str) -> re.Pattern[str]:
    """Groups must be well formed, so that "1.5" with a decimal comma is refused and not read as 15."""
    if mark not in (".", ","):
        raise EvaluationError(f"the decimal mark is '.' or ',', not {brief(mark)}")
    gap = "[" + ",. '\u2019\u00a0\u2009\u202f\u060c".replace(mark, "") + "]"
    grouped = rf"[1-9][0-9]{{0,2}}(?P<gap>{gap})(?:[0-9]{{2,3}}(?P=gap))*[0-9]{{3}}"
    return re.compile(
        rf"[+-]?(?=[{mark}]?[0-9])(?:[0-9]*|{grouped})(?:[{mark}][0-9]*)?(?:[eE][+-]?[0-9]{{1,6}})?"
    )


DecimalMark = Annotated[str, _written_number]


@define("decimal")
def _decimal_with_mark(digits: str, mark: DecimalMark) -> Decimal:
    pattern = _written_number(mark)
    found = pattern.fullmatch(digits) or pattern.fullmatch(_sign_first(digits))
    if not found:
        raise _unreadable(digits, f"a number with the decimal mark {mark!r}")
    return Decimal(found[0].replace(found["gap"] or " ", "").replace(",", "."))


@define("decimal")
def _decimal(number: Integer | float | Decimal, mark: DecimalMark = ".") -> Decimal:
    """Takes a mark too, as a spreadsheet's column may hold both text and numbers."""
    return as_decimal(number) if isinstance(number, float) else Decimal(number)


declare("string", str, [str], str, "{0}", flat=True)


@define("string")
def string(value: Any) -> str:
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeError:
            raise _unreadable(value, "UTF-8 text", " (use base64.encode)") from None
    if isinstance(value, (Timestamp, Duration, UInt)):
        return str(value)
    if value is None or isinstance(value, (list, dict, Optional, Type)):
        raise EvaluationError(f"cannot turn {type_name(type(value))} into a string")
    return text(value).removesuffix(".0") if isinstance(value, float) else text(value)


@define("base64.decode")
def _from_base64(encoded: str) -> bytes:
    try:
        return b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        raise _unreadable(encoded, "base64") from None
