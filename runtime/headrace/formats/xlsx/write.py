"""Messages to a workbook with one sheet. Text is always stored as text, so it never runs as a formula."""

import pickle
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any

import xlsxwriter

from headrace.formats.columns import Columns, Unwritable, check_encodable, convert_each
from headrace.formats.rows import FormatError
from headrace.language.errors import EvaluationError
from headrace.language.functions.times import parse_duration
from headrace.language.values import text

MAX_ROWS = 1_048_575  # and the header
MAX_CELL = 32_767

_DIGITS = 15  # what a sheet keeps of a number
_FIRST_SAFE_DAY = date(1900, 3, 1)  # Sheets count a 29 February 1900, and nothing before that year.
_TIME_FORMATS = {
    datetime: "yyyy-mm-dd hh:mm:ss",
    date: "yyyy-mm-dd",
    time: "hh:mm:ss",
    timedelta: "[h]:mm:ss",
}
_LONGEST_DURATION = timedelta(days=1_000_000)
_COLUMN_WIDTH = 20


class XlsxWriter:
    """Keeps the rows in a file of their own until the end, when the header is known."""

    def __init__(self, path: Path, *, columns: Sequence[str] | None = None, sheet: str | None = None) -> None:
        self._path = path
        self._body = path.with_suffix(".rows")
        self._body.touch()
        self._columns = Columns(columns)
        self._sheet = sheet
        self._count = 0
        self.time_fields: set[str] = set()  # whose ISO 8601 text stands for a date or a time

    def add(self, messages: list[Any]) -> dict[int, str]:
        rows, rejected = convert_each(messages, self._row)
        self._count += len(rows)
        if self._count > MAX_ROWS:
            raise FormatError(
                f"a sheet holds {MAX_ROWS:,} rows; write CSV, or spread them over several paths"
            )
        with self._body.open("ab") as body:
            pickle.dump(rows, body)
        return rejected

    def finish(self) -> None:
        options = {"constant_memory": True, "tmpdir": self._path.parent, "use_zip64": True}
        with xlsxwriter.Workbook(self._path, options) as workbook:
            sheet = workbook.add_worksheet(self._sheet)
            styles = {kind: workbook.add_format({"num_format": code}) for kind, code in _TIME_FORMATS.items()}
            bold = workbook.add_format({"bold": True})
            sheet.freeze_panes(1, 0)
            for column, name in enumerate(self._columns.names):
                sheet.set_column(column, column, _COLUMN_WIDTH)
                _write_text(sheet, 0, column, text(name), bold)
            for row, cells in enumerate(self._rows(), 1):
                for column, cell in enumerate(cells):
                    if isinstance(cell, str):
                        _write_text(sheet, row, column, cell)
                    elif cell is not None:
                        sheet.write(row, column, cell, styles.get(type(cell)))
        self._body.unlink()

    def _row(self, message: Any) -> list[Any]:
        cells = {name: _cell(value) for name, value in self._columns.pick(message).items()}
        cells |= {name: _time(cells[name]) for name in self.time_fields if isinstance(cells.get(name), str)}
        check_encodable(cells, "utf-8")
        for name, cell in cells.items():
            if isinstance(cell, str) and len(cell) > MAX_CELL:
                raise Unwritable(f"column {name!r} has {len(cell):,} characters; a cell holds {MAX_CELL:,}")
        return self._columns.lay_out(cells)

    def _rows(self) -> Iterator[list[Any]]:
        with self._body.open("rb") as body:
            while body.peek(1):
                yield from pickle.load(body)


def _time(written: str) -> Any:
    """What is no time, as a zero date, or does not fit a sheet, stays as it is written."""
    value: Any = None
    with suppress(ValueError, EvaluationError):
        if re.match(r"\d{4}-\d\d-\d\d", written):
            value = (date if len(written) == 10 else datetime).fromisoformat(written)
        elif re.match(r"([01]\d|2[0-3]):\d\d:", written):
            value = time.fromisoformat(written)
        elif re.match(r"P|\d+:", written):
            value = timedelta(microseconds=parse_duration(written).nanos // 1000)
    return _cell(value) if value is not None and _fits_a_sheet(value) else written


def _cell(value: Any) -> Any:
    """The value itself where a sheet can hold it exactly, else its text."""
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, int | float | Decimal):
        if not Decimal(value).is_finite():
            return text(value)
        is_exact = isinstance(value, float) or Decimal(f"{float(Decimal(value)):.{_DIGITS}g}") == value
        return value if is_exact else text(value)
    if type(value) not in _TIME_FORMATS or not _fits_a_sheet(value):
        return text(value)
    if isinstance(value, datetime) and value.tzinfo:
        return value.astimezone(UTC).replace(tzinfo=None)
    return value


def _fits_a_sheet(value: date | time | timedelta) -> bool:
    if isinstance(value, timedelta):
        return timedelta() <= value < _LONGEST_DURATION
    if isinstance(value, time):
        return value.tzinfo is None
    # On the last day, an offset or rounding could carry a time into the year 10000.
    is_last = isinstance(value, datetime) and value.date() == date.max
    return value.toordinal() >= _FIRST_SAFE_DAY.toordinal() and not is_last


def _write_text(sheet: Any, row: int, column: int, value: str, *style: Any) -> None:
    if value.startswith("<r>") and value.endswith("</r>"):
        # The library would take this for its own markup, and put it into the sheet unescaped.
        sheet.write_rich_string(row, column, value[0], value[1], value[2:], *style)
    else:
        sheet.write_string(row, column, value, *style)
