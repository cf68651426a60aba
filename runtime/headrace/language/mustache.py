"""Mustache's grammar: from text to literal pieces, tags and sections."""

from typing import NamedTuple

from headrace.language.errors import mistake

MAX_NESTING = 32


class Tag(NamedTuple):
    name: str
    offset: int
    raw: bool = False  # {{{name}}} or {{&name}}


class Section(NamedTuple):
    tag: Tag
    inverted: bool
    pieces: list["Piece"]


Piece = str | Tag | Section


def parse(source: str) -> list[Piece]:
    opening, closing = "{{", "}}"
    whole: list[Piece] = []
    sections: list[Section] = []
    done = 0
    while (start := source.find(opening, done)) >= 0:
        sigil, name, end = _tag(source, start, opening, closing)
        pieces = sections[-1].pieces if sections else whole
        before, after = (start, end) if sigil in ("", "&", "{") else _standalone(source, start, end)
        if before > done:
            pieces.append(source[done:before])
        done = after
        match sigil:
            case "" | "&" | "{":
                pieces.append(Tag(name, start, raw=bool(sigil)))
            case "#" | "^" if len(sections) == MAX_NESTING:
                raise mistake(f"sections are nested more than {MAX_NESTING} deep", source, start)
            case "#" | "^":
                sections.append(Section(Tag(name, start), sigil == "^", []))
                pieces.append(sections[-1])
            case "/" if not sections or sections.pop().tag.name != name:
                raise mistake(f"{name!r} is not the section that is open here", source, start)
            case "=" if len(name.split()) != 2:
                raise mistake("new delimiters are written {{=<% %>=}}", source, start)
            case "=":
                opening, closing = name.split()
            case ">":
                raise mistake("there are no partials to include", source, start)
    if sections:
        raise mistake(f"the section {sections[-1].tag.name!r} is not closed", source, sections[-1].tag.offset)
    return [*whole, source[done:]] if done < len(source) else whole


def _tag(source: str, start: int, opening: str, closing: str) -> tuple[str, str, int]:
    """The sigil and the name of the tag that starts here, and where it ends."""
    inside = start + len(opening)
    closing = {"{": "}", "=": "="}.get(source[inside : inside + 1], "") + closing
    end = source.find(closing, inside)
    if end < 0:
        raise mistake(f"the tag is not closed with {closing}", source, start)
    content = source[inside:end].strip()
    sigil = content[:1] if content.startswith(tuple("&{#^/=!>")) else ""
    name = content[len(sigil) :].strip()
    if not name and sigil != "!":
        raise mistake("the tag is empty", source, start)
    return sigil, name, end + len(closing)


def _standalone(source: str, start: int, end: int) -> tuple[int, int]:
    """A tag that is alone on its line takes the line with it."""
    first = source.rfind("\n", 0, start) + 1
    last = source.find("\n", end) + 1 or len(source)
    alone = not source[first:start].strip(" \t") and not source[end:last].strip(" \t\r\n")
    return (first, last) if alone else (start, end)
