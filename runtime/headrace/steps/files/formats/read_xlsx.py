"""A sheet of a workbook to messages. The library holds the whole sheet while it is read."""

from collections.abc import Iterator, Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from headrace.language.values import text
from headrace.steps.files.formats.header import SAMPLE_ROWS, Header, Row, check_starts_with_header, is_empty
from headrace.steps.files.formats.rows import FormatError, Rows

MAX_UNPACKED = 512 << 20
_CHUNK = 1000


def read_xlsx(
    path: Path,
    *,
    sheet: str | None = None,
    header_row: int | None = None,
    columns: Sequence[str] | None = None,
) -> Iterator[Rows]:
    cells = _load_sheet(path, sheet)
    if cells is None:
        return
    rows = (row for row in _rows(cells) if row[0] >= (header_row or 1) and not is_empty(row[1]))
    sample = list(islice(rows, SAMPLE_ROWS))
    if not sample:
        if header_row:
            raise FormatError(f"the sheet has nothing from row {header_row} on; check `headerRow`")
        return
    if columns:
        header = Header([*columns, *[None] * (len(sample[0][1]) - len(columns))])
    else:
        if not header_row:
            check_starts_with_header(sample)
        header = Header(sample.pop(0)[1])
    body = chain(sample, rows)
    while chunk := list(islice(body, _CHUNK)):
        yield header.apply(chunk)


def _load_sheet(path: Path, name: str | None) -> CalamineSheet | None:
    """The named sheet, or the first visible one that has cells. None if it is empty."""
    try:
        with path.open("rb") as file:
            if sum(part.file_size for part in ZipFile(file).infolist()) > MAX_UNPACKED:
                raise FormatError(
                    f"the workbook unpacks to more than {MAX_UNPACKED >> 20} MiB; save it as CSV"
                )
            file.seek(0)
            workbook = CalamineWorkbook.from_filelike(file)
        if name is not None and name not in workbook.sheet_names:
            raise FormatError(f"there is no sheet {name!r}; set `sheet` to one of {workbook.sheet_names}")
        visible = [
            sheet.name
            for sheet in workbook.sheets_metadata
            if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
        ]
        sheets = (
            workbook.get_sheet_by_name(each, load_merged_cells=False)
            for each in ([name] if name else visible)
        )
        return next((sheet for sheet in sheets if sheet.start is not None), None)
    except BadZipFile:
        raise FormatError(
            "it is no xlsx workbook, or is cut off, or has a password; save it as plain xlsx, or set `format`"
        ) from None
    except CalamineError as error:
        raise FormatError(f"the workbook cannot be read ({error}); save it again, or as CSV") from None


def _rows(sheet: CalamineSheet) -> Iterator[Row]:
    margin = [None] * (sheet.start or (0, 0))[1]  # The library leaves out empty columns on the left.
    for number, cells in enumerate(sheet.iter_rows(preserve_errors=True, empty_as_none=True), 1):
        yield number, margin + [cell if type(cell) is str else _value(cell) for cell in cells]


def _value(cell: Any) -> Any:
    if isinstance(cell, float):
        # A sheet stores binary fractions and shows 15 digits of them: 0.1 + 0.2 is 0.3 to its author.
        return int(cell) if cell.is_integer() and abs(cell) < 2**53 else Decimal(f"{cell:.15g}")
    if isinstance(cell, date | time | timedelta):
        return text(cell)
    return cell.value if isinstance(cell, CellError) else cell
