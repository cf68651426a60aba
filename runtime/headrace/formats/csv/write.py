"""Messages to CSV."""

import csv
import io
import re
import shutil
from collections.abc import Iterable, Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any

from headrace.formats.columns import Columns, Unwritable, check_encodable, convert_each
from headrace.formats.csv.dialect import Dialect
from headrace.formats.rows import FormatError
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
        quote: str = '"',
        escape: str = "",
        encoding: str = "utf-8",
        escape_formulas: bool = True,
    ) -> None:
        self._path = path
        self._body = path.with_suffix(".rows")
        self._body.touch()
        self._columns = Columns(columns)
        if delimiter in (quote, escape):
            raise FormatError(f"{delimiter!r} separates the cells, so it cannot be `quote` or `escape`")
        self._dialect = Dialect(delimiter, quote, escape)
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
        try:
            self._check_writable(dict(zip(names, names, strict=True)))
        except Unwritable as error:
            raise FormatError(f"the header cannot be written: {error}") from None
        with (
            self._body.open(encoding="utf-8", newline="") as body,
            self._path.open("w", encoding=self._encoding, newline="") as file,
        ):
            if names:
                file.write(self._render([map(self._cell, names)]))
            if self._narrowest in (None, len(names)):
                shutil.copyfileobj(body, file)
            else:
                rows = self._dialect.reader(body)
                padded = (row + [""] * (len(names) - len(row)) for row in rows)
                self._dialect.writer(file).writerows(padded)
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
        except (JsonError, UnicodeEncodeError, csv.Error):
            return None
        return rendered

    def _row(self, message: Any) -> list[Any]:
        cells = {name: self._cell(value) for name, value in self._columns.pick(message).items()}
        self._check_writable(cells)
        return self._columns.lay_out(cells)

    def _check_writable(self, cells: dict[str, str]) -> None:
        check_encodable(cells, self._encoding)
        if not self._dialect.quote:
            try:
                self._render([cells, cells.values()])
            except csv.Error:
                raise Unwritable(
                    "a cell holds the delimiter or a line break, or the row is empty; set `quote` or `escape`"
                ) from None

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
        self._dialect.writer(buffer).writerows(rows)
        return buffer.getvalue()
