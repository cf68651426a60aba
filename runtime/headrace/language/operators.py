"""Arithmetic and comparison."""

import math
import operator
from collections.abc import Callable
from decimal import Context, Decimal
from typing import Any

from headrace.language.errors import EvaluationError, cause_of
from headrace.language.overloads import choose, declare, define
from headrace.language.values import (
    INT_MAX,
    INT_MIN,
    UINT_MAX,
    Duration,
    Integer,
    Number,
    Optional,
    Span,
    Time,
    Timestamp,
    UInt,
    as_decimal,
    nanos,
)

Binary = Callable[[Any, Any], Any]

# As many digits as the widest decimal column of most databases.
DECIMALS = Context(prec=38)


def checked_int(number: int) -> int:
    if INT_MIN <= number <= INT_MAX:
        return number
    raise EvaluationError("the int needs more than 64 bits (use decimal() for larger numbers)")


def checked_uint(number: int) -> UInt:
    if 0 <= number <= UINT_MAX:
        return UInt(number)
    raise EvaluationError("the uint is negative or needs more than 64 bits")


def quotient(left: int, right: int) -> int:
    """Rounds towards zero, where Python rounds down."""
    whole = abs(left) // abs(right)
    return whole if (left < 0) == (right < 0) else -whole


def _remainder(left: int, right: int) -> int:
    return left - right * quotient(left, right)


def _divide_doubles(left: float, right: float) -> float:
    return left / right if right else left * math.copysign(math.inf, right)


def _divide_decimals(left: Decimal, right: Decimal) -> Decimal:
    result = DECIMALS.divide(left, right)
    # Or 100 / 0.1 would be written 1.0E+3.
    plain = result == result.to_integral_value() and result.adjusted() < DECIMALS.prec
    return DECIMALS.add(result, 0) if plain else result


def _with_doubles(symbol: str, decimals: Binary, result: type) -> None:
    """A double that meets a decimal becomes one."""
    declare(symbol, lambda left, right: decimals(left, as_decimal(right)), [Decimal, float], result)
    declare(symbol, lambda left, right: decimals(as_decimal(left), right), [float, Decimal], result)


def _arithmetic(symbol: str, ints: Binary, doubles: Binary | None, decimals: Binary) -> None:
    plain = f"{{0}} {symbol} {{1}}"
    in_range = f"whole if {INT_MIN} <= (whole := {plain}) <= {INT_MAX} else {{call}}"
    declare(
        symbol, lambda a, b: checked_int(ints(a, b)), [int, int], int, None if symbol in "/%" else in_range
    )
    if doubles:
        declare(symbol, doubles, [float, float | int], float, plain)
        declare(symbol, doubles, [int, float], float, plain)
    declare(symbol, decimals, [Decimal, Decimal | int], Decimal)
    declare(symbol, decimals, [int, Decimal], Decimal)
    _with_doubles(symbol, decimals, Decimal)
    declare(symbol, lambda a, b: checked_uint(ints(a, b)), [UInt, UInt], UInt)


declare("+", operator.add, [str, str], str, "{0} + {1}")
_arithmetic("+", operator.add, operator.add, DECIMALS.add)
_arithmetic("-", operator.sub, operator.sub, DECIMALS.subtract)
_arithmetic("*", operator.mul, operator.mul, DECIMALS.multiply)
_arithmetic("/", quotient, _divide_doubles, _divide_decimals)
_arithmetic("%", _remainder, None, DECIMALS.remainder)
declare("+", operator.add, [list, list], list)
declare("+", operator.add, [bytes, bytes], bytes)
declare("+", lambda a, b: Timestamp(nanos(a) + nanos(b)), [Time, Span], Timestamp)
declare("+", lambda a, b: Timestamp(nanos(a) + nanos(b)), [Span, Time], Timestamp)
declare("+", lambda a, b: Duration(nanos(a) + nanos(b)), [Span, Span], Duration)
declare("-", lambda a, b: Timestamp(nanos(a) - nanos(b)), [Time, Span], Timestamp)
declare("-", lambda a, b: Duration(nanos(a) - nanos(b)), [Time, Time], Duration)
declare("-", lambda a, b: Duration(nanos(a) - nanos(b)), [Span, Span], Duration)
declare("-", lambda number: checked_int(-number), [int], int)
declare("-", operator.neg, [float], float, "-{0}")
declare("-", DECIMALS.minus, [Decimal], Decimal)
declare("-", lambda span: Duration(-nanos(span)), [Span], Duration)
declare("!", operator.not_, [bool], bool, "not {0}")


def _comparison(symbol: str, compare: Binary) -> None:
    plain = f"{{0}} {symbol} {{1}}"
    declare(symbol, compare, [Integer | Decimal, Integer | Decimal], bool, plain)
    declare(symbol, lambda a, b: compare(a, float(b)), [float, Integer], bool, f"{{0}} {symbol} {{1}} + 0.0")
    declare(symbol, lambda a, b: compare(float(a), b), [Integer, float], bool, f"{{0}} + 0.0 {symbol} {{1}}")
    for kind in (float, str, bool, bytes):
        declare(symbol, compare, [kind, kind], bool, plain)
    _with_doubles(symbol, compare, bool)
    for kinds in (Time, Span):
        declare(symbol, lambda a, b: compare(nanos(a), nanos(b)), [kinds, kinds], bool)


_comparison("<", operator.lt)
_comparison("<=", operator.le)
_comparison(">", operator.gt)
_comparison(">=", operator.ge)

for _symbol, _compare in (("==", operator.eq), ("!=", operator.ne)):
    for _pair in ([str | None, Any], [Any, str | None], [int, int]):
        declare(_symbol, _compare, _pair, bool, f"{{0}} {_symbol} {{1}}", flat=True)


@define("==")
def equal(left: Any, right: Any) -> bool:
    kind = type(left)
    if kind is type(right):
        if kind is list:
            return len(left) == len(right) and all(map(equal, left, right))
        if kind is dict:
            return left.keys() == right.keys() and all(equal(item, right[key]) for key, item in left.items())
        if kind is Optional:
            return left.present == right.present and equal(left.value, right.value)
        if not isinstance(left, Time):
            return bool(left == right)
    if kind is bool or type(right) is bool:
        return False
    if isinstance(left, Number) and isinstance(right, Number):
        return _comparable(left, right) == _comparable(right, left)
    if any(isinstance(left, kinds) and isinstance(right, kinds) for kinds in (Time, Span)):
        return nanos(left) == nanos(right)
    return False


def _comparable(number: Number, other: Number) -> Number:
    if isinstance(number, float) and isinstance(other, Decimal):
        return as_decimal(number)
    return float(number) if isinstance(number, int) and isinstance(other, float) else number


declare("!=", lambda left, right: not equal(left, right), [Any, Any], bool)


def _by_types(symbol: str) -> Binary:
    """An operator for Python code to call, which looks up each pair of types once."""
    known: dict[tuple[type, type], Binary] = {}

    def operate(left: Any, right: Any) -> Any:
        pair = type(left), type(right)
        if pair not in known:
            known[pair] = choose(symbol, left, right)
        try:
            return known[pair](left, right)
        except ArithmeticError as error:
            raise EvaluationError(cause_of(error)) from None

    return operate


add, divide, less = map(_by_types, "+/<")
