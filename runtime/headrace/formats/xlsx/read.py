"""A sheet of a workbook to messages. The library holds the whole sheet while it is read."""

import zlib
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

from headrace.formats.header import (
    SAMPLE_ROWS,
    Header,
    Row,
    check_starts_with_header,
    is_empty,
    noting_a_total,
)
from headrace.formats.rows import CHUNK_SIZE, FormatError, Rows
from headrace.formats.xlsx.limits import check_size
from headrace.language.values import text


def read_xlsx(
    path: Path,
    *,
    sheet: str | None = None,
    header_row: int | None = None,
    columns: Sequence[str] | None = None,
) -> Iterator[Rows]:
    try:
        workbook = _open(path)
        names = _sheet_names(workbook, sheet)
        loaded = (workbook.get_sheet_by_name(name, load_merged_cells=False) for name in names)
        cells = next((each for each in loaded if each.start is not None), None)
        if cells is None:
            return
        if cells.width == 1 and any(each.width > 1 for each in loaded):
            raise FormatError(f"the first sheet looks like a cover page; set `sheet` to one of {names}")
    except CalamineError as error:
        raise FormatError(f"the workbook cannot be read ({error}); save it again, or as CSV") from None
    if len(names) > 1:
        yield Rows([], [], notes=[f"of the sheets {names}, {cells.name!r} is read; `sheet` chooses another"])
    yield from noting_a_total(_table(cells, header_row, columns))


def _table(cells: CalamineSheet, header_row: int | None, columns: Sequence[str] | None) -> Iterator[Rows]:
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
    while chunk := list(islice(body, CHUNK_SIZE)):
        yield header.apply(chunk)


def _open(path: Path) -> CalamineWorkbook:
    with path.open("rb") as file:
        try:
            check_size(ZipFile(file))
        except (BadZipFile, zlib.error):
            raise FormatError(
                "it is no xlsx workbook, or is cut off, or has a password; save it as xlsx, or set `format`"
            ) from None
        file.seek(0)
        return CalamineWorkbook.from_filelike(file)


def _sheet_names(workbook: CalamineWorkbook, chosen: str | None) -> list[str]:
    """The chosen sheet, or all that are visible."""
    if chosen is None:
        shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
        return [sheet.name for sheet in workbook.sheets_metadata if (sheet.typ, sheet.visible) == shown]
    if chosen not in workbook.sheet_names:
        raise FormatError(f"there is no sheet {chosen!r}; set `sheet` to one of {workbook.sheet_names}")
    return [chosen]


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
