"""Cuts the text of an expression into tokens."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from headrace.language.errors import mistake
from headrace.language.values import UInt


class Token(NamedTuple):
    kind: str  # literal, name, quoted, end, or the symbol itself
    value: Any
    offset: int


_TOKEN = re.compile(
    r"""(?P<skip>[ \t\r\n\f]+|//[^\n]*)
    |(?P<quote>(?P<prefix>[bB][rR]?|[rR][bB]?|)(?P<mark>'''|\"\"\"|'|"))
    |(?P<double>[0-9]*\.[0-9]+(?:[eE][+-]?[0-9]+)?|[0-9]+[eE][+-]?[0-9]+)
    |(?P<int>(?:0[xX][0-9a-fA-F]{1,64}|[0-9]{1,64})[uU]?)
    |(?P<name>[_a-zA-Z][_a-zA-Z0-9]*)
    |(?P<quoted>`[^`\n]+`)
    |(?P<symbol>==|!=|<=|>=|&&|\|\||[-+*/%!<>?:.,()\[\]{}])""",
    re.VERBOSE,
)
_ESCAPE = re.compile(
    r"\\(?:([0-3][0-7]{2})|[xX]([0-9a-fA-F]{2})|(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})|(.))", re.S
)
_ESCAPED = dict(zip("abfnrtv\\?\"'`", "\a\b\f\n\r\t\v\\?\"'`", strict=True))
_WORDS = {"true": True, "false": False, "null": None}
_HINTS = {"=": " (compare with ==)", "&": " (write &&)", "|": " (write ||)"}


def tokenize(source: str) -> Iterator[Token]:
    offset = 0
    while offset < len(source):
        found = _TOKEN.match(source, offset)
        if not found:
            raise mistake(f"unexpected {source[offset]!r}{_HINTS.get(source[offset], '')}", source, offset)
        word, end = found[0], found.end()
        match found.lastgroup:
            case "quote":
                value, end = _string(source, found)
                yield Token("literal", value, offset)
            case "double":
                yield Token("literal", float(word), offset)
            case "int":
                number = int(word.rstrip("uU"), 16 if "x" in word.lower() else 10)
                yield Token("literal", UInt(number) if word[-1] in "uU" else number, offset)
            case "name" if word in _WORDS:
                yield Token("literal", _WORDS[word], offset)
            case "name":
                yield Token("in" if word == "in" else "name", word, offset)
            case "quoted":
                yield Token("quoted", word[1:-1], offset)
            case "symbol":
                yield Token(word, word, offset)
        offset = end
    yield Token("end", None, offset)


def _string(source: str, opening: re.Match[str]) -> tuple[str | bytes, int]:
    """The value of the string or bytes literal that starts here, and where it ends."""
    prefix, mark = opening["prefix"].lower(), opening["mark"]
    character = "." if len(mark) == 3 else r"[^\r\n]"
    piece = character if "r" in prefix else rf"\\.|(?!\\){character}"
    body = re.compile(f"((?:{piece})*?){mark}", re.S).match(source, opening.end())
    if not body:
        raise mistake(f"the text is not closed with {mark}", source, opening.start())
    binary = "b" in prefix
    # In bytes, each character stands for one byte until the escapes are resolved.
    content = body[1].encode().decode("latin-1") if binary else body[1]

    def resolve(escape: re.Match[str]) -> str:
        octal, hexadecimal, unicode, letter = escape.groups()
        if octal or hexadecimal:
            return chr(int(octal, 8) if octal else int(hexadecimal, 16))
        if unicode and not binary and (point := int(unicode[1:], 16)) <= 0x10FFFF and point >> 11 != 0x1B:
            return chr(point)  # Surrogates, whose top bits are 0x1B, are no characters.
        if letter in _ESCAPED:
            return _ESCAPED[letter]
        cause = f"unknown escape {escape[0]} (for a pattern, write r'…')"
        raise mistake(cause, source, opening.end() + escape.start())

    if "r" not in prefix:
        content = _ESCAPE.sub(resolve, content)
    return content.encode("latin-1") if binary else content, body.end()
