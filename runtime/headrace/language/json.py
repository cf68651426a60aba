"""Messages as JSON, with exact numbers.

Reading gives `int` for a whole number and `Decimal` for one with a fraction or an exponent, so no digit is
lost. Writing also takes what databases and expressions give: NaN and the infinities become `null`; times,
dates and durations ISO 8601 text; bytes base64 text.
"""

from decimal import Decimal
from typing import Any

import msgspec

MAX_DEPTH = 100

_SQUARE = bytes.maketrans(b"{}", b"[]")
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
_TOO_DEEP = f"JSON is nested more than {MAX_DEPTH} levels deep; flatten it"


class JsonError(ValueError):
    """Text that is not JSON, or a value that cannot become JSON."""


def _number_or_null(number: Decimal) -> msgspec.Raw | None:
    return msgspec.Raw(str(number)) if number.is_finite() else None


_decode = msgspec.json.Decoder(float_hook=Decimal).decode
_encoder = msgspec.json.Encoder(decimal_format="number")
# The first encoder is faster, but refuses a decimal that is not finite.
_careful_encoder = msgspec.json.Encoder(decimal_format=_number_or_null)


def loads(data: bytes | str) -> Any:
    """The value of one JSON document."""
    try:
        value = _decode(data)
    except RecursionError:
        raise JsonError(_TOO_DEEP) from None
    except ArithmeticError:
        raise JsonError("not valid JSON: a number's exponent is out of range") from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise JsonError(f"not valid JSON: {str(error).removeprefix('JSON is malformed: ')}") from None
    if len(data) > 2 * MAX_DEPTH:
        _check_depth(data.encode() if isinstance(data, str) else bytes(data))
    return value


def dumps(value: Any) -> bytes:
    """Compact JSON in UTF-8."""
    try:
        return _encoder.encode(value)
    except (TypeError, ValueError, RecursionError):
        return _dumps_carefully(value)


def dumps_lines(values: list[Any]) -> bytes:
    """JSON Lines: every value followed by a line feed."""
    try:
        return _encoder.encode_lines(values)
    except (TypeError, ValueError, RecursionError):
        return b"".join(dumps(value) + b"\n" for value in values)


def _dumps_carefully(value: Any) -> bytes:
    try:
        return _careful_encoder.encode(value)
    except RecursionError:
        raise JsonError(_TOO_DEEP) from None
    except (TypeError, ValueError) as error:
        raise JsonError(f"cannot be written as JSON: {error}") from None


def _check_depth(document: bytes) -> None:
    """Measures valid JSON with bytes methods alone, which is far quicker than walking its value."""
    if document.count(b"[") + document.count(b"{") <= MAX_DEPTH:
        return
    marks = document.replace(b"\\\\", b"").replace(b'\\"', b"").translate(_SQUARE, _NOT_STRUCTURE)
    brackets = b"".join(marks.replace(b'""', b"").split(b'"')[::2])
    for _ in range(MAX_DEPTH):
        brackets = brackets.replace(b"[]", b"")  # Takes off the innermost level.
        if not brackets:
            return
    raise JsonError(_TOO_DEEP)
