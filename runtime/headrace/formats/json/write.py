"""Messages to JSON Lines and to JSON, always in UTF-8."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from headrace.formats.columns import Columns, convert_each
from headrace.language.json import JsonError, dumps, dumps_lines


class JsonLinesWriter:
    def __init__(self, path: Path, *, columns: Sequence[str] | None = None) -> None:
        self._path = path
        self._path.touch()
        self._columns = Columns(columns)

    def add(self, messages: list[Any]) -> dict[int, str]:
        if not self._columns.chosen:
            with suppress(JsonError):
                self._append(dumps_lines(messages))
                return {}
        lines, rejected = convert_each(messages, self._line)
        self._append(b"".join(lines))
        return rejected

    def finish(self) -> None:
        """Every line is complete as it is."""

    def _line(self, message: Any) -> bytes:
        return dumps(self._columns.pick(message) if self._columns.chosen else message) + b"\n"

    def _append(self, data: bytes) -> None:
        with self._path.open("ab") as file:
            file.write(data)


class JsonWriter(JsonLinesWriter):
    """One list, with an item on each line."""

    _is_open = False

    def finish(self) -> None:
        super()._append(b"\n]\n" if self._is_open else b"[]\n")

    def _append(self, data: bytes) -> None:
        if data:
            super()._append((b",\n" if self._is_open else b"[\n") + data[:-1].replace(b"\n", b",\n"))
            self._is_open = True
