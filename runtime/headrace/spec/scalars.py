"""What kubectl makes of a YAML scalar that has no quotes. It follows YAML 1.1, where `no` is false."""

import math
import re
from decimal import Decimal
from typing import Any


def _spellings(*words: str) -> list[str]:
    return [spelling for word in words for spelling in (word, word.title(), word.upper())]


_WORDS: dict[str, Any] = {
    **dict.fromkeys(_spellings("y", "yes", "on", "true"), True),
    **dict.fromkeys(_spellings("n", "no", "off", "false"), False),
    **dict.fromkeys(_spellings("", "~", "null"), None),
}
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_WHOLE = re.compile(r"[-+]?(0[xX][0-9a-fA-F]{1,16}|0[oO]?[0-7]{1,22}|0[bB][01]{1,64}|0|[1-9][0-9]{0,19})")
_FRACTION = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]{1,9})?")
_LEADING_ZERO = re.compile(r"[-+]?0[0-9]")


def resolve(text: str) -> Any:
    """The value as the API server stores it. Raises ValueError for one that JSON cannot hold."""
    if text in _WORDS:
        return _WORDS[text]
    if _NOT_FINITE.fullmatch(text):
        raise ValueError(f"{text} is not a number that JSON can hold")
    digits = text if text.startswith("_") else text.replace("_", "")
    if _WHOLE.fullmatch(digits):
        whole = int(digits, 8 if _LEADING_ZERO.match(digits) else 0)
        return whole if -(2**63) <= whole < 2**63 else _rounded(float(whole))
    if _FRACTION.fullmatch(digits) and math.isfinite(number := float(digits)):
        return _rounded(number)
    return text


def _rounded(number: float) -> int | float:
    """A float as it reads after Go has written it in JSON, where 1.0 is 1."""
    return int(Decimal(repr(number))) if number.is_integer() and abs(number) < 1e21 else number


def surprises(text: str, value: Any) -> bool:
    """Whether the author probably meant something else than `value`."""
    if isinstance(value, bool):
        return text.lower() not in ("true", "false")
    if not isinstance(value, int | float) or not _FRACTION.fullmatch(digits := text.replace("_", "")):
        return False
    return bool(_LEADING_ZERO.match(digits)) or Decimal(digits) != Decimal(repr(value))
