"""`format`, of CEL's string extension."""

import re
from decimal import Decimal
from typing import Any

from headrace.language.cost import check_length
from headrace.language.errors import EvaluationError
from headrace.language.functions.containers import pairs
from headrace.language.functions.conversions import string
from headrace.language.overloads import define
from headrace.language.values import Number, Type, type_name

_CLAUSE = re.compile(r"%(?:\.([0-9]{1,2}))?(.?)", re.S)


@define("format")
def _format(layout: str, arguments: list[Any]) -> str:
    remaining = arguments[::-1]
    length = len(layout)

    def fill(clause: re.Match[str]) -> str:
        nonlocal length
        if clause[0] == "%%":
            return "%"
        if not remaining:
            raise EvaluationError(f"the list has no value for {clause[0]}")
        filled = _clause(clause[2], int(clause[1] or 6), remaining.pop())
        length += len(filled)
        check_length(length)
        return filled

    return _CLAUSE.sub(fill, layout)


def _clause(verb: str, precision: int, value: Any) -> str:
    number = isinstance(value, Number) and not isinstance(value, bool)
    match verb:
        case "s":
            return _shown(value)
        case "d" if number:
            return string(value)
        case "f" | "e" if number and not Decimal(value).is_finite():
            return string(float(value))
        case "f" | "e" if isinstance(value, float) or (number and not value):
            return f"{float(value):.{precision}{verb}}"
        case "f" if number:  # Not as a double, which would lose digits.
            check_length(Decimal(value).adjusted())
            return f"{Decimal(value):.{precision}f}"
        case "e" if number:
            digits, _, exponent = f"{Decimal(value):.{precision}e}".partition("e")
            return f"{digits}e{int(exponent):+03}"
        case "b" | "o" | "x" | "X" if isinstance(value, int) and (number or verb == "b"):
            return format(value, verb)
        case "x" | "X" if isinstance(value, str | bytes):
            digits = (value.encode() if isinstance(value, str) else value).hex()
            return digits.upper() if verb == "X" else digits
    raise EvaluationError(f"cannot format {type_name(type(value))} with %{verb}")


def _shown(value: Any) -> str:
    match value:
        case None:
            return "null"
        case Type():
            return value.name
        case list():
            return f"[{', '.join(map(_shown, value))}]"
        case dict():
            entries = sorted((_shown(key), _shown(item)) for key, item in pairs(value))
            return "{" + ", ".join(f"{key}: {item}" for key, item in entries) + "}"
    return string(value)
