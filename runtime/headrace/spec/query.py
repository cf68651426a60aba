"""A SQL statement, parsed just far enough to find its `:name` parameters and whether it can write."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Self

_STANDARD = r"""
    (?P<comment> --[^\n]* | /\*.*?\*/ )
    | (?P<quoted> \b[eE]'(?:[^'\\]|\\.|'')*' | '[^']*' | "[^"]*" | `[^`]*`
                  | (?P<tag>\$(?:[^\W\d]\w*)?\$).*?(?P=tag) )
"""
_MYSQL = r"""
    (?P<comment> (?:--(?=\s)|\#)[^\n]* | /\*.*?\*/ )
    | (?P<quoted> '(?:[^'\\]|\\.)*' | "(?:[^"\\]|\\.)*" | `[^`]*` )
"""
_SHARED = r"| (?P<parameter> (?<![:\w]):[A-Za-z_]\w* ) | (?P<word> [^\W\d][\w$]* ) | (?P<symbol> \d+ | \S )"
_READING = {"select", "with", "values", "table"}
_WRITING = {"insert", "update", "delete", "merge", "into"}
_WITH_BODY = {"trigger", "procedure", "function", "event"}

# A parameter is all that stands in `IN (…)`, one of several items there, or anywhere else.
Use = Literal["list", "item", "value"]


class Token(NamedTuple):
    kind: str  # quoted, parameter, word or symbol
    text: str  # a word is in lower case
    span: tuple[int, int]
    depth: int  # the number of brackets around it


def tokens(text: str, *, mysql: bool = False) -> Iterator[Token]:
    """Leaves out comments. MySQL has its own rules for them and for quotes."""
    depth = 0
    for match in re.finditer((_MYSQL if mysql else _STANDARD) + _SHARED, text, re.VERBOSE | re.DOTALL):
        kind, found = str(match.lastgroup), match[0]
        depth -= found in (")", "]")
        if kind != "comment":
            yield Token(kind, found.lower() if kind == "word" else found, match.span(), depth)
        depth += found in ("(", "[")


@dataclass(frozen=True)
class Query:
    pieces: tuple[str, ...]  # the text around the parameters
    names: tuple[str, ...]  # one for each place where a parameter is used
    uses: tuple[Use, ...] = field(compare=False)  # likewise
    verb: str = field(compare=False)  # the first word
    outer_words: tuple[str, ...] = field(compare=False)  # those in no brackets
    reads_only: bool = field(compare=False)  # as far as its words tell: a function may still write

    @classmethod
    def parse(cls, text: str, *, mysql: bool = False) -> Self:
        """Raises ValueError for a second statement."""
        found, end = _one_statement(list(tokens(text, mysql=mysql)))
        parameters = [token for token in found if token.kind == "parameter"]
        starts = [0, *(token.span[1] for token in parameters)]
        stops = [*(token.span[0] for token in parameters), end]
        words = [token.text for token in found if token.kind == "word"]
        verb = words[0] if words else ""
        return cls(
            tuple(text[start:stop] for start, stop in zip(starts, stops, strict=True)),
            tuple(token.text[1:] for token in parameters),
            tuple(_uses(found)),
            verb,
            tuple(token.text for token in found if token.kind == "word" and not token.depth),
            reads_only=verb in _READING and _WRITING.isdisjoint(words),
        )

    @property
    def can_be_subquery(self) -> bool:
        return self.verb in _READING

    def render(self, placeholder: Callable[[str], str], text: Callable[[str], str] = str) -> str:
        """The statement for a driver, with each parameter and each piece of text converted."""
        marks = [*map(placeholder, self.names), ""]
        return "".join(text(piece) + mark for piece, mark in zip(self.pieces, marks, strict=True))

    def inside(self, before: "Query", after: "Query") -> "Query":
        """This query as a subquery, in brackets between two more parts."""
        pieces = list(self.pieces)
        pieces[0] = f"{before.pieces[-1]} ({pieces[0]}"
        pieces[-1] += f"\n) {after.pieces[0]}"  # On a new line, as the query may end in a comment.
        return Query(
            (*before.pieces[:-1], *pieces, *after.pieces[1:]),
            before.names + self.names + after.names,
            before.uses + self.uses + after.uses,
            before.verb,
            before.outer_words + after.outer_words,
            self.reads_only,
        )


def _one_statement(found: list[Token]) -> tuple[list[Token], int | None]:
    """The tokens without the final semicolons, and where the first of those stands."""
    end = None
    while found and found[-1].text == ";":
        end = found.pop().span[0]
    texts = [token.text for token in found]
    if ";" in texts and not (texts[0] == "create" and _WITH_BODY.intersection(texts[: texts.index(";")])):
        raise ValueError(
            "the query holds more than one statement; give each a step of its own, where it commits by itself"
        )
    return found, end


def _uses(found: list[Token]) -> Iterator[Use]:
    texts = ["", *(token.text for token in found), ""]
    follows_in: dict[int, bool] = {}  # by depth, whether the bracket that is open there follows IN
    for token, before, after in zip(found, texts, texts[2:], strict=False):
        if token.text in ("(", "["):
            follows_in[token.depth + 1] = before == "in" and token.text == "("
        elif token.text == "select":
            follows_in[token.depth] = False
        elif token.kind == "parameter":
            if not (follows_in.get(token.depth) and before in ("(", ",") and after in (")", ",")):
                yield "value"
            else:
                yield "list" if before + after == "()" else "item"
