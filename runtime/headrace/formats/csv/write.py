"""Messages to CSV."""

import csv
import io
import re
import shutil
from collections.abc import Iterable, Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any

from headrace.formats.columns import Columns, check_encodable, convert_each
from headrace.formats.text import MAX_RECORD
from headrace.language.json import JsonError
from headrace.language.values import text

csv.field_size_limit(MAX_RECORD)

_FORMULA = re.compile(r"[\t\r]|\s*[-+=@]")
_NUMBER_OR_PHONE = re.compile(r"[-+][\d ().,/-]*([eE][-+]?\d+|%)?")
_SUSPECT_STARTS = frozenset("-+=@ \t\r\n")


class CsvWriter:
    """Keeps the rows in a file of their own until the end, when the header is known."""

    def __init__(
        self,
        path: Path,
        *,
        columns: Sequence[str] | None = None,
        delimiter: str = ",",
        encoding: str = "utf-8",
        escape_formulas: bool = True,
    ) -> None:
        self._path = path
        self._body = path.with_suffix(".rows")
        self._body.touch()
        self._columns = Columns(columns)
        self._delimiter = delimiter
        self._encoding = encoding
        self._suspect_starts = _SUSPECT_STARTS if escape_formulas else frozenset()
        self._narrowest: int | None = None

    def add(self, messages: list[Any]) -> dict[int, str]:
        rejected: dict[int, str] = {}
        rendered = self._render_regular(messages)
        if rendered is None:
            rows, rejected = convert_each(messages, self._row)
            rendered = self._render(rows)
            if rows and self._narrowest is None:
                self._narrowest = len(rows[0])
        with self._body.open("a", encoding="utf-8", newline="") as body:
            body.write(rendered)
        return rejected

    def finish(self) -> None:
        names = list(self._columns.names)
        check_encodable(dict.fromkeys(names, ""), self._encoding)
        with (
            self._body.open(encoding="utf-8", newline="") as body,
            self._path.open("w", encoding=self._encoding, newline="") as file,
        ):
            if names:
                file.write(self._render([map(self._cell, names)]))
            if self._narrowest in (None, len(names)):
                shutil.copyfileobj(body, file)
            else:
                rows = csv.reader(body, delimiter=self._delimiter)
                padded = (row + [""] * (len(names) - len(row)) for row in rows)
                csv.writer(file, delimiter=self._delimiter).writerows(padded)
        self._body.unlink()

    def _render_regular(self, messages: list[Any]) -> str | None:
        """The quick way, for a chunk in which every message fits and has just the columns so far."""
        names = self._columns.names
        keys, suspect, cell = names.keys(), self._suspect_starts, self._cell
        if not names or not all(type(message) is dict and message.keys() >= keys for message in messages):
            return None
        if not self._columns.chosen and max(map(len, messages), default=0) > len(names):
            return None
        try:
            columns = [
                [
                    value
                    if type(value) is int or (type(value) is str and value[:1] not in suspect)
                    else cell(value)
                    for value in map(itemgetter(name), messages)
                ]
                for name in names
            ]
            rendered = self._render(zip(*columns, strict=True))
            rendered.encode(self._encoding)
        except (JsonError, UnicodeEncodeError):
            return None
        return rendered

    def _row(self, message: Any) -> list[Any]:
        cells = {name: self._cell(value) for name, value in self._columns.pick(message).items()}
        check_encodable(cells, self._encoding)
        return self._columns.lay_out(cells)

    def _cell(self, value: Any) -> str:
        if not isinstance(value, str):
            return text(value)
        if (
            value[:1] in self._suspect_starts
            and _FORMULA.match(value)
            and not _NUMBER_OR_PHONE.fullmatch(value)
        ):
            return "'" + value
        return value

    def _render(self, rows: Iterable[Iterable[Any]]) -> str:
        buffer = io.StringIO(newline="")
        csv.writer(buffer, delimiter=self._delimiter).writerows(rows)
        return buffer.getvalue()
