"""JSON and JSON Lines to messages."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TextIO

from headrace.formats.rows import BadRow, FormatError, Rows
from headrace.formats.text import BLOCK, MAX_RECORD, TOO_LONG, block_size, open_text, read_block
from headrace.language.json import MAX_DEPTH, JsonError, loads

_SPACE = re.compile(r"[ \t\n\r]*")
_find_end = json.JSONDecoder().raw_decode
_LONGEST_TOKEN = len("-Infinity") + len(r"\ud83d\ude00")  # A cut this near may have split a token.


def read_json_lines(path: Path, *, encoding: str = "utf-8") -> Iterator[Rows]:
    with open_text(path, encoding) as stream:
        first, size = 1, 0
        while block := read_block(stream, size):
            texts = block.removesuffix("\n").split("\n")
            if first == 1 and block.lstrip().partition("\n")[0].strip() in ("[", "{", "[{"):
                raise FormatError("a value is spread over several lines; set `format: json`")
            lines = range(first, first + len(texts))
            try:
                rows = Rows(list(map(loads, texts)), lines)
            except JsonError:
                rows = _parse((line, text) for line, text in zip(lines, texts, strict=True) if text.strip())
            yield rows
            first, size = lines.stop, block_size(len(block), len(texts))


def read_json(path: Path, *, encoding: str = "utf-8") -> Iterator[Rows]:
    """One message for each item of a list, which is never held whole; any other value is one message."""
    with open_text(path, encoding) as stream:
        values, size = [], 0
        for line, text in _Scanner(stream).values():
            values.append((line, text))
            size += len(text)
            if size >= BLOCK and size >= block_size(size, len(values)):
                yield _parse(values)
                values, size = [], 0
        yield _parse(values)


def _parse(values: Iterable[tuple[int, str]]) -> Rows:
    messages, lines, bad = [], [], []
    for line, text in values:
        try:
            messages.append(loads(text))
        except JsonError as error:
            bad.append(BadRow(line, text, str(error)))
        else:
            lines.append(line)
    return Rows(messages, lines, bad)


class _Scanner:
    """Cuts a document into the texts of its values, each with its line."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._text = ""
        self._at = 0
        self._line = 1

    def values(self) -> Iterator[tuple[int, str]]:
        if self._take("["):
            yield from self._items()
        elif self._next_character():
            yield self._value()
        if self._next_character():
            raise FormatError(
                f"line {self._line}: more follows the JSON value; for one value a line, set `format: jsonl`"
            )

    def _items(self) -> Iterator[tuple[int, str]]:
        if self._take("]"):
            return
        yield self._value()
        while self._take(","):
            yield self._value()
        if not self._take("]"):
            raise FormatError(f"line {self._line} is not valid JSON: expected , or ] (is the file cut off?)")

    def _value(self) -> tuple[int, str]:
        self._next_character()
        while (end := self._end_of_value()) is None:
            pass
        value = self._line, self._text[self._at : end]
        self._move_to(end)
        return value

    def _end_of_value(self) -> int | None:
        """None if more had to be read, and the search must start again."""
        near_the_end = len(self._text) - _LONGEST_TOKEN
        try:
            _, end = _find_end(self._text, self._at)
        except json.JSONDecodeError as error:
            if (error.pos > near_the_end or error.msg.startswith("Unterminated")) and self._read_more():
                return None
            line = self._line + self._text.count("\n", self._at, error.pos)
            raise FormatError(f"line {line} is not valid JSON: {error.msg.removesuffix(' at')}") from None
        except RecursionError:
            raise FormatError(
                f"line {self._line}: JSON is nested more than {MAX_DEPTH} levels deep"
            ) from None
        except ValueError:
            raise FormatError(f"line {self._line}: a number has too many digits; write it as text") from None
        return None if end > near_the_end and self._read_more() else end

    def _take(self, mark: str) -> bool:
        found = self._next_character() == mark
        self._at += found
        return found

    def _next_character(self) -> str:
        while True:
            if space := _SPACE.match(self._text, self._at):
                self._move_to(space.end())
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def _move_to(self, end: int) -> None:
        self._line += self._text.count("\n", self._at, end)
        self._at = end

    def _read_more(self) -> bool:
        held = len(self._text) - self._at
        if held >= MAX_RECORD:
            raise FormatError(
                f"the value on line {self._line} {TOO_LONG}; save it as a list or as JSON Lines"
            )
        more = self._stream.read(min(max(BLOCK, 3 * held), MAX_RECORD - held))
        if more:
            self._text, self._at = self._text[self._at :] + more, 0
        return bool(more)
