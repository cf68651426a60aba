"""A body that is JSON written as text, with tags in it, as an API's manual would show it."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from headrace.language.json import JsonError, dumps, loads
from headrace.language.mustache import Piece, Section, Tag, parse
from headrace.language.template import TextTemplate
from headrace.language.values import text

_QUOTE_OR_ESCAPE = re.compile(r'\\.|"', re.DOTALL)


def json_template(source: str) -> TextTemplate | None:
    """None unless the text around the tags makes an object or a list, or one on each line."""
    outline, quoted, is_in_string = [], set(), False
    for piece in _flat(parse(source)):
        if isinstance(piece, str):
            is_in_string ^= _QUOTE_OR_ESCAPE.findall(piece).count('"') % 2 == 1
        elif is_in_string:
            quoted.add(piece.offset)
        outline.append(piece if isinstance(piece, str) else "0")
    whole = "".join(outline)
    is_json = _is_structure(whole) or all(map(_is_structure, whole.strip().split("\n")))
    return _JsonTemplate(source, quoted) if is_json else None


def _flat(pieces: list[Piece]) -> Iterator[str | Tag]:
    for piece in pieces:
        if isinstance(piece, Section):
            yield from _flat(piece.pieces)
        else:
            yield piece


def _is_structure(document: str) -> bool:
    try:
        return isinstance(loads(document), dict | list)
    except JsonError:
        return False


class _JsonTemplate(TextTemplate):
    def __init__(self, source: str, quoted: set[int]) -> None:
        self._quoted = quoted  # the offsets of the tags inside strings
        super().__init__(source)

    def _printer(self, tag: Tag, source: str) -> Callable[[Any], str]:
        if tag.raw:
            return text
        if tag.offset in self._quoted:
            return lambda value: dumps(text(value)).decode()[1:-1]
        return lambda value: dumps(value).decode()
