"""Regular expressions, by RE2. A search cannot be interrupted, so what it may cost is limited beforehand."""

import math
import re
from functools import lru_cache
from typing import Annotated, Any, NamedTuple

from headrace.language.cost import check_length, timed
from headrace.language.errors import EvaluationError, brief
from headrace.language.overloads import define

MAX_PATTERN = 10_000  # characters
MAX_SEARCH = 300_000_000  # bytes of text times the size of the pattern; a second at worst

_MAX_REPEATS = 1000  # RE2's own limit, also for nested repeats
_REPEAT = re.compile(r"\{(?:[0-9]+,)?([1-9][0-9]{0,3}),?\}")
_REFERENCE = re.compile(r"([\\$][0-9]|\$\{\w+\}|\\\\|\$\$)")


class _Compiled(NamedTuple):
    regex: Any  # It works on UTF-8, which spares the library converting every position.
    max_bytes: int

    def subject(self, text: str) -> bytes:
        if len(encoded := text.encode()) > self.max_bytes:
            raise EvaluationError(
                f"this pattern can search {self.max_bytes:,} bytes, and the text has {len(encoded):,}; "
                "use a shorter pattern with fewer repeats, or cut the text"
            )
        return encoded


@lru_cache(maxsize=128)
def _compiled(pattern: str) -> _Compiled:
    import re2

    if len(pattern) > MAX_PATTERN:
        raise EvaluationError(f"the pattern is longer than the limit of {MAX_PATTERN:,} characters")
    options = re2.Options()
    options.log_errors = False
    try:
        regex = re2.compile(pattern.encode(), options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace")
        raise EvaluationError(f"{brief(pattern)} is not an RE2 pattern: {reason}") from None
    # A Unicode class is a thousand instructions, of which few are active at once: so it counts as written.
    repeats = min(math.prod(map(int, _REPEAT.findall(pattern))), _MAX_REPEATS)
    size = min(regex.programsize, 1 + len(pattern) * repeats)
    return _Compiled(regex, MAX_SEARCH // (size * (1 + regex.groups // 16)))


Pattern = Annotated[str, _compiled]


@define("matches", slow=True)
def _matches(text: str, pattern: Pattern) -> bool:
    compiled = _compiled(pattern)
    return compiled.regex.search(compiled.subject(text)) is not None


@define("regexReplace", slow=True)
def _regex_replace(text: str, pattern: Pattern, to: str) -> str:
    """Each search may read to the end of the text, so all together can take quadratic time."""
    compiled = _compiled(pattern)
    subject, parts = compiled.subject(text), _REFERENCE.split(to)
    pieces, done, length, last_span = [], 0, len(text), None
    for found in timed(compiled.regex.finditer(subject)):
        start, end = span = found.span()
        # The library gives some empty matches twice, and others in the middle of a character.
        if span == last_span or (start < len(subject) and subject[start] & 0xC0 == 0x80):
            continue
        pieces.append(subject[done:start].decode())
        for index, part in enumerate(parts):
            pieces.append(_group(found, part) if index % 2 else part)
            length += len(pieces[-1])
            check_length(length)
        done, last_span = end, span
    return "".join(pieces) + subject[done:].decode()


def _group(found: Any, reference: str) -> str:
    if reference in ("\\\\", "$$"):
        return reference[0]
    name = reference[1:].strip("{}")
    try:
        group: bytes | None = found.group(int(name) if name.isdigit() else name.encode())
    except IndexError:
        raise EvaluationError(f"the pattern has no group {name} (write $$ for a dollar sign)") from None
    return group.decode() if group else ""
