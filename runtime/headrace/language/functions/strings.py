"""Text. Positions count code points."""

import operator
from typing import Any

from headrace.language.cost import check_length
from headrace.language.errors import EvaluationError
from headrace.language.overloads import declare, define, expect

_WHITE_SPACE = " \t\n\v\f\r\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)
_QUOTED = str.maketrans(
    {raw: "\\" + letter for raw, letter in zip('\a\b\f\n\r\t\v\\"', 'abfnrtv\\"', strict=True)}
)

declare("contains", operator.contains, [str, str], bool, "{1} in {0}")
declare("startsWith", str.startswith, [str, str], bool, "{0}.startswith({1})")
declare("endsWith", str.endswith, [str, str], bool, "{0}.endswith({1})")
declare("upper", str.upper, [str], str, "{0}.upper()")
declare("lower", str.lower, [str], str, "{0}.lower()")
declare("upperAscii", lambda text: text.encode().upper().decode(), [str], str)
declare("lowerAscii", lambda text: text.encode().lower().decode(), [str], str)
declare("trim", lambda text: text.strip(_WHITE_SPACE), [str], str)
declare("reverse", lambda text: text[::-1], [str], str)
declare("strings.quote", lambda text: f'"{text.translate(_QUOTED)}"', [str], str)


def _position(text: str, index: int) -> int:
    if not 0 <= index <= len(text):
        raise EvaluationError(f"position {index} is outside a string of {len(text)} characters")
    return index


@define("charAt", flat=True)
def _char_at(text: str, index: int) -> str:
    return text[_position(text, index) : index + 1]


@define("indexOf")
def _index_of(text: str, part: str, start: int = 0) -> int:
    return text.find(part, _position(text, start))


@define("lastIndexOf")
def _last_index(text: str, part: str) -> int:
    if len(part) < 100:
        return text.rfind(part)
    found = text[::-1].find(part[::-1])  # `rfind` can take len(text) * len(part) steps; `find` cannot.
    return -1 if found < 0 else len(text) - found - len(part)


@define("lastIndexOf")
def _last_index_of(text: str, part: str, start: int) -> int:
    return _last_index(text[: _position(text, start) + len(part)], part)


declare("substring", lambda text, start: text[_position(text, start) :], [str, int], str)


@define("substring")
def _substring(text: str, start: int, end: int) -> str:
    if _position(text, start) > _position(text, end):
        raise EvaluationError(f"the start {start} is after the end {end}")
    return text[start:end]


@define("replace")
def _replace(text: str, old: str, new: str, limit: int = -1) -> str:
    if len(new) > len(old):
        times = text.count(old) if limit < 0 else min(limit, text.count(old))
        check_length(len(text) + times * (len(new) - len(old)))
    return text.replace(old, new, limit)


@define("split")
def _split(text: str, separator: str, limit: int = -1) -> list[str]:
    if limit == 0:
        return []
    if separator:
        return text.split(separator, max(limit - 1, -1))
    return [*text[: limit - 1], text[limit - 1 :]] if 0 < limit < len(text) else list(text)


@define("join")
def _join(parts: list[Any], separator: str = "") -> str:
    check_length(sum(len(expect(str, part)) + len(separator) for part in parts))
    return separator.join(parts)


@define("sha256")
def _sha256(data: str | bytes) -> str:
    from hashlib import sha256  # Loads OpenSSL, which most flows do without.

    return sha256(data.encode() if isinstance(data, str) else data).hexdigest()
