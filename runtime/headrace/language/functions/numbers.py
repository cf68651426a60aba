"""`round`, `sum` and CEL's math extension."""

import math
import operator
from decimal import ROUND_CEILING, ROUND_DOWN, ROUND_FLOOR, ROUND_HALF_UP, Context, Decimal
from functools import partial, reduce
from typing import Any

from headrace.language.cost import timed
from headrace.language.errors import EvaluationError
from headrace.language.operators import add, checked_int, less
from headrace.language.overloads import declare, define
from headrace.language.values import INT_MAX, UINT_MAX, Integer, Number, UInt, as_decimal, type_name

_MAX_PLACES = 38
# Wide enough for every double, at every number of places.
_ROUNDING = Context(prec=400, rounding=ROUND_HALF_UP)
_QUANTA = {places: Decimal(f"1e{-places}") for places in range(-_MAX_PLACES, _MAX_PLACES + 1)}
_SCALES = {places: 10.0**places for places in range(10)}
_NO_FRACTION = 1.5 * 2**52  # Doubles this large are whole, so adding it rounds, faster than a call would.


@define("round")
def _round_double(number: float, places: int = 0) -> float:
    """Rounds the number as it is written, so 2.675 gives 2.68 although the double is a little less."""
    if places in _SCALES:
        scaled = number * _SCALES[places]
        nearest = scaled + _NO_FRACTION - _NO_FRACTION
        if -1e9 < scaled < 1e9 and -0.499 < scaled - nearest < 0.499:
            return nearest / _SCALES[places]  # Far from a tie, where doubles and decimals agree.
    return float(_round_decimal(as_decimal(number), places)) if math.isfinite(number) else number


@define("round")
def _round_decimal(number: Decimal, places: int = 0) -> Decimal:
    if places not in _QUANTA:
        raise EvaluationError(f"round takes at most {_MAX_PLACES} places, not {places}")
    rounded = _ROUNDING.quantize(number, _QUANTA[places])
    # Adding zero writes 1.2E+3 as 1200, and -0.00 as 0.00.
    return rounded if rounded and places >= 0 else _ROUNDING.add(rounded, 0)


@define("round")
def _round_int(number: int, places: int = 0) -> int:
    return int(_round_decimal(Decimal(number), places)) if places < 0 else number


def _numbers(values: list[Any]) -> list[Any]:
    for value in values:
        if type(value) is bool or not isinstance(value, Number):
            raise EvaluationError(f"expected numbers but got {type_name(type(value))}")
    return values


@define("sum")
def _sum(values: list[Any]) -> Number:
    total: Number = reduce(add, _numbers(values)) if values else 0
    return total


def _extreme(greatest: bool, values: list[Any]) -> Any:
    if not values:
        raise EvaluationError("an empty list has no least or greatest number")
    best, *others = _numbers(values)
    for value in others if len(others) < 1000 else timed(others):
        if less(best, value) if greatest else less(value, best):
            best = value
    return best


declare("math.greatest", partial(_extreme, True), [list], Number)
declare("math.least", partial(_extreme, False), [list], Number)


def _whole(rounding: str, number: float | Decimal) -> float | Decimal:
    return type(number)(Decimal(number).to_integral_value(rounding))


for _name, _mode in {
    "ceil": ROUND_CEILING,
    "floor": ROUND_FLOOR,
    "round": ROUND_HALF_UP,
    "trunc": ROUND_DOWN,
}.items():
    declare(f"math.{_name}", partial(_whole, _mode), [float | Decimal], float | Decimal)

declare("math.isNaN", math.isnan, [float | Decimal], bool)
declare("math.isInf", lambda number: Decimal(number).is_infinite(), [float | Decimal], bool)
declare("math.isFinite", lambda number: Decimal(number).is_finite(), [float | Decimal], bool)
declare("math.abs", lambda number: checked_int(abs(number)), [int], int)
declare("math.abs", UInt, [UInt], UInt)
declare("math.abs", abs, [float], float)
declare("math.abs", Decimal.copy_abs, [Decimal], Decimal)
declare("math.sqrt", lambda number: math.sqrt(number) if number >= 0 else math.nan, [Number], float)


@define("math.sign")
def _sign(number: Number) -> Number:
    return type(number)((number > 0) - (number < 0)) if number == number else number


def _bits(kind: type, bits: int) -> Integer:
    """The lowest 64 bits, as an int or a uint."""
    bits &= UINT_MAX
    return UInt(bits) if kind is UInt else bits - 2**64 if bits > INT_MAX else bits


def _bitwise(operation: Any, left: Integer, right: Integer) -> Integer:
    return _bits(type(left), operation(left, right))


def _shift(operation: Any, number: Integer, places: int) -> Integer:
    if places < 0:
        raise EvaluationError("cannot shift by a negative number of bits")
    return _bits(type(number), operation(number & UINT_MAX, min(places, 64)))


for _kind in (int, UInt):
    declare("math.bitAnd", partial(_bitwise, operator.and_), [_kind, _kind], _kind)
    declare("math.bitOr", partial(_bitwise, operator.or_), [_kind, _kind], _kind)
    declare("math.bitXor", partial(_bitwise, operator.xor), [_kind, _kind], _kind)
    declare("math.bitNot", lambda number: _bits(type(number), ~number), [_kind], _kind)
    declare("math.bitShiftLeft", partial(_shift, operator.lshift), [_kind, int], _kind)
    declare("math.bitShiftRight", partial(_shift, operator.rshift), [_kind, int], _kind)
