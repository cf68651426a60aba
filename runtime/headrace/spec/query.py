"""A SQL statement, read just far enough to find its `:name` parameters and whether it can write."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

_SHARED = r"""
    `[^`]*` | /\*.*?\*/ | (?P<end>;) | (?<![:\w]):(?P<parameter>[A-Za-z_]\w*) | (?P<word>[^\W\d][\w$]*)
"""
_STANDARD = r"""
    \b[eE]'(?:[^'\\]|\\.|'')*' | '[^']*' | "[^"]*" | (?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag) | --[^\n]* |
"""
_MYSQL = r"""
    '(?:[^'\\]|\\.)*' | "(?:[^"\\]|\\.)*" | (?:--(?=\s)|\#)[^\n]* |
"""
_READING = {"select", "with", "values", "table"}
_WRITING = {"insert", "update", "delete", "merge", "into"}
_WITH_BODY = {"trigger", "procedure", "function", "event"}


@dataclass(frozen=True)
class Query:
    pieces: tuple[str, ...]  # the text around the parameters
    names: tuple[str, ...]  # one for each place where a parameter is used
    reads_only: bool  # as far as its words tell: a function that it calls may still write

    @classmethod
    def parse(cls, text: str, *, mysql: bool = False) -> Self:
        """MySQL has its own rules for quotes and comments. Raises ValueError for a second statement."""
        tokens = re.finditer((_MYSQL if mysql else _STANDARD) + _SHARED, text, re.VERBOSE | re.DOTALL)
        pieces, names, words = [], [], list[str]()
        start, end = 0, None
        for token in tokens:
            if token["end"]:
                end = token.start() if end is None else end
            elif token["word"] or token["parameter"]:
                if end is not None and not (words[:1] == ["create"] and _WITH_BODY.intersection(words)):
                    raise ValueError("the query holds more than one statement; give each a step of its own")
                end = None
                if token["word"]:
                    words.append(token["word"].lower())
                else:
                    pieces.append(text[start : token.start()])
                    names.append(token["parameter"])
                    start = token.end()
        reads_only = bool(_READING.intersection(words[:1])) and _WRITING.isdisjoint(words)
        return cls((*pieces, text[start:end]), tuple(names), reads_only)

    def render(self, placeholder: Callable[[str], str], text: Callable[[str], str] = str) -> str:
        """The statement as a driver wants it: each parameter and each piece of text between, converted."""
        marks = [*map(placeholder, self.names), ""]
        return "".join(text(piece) + mark for piece, mark in zip(self.pieces, marks, strict=True))

    def inside(self, before: "Query", after: "Query") -> "Query":
        """This query as a subquery, in brackets between two more parts."""
        pieces = list(self.pieces)
        pieces[0] = f"{before.pieces[-1]} ({pieces[0]}"
        pieces[-1] += f"\n) {after.pieces[0]}"  # On a new line, as the query may end in a comment.
        names = before.names + self.names + after.names
        return Query((*before.pieces[:-1], *pieces, *after.pieces[1:]), names, self.reads_only)
