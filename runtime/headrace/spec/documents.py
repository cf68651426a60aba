"""Reads YAML into what a cluster would hold, and remembers the line of every value."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ruamel.yaml import YAML, events
from ruamel.yaml.error import YAMLError

from headrace.spec.problems import Path, Problem
from headrace.spec.scalars import resolve, surprises

MAX_DEPTH = 100
# What aliases may add to one file.
MAX_VALUES = 1_000_000
MAX_TEXT = 4 << 20  # characters


class YamlError(Exception):
    """Text that cannot be read at all."""

    def __init__(self, text: str, line: int) -> None:
        super().__init__(text)
        self.line = line


@dataclass
class Document:
    file: str
    value: Any = None  # with its maps sorted, as the API server sorts them
    lines: dict[Path, int] = field(default_factory=dict)
    errors: list[Problem] = field(default_factory=list)
    warnings: list[Problem] = field(default_factory=list)

    def line(self, path: Path) -> int:
        """Where that value is written, or else the nearest one around it."""
        return next(self.lines[path[:size]] for size in range(len(path), -1, -1) if path[:size] in self.lines)


def read_documents(text: str, file: str) -> list[Document]:
    """The documents that are not empty. Raises YamlError."""
    stream, aliased = YAML(typ="safe", pure=True).parse(text), _Size()
    try:
        documents = [
            _Reader(stream, file, aliased).read()
            for event in stream
            if isinstance(event, events.DocumentStartEvent)
        ]
    except (OverflowError, ValueError):  # The parser calls chr() on an escape unchecked.
        raise YamlError("not valid YAML: an escape names no character", 1) from None
    except YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None)
        raise YamlError(f"not valid YAML: {problem or error}", mark.line + 1 if mark else 1) from None
    return [document for document in documents if document.value is not None]


@dataclass
class _Size:
    values: int = 0
    text: int = 0

    def add(self, values: int, text: int) -> None:
        self.values += values
        self.text += text


class _Anchor(NamedTuple):
    value: Any
    size: _Size  # with its own aliases written out
    depth: int


class _Reader:
    """Builds one document from the parser's events."""

    def __init__(self, stream: Iterator[Any], file: str, aliased: _Size) -> None:
        self._stream = stream
        self._document = Document(file)
        self._anchors: dict[str, _Anchor] = {}
        self._size = _Size()
        self._aliased = aliased  # shared by the documents of a file
        self._deepest = 0  # within the value that is being read

    def read(self) -> Document:
        self._document.value = self._value(next(self._stream), ())
        return self._document

    def _value(self, event: Any, path: Path) -> Any:
        line, values, text = event.start_mark.line + 1, self._size.values, self._size.text
        self._document.lines.setdefault(path, line)
        if isinstance(event, events.AliasEvent):
            return self._alias(event.anchor, path, line)
        deepest_around, self._deepest = self._deepest, 0
        self._descend(len(path), line)
        self._size.values += 1
        if isinstance(event, events.ScalarEvent):
            self._size.text += len(event.value)
            value = self._scalar(event, path)
        elif isinstance(event, events.SequenceStartEvent):
            value = [self._value(item, (*path, index)) for index, item in enumerate(self._members())]
        else:
            value = self._mapping(path)
        if event.anchor:
            size = _Size(self._size.values - values, self._size.text - text)
            self._anchors[event.anchor] = _Anchor(value, size, self._deepest - len(path))
        self._deepest = max(self._deepest, deepest_around)
        return value

    def _descend(self, depth: int, line: int) -> None:
        if depth > MAX_DEPTH:
            raise YamlError(f"nested more than {MAX_DEPTH} levels deep", line)
        self._deepest = max(self._deepest, depth)

    def _members(self) -> Iterator[Any]:
        while not isinstance(event := next(self._stream), events.CollectionEndEvent):
            yield event

    def _alias(self, anchor: str, path: Path, line: int) -> Any:
        if anchor not in self._anchors:
            raise YamlError(f"*{anchor} names no anchor above it; if it is text, put it in quotes", line)
        value, size, depth = self._anchors[anchor]
        self._descend(len(path) + depth, line)
        self._size.add(size.values, size.text)
        self._aliased.add(size.values, size.text)
        if self._aliased.text > MAX_TEXT:
            raise YamlError(f"its aliases make more than {MAX_TEXT >> 20} MiB of text", line)
        if self._aliased.values > MAX_VALUES:
            raise YamlError(f"its aliases make more than {MAX_VALUES:,} values", line)
        return value

    def _scalar(self, event: Any, path: Path) -> Any:
        if _is_text(event):
            return _text(event)
        value = _resolve(event)
        if surprises(event.value, value):
            self._document.warnings.append(Problem(path, _misread(event.value, value)))
        elif path[-2:-1] == ("parameters",) and type(value) is int and "." in event.value:
            text = f"kubectl reads {event.value} as the whole number {value}; to divide by it, use double()"
            self._document.warnings.append(Problem(path, text))
        elif value is None and event.value and "spec" in path and isinstance(path[-1], str):
            text = "`kubectl apply` drops a key whose value is null, unless it is given --server-side"
            self._document.warnings.append(Problem(path, text))
        return value

    def _mapping(self, path: Path) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        written = set()
        for event in self._members():
            line = event.start_mark.line + 1
            if not isinstance(event, events.ScalarEvent):
                raise YamlError("a key must be text; a template that starts with {{ needs quotes", line)
            key = _text(event)
            self._size.text += len(key)
            place = (*path, key)
            self._document.lines[place] = line
            value = self._value(next(self._stream), place)
            if key == "<<" and not _is_text(event):
                mapping |= _merged(value, line)
                continue
            if key in written:
                self._document.errors.append(Problem(place, "is written twice; remove one"))
            elif not _is_text(event) and _is_misread(key, read := _resolve(event)):
                self._document.errors.append(Problem(place, _misread(f"the key {key}", read)))
            written.add(key)
            mapping[key] = value
        return dict(sorted(mapping.items()))


def _is_text(event: Any) -> bool:
    return str(event.tag).endswith(":str") if event.tag else bool(event.style)


def _text(event: Any) -> str:
    """JSON writes a character such as an emoji as two escapes, which the parser leaves apart."""
    try:
        return str(event.value).encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeError:
        raise YamlError("a \\u escape is only half of a character", event.start_mark.line + 1) from None


def _resolve(event: Any) -> Any:
    try:
        return resolve(event.value)
    except ValueError as error:
        raise YamlError(str(error), event.start_mark.line + 1) from None


def _is_misread(key: str, read: Any) -> bool:
    return read is None or (read != key and json.dumps(read) != key)


def _misread(written: str, value: Any) -> str:
    return f"kubectl reads {written} as {json.dumps(value)}; if it is text, put it in quotes"


def _merged(value: Any, line: int) -> dict[str, Any]:
    maps = value if isinstance(value, list) else [value]
    if not all(isinstance(each, dict) for each in maps):
        raise YamlError("<< takes a map, or a list of maps", line)
    return {key: item for each in reversed(maps) for key, item in each.items()}
