"""Compiled Mustache templates, for JSON structures, text, URLs and paths."""

import re
from collections.abc import Callable, Sequence
from glob import escape
from time import monotonic
from typing import Any
from urllib.parse import quote

from headrace.language import cost
from headrace.language.errors import EvaluationError, brief, mistake, place, suggestion
from headrace.language.mustache import Piece, Section, Tag, parse
from headrace.language.scope import NAMES, Reader, Scope
from headrace.language.values import text

_ABSENT: Any = object()
_COST_OF_ITEM = 10
_WHOLE_SEGMENT = re.compile(r"\{\{[^}]*\}\}([/?]|$)")
_LIKE_CODE = re.compile(r"[|(\[?]| [-+*/] ")


class _Sections:
    """The values of the open sections, innermost last, and the rest of the cost and time limits."""

    def __init__(self) -> None:
        self.values: list[Any] = []
        self.fuel = cost.MAX_COST
        self.check_at = monotonic() + cost.CHECK_EVERY
        self.cpu_start: float | None = None


Render = Callable[[Any, Scope, _Sections | None], Any]
# Given a tag and the text that it is part of, how its value is written.
Printer = Callable[[Tag, str], Callable[[Any], str]]


class Compiled(Reader):
    """A template's pieces as closures. They read maps and lists, and never an attribute."""

    _render: Render

    def _text(self, source: str, printer: Printer) -> Render:
        return self._joined(parse(source), source, printer, nested=False)

    def _joined(self, pieces: list[Piece], source: str, printer: Printer, *, nested: bool) -> Render:
        parts = [self._piece(piece, source, printer, nested=nested) for piece in pieces]
        if len(parts) == 1:
            return parts[0]
        return lambda message, scope, sections: "".join([part(message, scope, sections) for part in parts])

    def _piece(self, piece: Piece, source: str, printer: Printer, *, nested: bool) -> Render:
        if isinstance(piece, str):
            return lambda message, scope, sections: piece
        if isinstance(piece, Tag):
            find, show = self._variable(piece, source, nested=nested), printer(piece, source)
            return lambda message, scope, sections: show(find(message, scope, sections))
        find = self._lookup(piece.tag, lambda owner, key: None)
        body = self._joined(piece.pieces, source, printer, nested=True)
        return _section(piece, find, body)

    def _variable(self, tag: Tag, source: str, *, nested: bool) -> Render:
        first, *rest = tag.name.split(".")
        if not nested and tag.name != "." and first not in self._names:
            cause = f"unknown name {first!r}{suggestion(first, self._names)}; a field is written message.NAME"
            raise mistake(cause, source, tag.offset)
        if not nested and first and rest:
            self.paths |= {(first, rest[0])}

        def absent(owner: Any, key: str) -> None:
            hint = suggestion(key, map(str, owner)) if isinstance(owner, dict) else ""
            if _LIKE_CODE.search(tag.name):
                hint = " (a tag cannot compute, as a `set` step can; a list's first item is NAME.0)"
            raise EvaluationError(
                f"{tag.name} names nothing: no field {key!r}{hint}, {place(source, tag.offset)}"
            )

        return self._lookup(tag, absent)

    def _lookup(self, tag: Tag, absent: Callable[[Any, str], None]) -> Render:
        if tag.name == ".":
            self.uses |= {"message"}
            return lambda message, scope, sections: sections.values[-1] if sections else message
        first, *rest = tag.name.split(".")
        known = first in self._names
        self.uses |= {first} if known else set()

        def find(message: Any, scope: Scope, sections: _Sections | None) -> Any:
            for owner in reversed(sections.values) if sections else ():
                if isinstance(owner, dict) and first in owner:
                    value = owner[first]
                    break
            else:
                if not known:
                    return absent(sections and sections.values[-1], first)
                value = message if first == "message" else scope[first]
            for key in rest:
                owner, value = (
                    value,
                    value.get(key, _ABSENT) if isinstance(value, dict) else _item(value, key),
                )
                if value is _ABSENT:
                    return absent(owner, key)
            return value

        return find


def _item(items: Any, key: str) -> Any:
    is_index = isinstance(items, list) and key.isdecimal() and len(key) < 20  # int() refuses very long text.
    return items[int(key)] if is_index and int(key) < len(items) else _ABSENT


def _section(section: Section, find: Render, body: Render) -> Render:
    if section.inverted:
        return lambda *context: "" if find(*context) else body(*context)

    def render(message: Any, scope: Scope, outer: _Sections | None) -> str:
        value = find(message, scope, outer)
        sections, parts, length = outer or _Sections(), [], 0
        for item in value if isinstance(value, list) else [value] if value else []:
            sections.fuel -= _COST_OF_ITEM
            if sections.fuel < 0:
                cost.exhausted()
            if monotonic() > sections.check_at:
                sections.check_at, sections.cpu_start = cost.check_time(sections.cpu_start)
            sections.values.append(item)
            parts.append(body(message, scope, sections))
            sections.values.pop()
            length += len(parts[-1])
            cost.check_length(length)
        return "".join(parts)

    return render


def _as_text(tag: Tag, source: str) -> Callable[[Any], str]:
    return text


class Template(Compiled):
    """A JSON structure of templates. A string that is a single tag gives the value with its type."""

    def __init__(self, structure: Any, names: Sequence[str] = NAMES) -> None:
        super().__init__(names)
        self._render = self._structure(structure)

    def render(self, message: Any, scope: Scope) -> Any:
        return self._render(message, scope, None)

    def _structure(self, value: Any) -> Render:
        if isinstance(value, dict):
            entries = [(self._text(str(key), _as_text), self._structure(item)) for key, item in value.items()]
            return lambda *context: {key(*context): item(*context) for key, item in entries}
        if isinstance(value, list):
            items = [self._structure(item) for item in value]
            return lambda *context: [item(*context) for item in items]
        if not isinstance(value, str):
            return lambda message, scope, sections: value
        pieces = parse(value)
        if len(pieces) == 1 and isinstance(pieces[0], Tag):
            return self._variable(pieces[0], value, nested=False)
        return self._joined(pieces, value, _as_text, nested=False)


class TextTemplate(Compiled):
    def __init__(self, source: str, names: Sequence[str] = NAMES) -> None:
        super().__init__(names)
        self._render = self._text(source, self._printer)

    def render(self, message: Any, scope: Scope) -> str:
        return self._render(message, scope, None)  # type: ignore[no-any-return]

    def _printer(self, tag: Tag, source: str) -> Callable[[Any], str]:
        return text


class UrlTemplate(TextTemplate):
    """Percent-encodes each value, unless its tag begins the URL or has three braces."""

    def _printer(self, tag: Tag, source: str) -> Callable[[Any], str]:
        if tag.raw or tag.offset == 0:
            return text
        before = source[: tag.offset]
        in_path = "?" not in before
        alone = in_path and before.endswith("/") and _WHOLE_SEGMENT.match(source, tag.offset)
        required = alone and not tag.name.startswith("params.")

        def show(value: Any) -> str:
            if in_path and value in (".", ".."):  # Servers resolve these, encoded or not.
                raise EvaluationError(f"{tag.name} is {value!r}, which would change the URL's path")
            if required and value in (None, ""):  # A request for one item would become one for them all.
                raise EvaluationError(f"{tag.name} is empty, which would change the URL's path")
            return quote(text(value), safe="")

        return show


class PathTemplate(TextTemplate):
    """No value can climb out of its folder. Only `params` or `origin`, at the start, may name the folder."""

    def __init__(self, source: str, names: Sequence[str] = NAMES, *, glob: bool = False) -> None:
        self._glob = glob
        super().__init__(source, names)
        self._harmless = self._text(source, self._harmless_printer)

    def render(self, message: Any, scope: Scope) -> str:
        path = super().render(message, scope)
        # Whole paths are compared, as values may be harmless apart and climb together: "." and ".".
        if "\0" in path or _reach(path) != _reach(self._harmless(message, scope, None)):
            raise EvaluationError(f"a value would take the path {brief(path)} out of its folder")
        return path

    def _printer(self, tag: Tag, source: str) -> Callable[[Any], str]:
        if self._glob and not tag.name.startswith("params."):
            return lambda value: escape(text(value))
        return text

    def _harmless_printer(self, tag: Tag, source: str) -> Callable[[Any], str]:
        trusted = tag.offset == 0 and tag.name.startswith(("params.", "origin."))
        return text if trusted else lambda value: "x"


def _reach(path: str) -> tuple[bool, bool, int]:
    """Whether a path starts at the root or at a server, and how often it goes up."""
    return path.startswith("/"), "://" in path, re.split(r"[/\\]", path).count("..")
