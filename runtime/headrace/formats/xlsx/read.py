"""A sheet of a workbook to messages."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from xml.etree.ElementTree import ParseError
from xml.parsers.expat import ExpatError
from zipfile import BadZipFile

from headrace.formats.footer import without_footer
from headrace.formats.header import SAMPLE_ROWS, Header, Row, is_empty
from headrace.formats.preamble import check_starts_with_header, count_titles, title_note
from headrace.formats.rows import CHUNK_SIZE, BadRow, FormatError, Rows
from headrace.formats.xlsx.archive import NO_WORKBOOK
from headrace.formats.xlsx.workbook import NoResult, Sheet, Workbook

MAX_CELLS = 20_000_000  # the rows that are not empty, times the widest of them
MAX_ROW_TEXT = 4 << 20  # characters
MAX_TEXT = 512 << 20  # A shared text counts each time that it is used.

_CHUNK_CELLS = 100_000
_CHUNK_TEXT = 1 << 20
_RECALCULATE = "has a formula with no saved result; open the workbook in a spreadsheet program and save it"


def read_xlsx(
    path: Path,
    *,
    sheet: str | None = None,
    header_row: int | None = None,
    footer_rows: int | None = None,
    columns: Sequence[str] | None = None,
) -> Iterator[Rows]:
    with path.open("rb") as file:
        try:
            workbook = Workbook(file)
            candidates = _candidates(workbook, sheet)
            if not (chosen := _first_with_cells(workbook, candidates)):
                return
            if len(candidates) > 1:
                names = [each.name for each in candidates]
                note = f"of the sheets {names}, {chosen.name!r} is read; `sheet` chooses another"
                yield Rows([], [], notes=[note])
            table = _table(workbook.rows(chosen), workbook.time_columns, header_row, columns)
            yield from without_footer(table, footer_rows)
        except FormatError:
            raise
        except (BadZipFile, zlib.error, EOFError, NotImplementedError):
            raise FormatError(NO_WORKBOOK) from None
        except (ParseError, ExpatError, LookupError, ValueError):
            raise FormatError("the workbook is damaged; save it again, or as CSV") from None


def _candidates(workbook: Workbook, name: str | None) -> list[Sheet]:
    """The sheet of that name, or all that are visible."""
    if name is None:
        return [sheet for sheet in workbook.sheets if sheet.is_visible]
    if not (named := [sheet for sheet in workbook.sheets if sheet.name == name]):
        names = [sheet.name for sheet in workbook.sheets]
        raise FormatError(f"there is no sheet {name!r}; set `sheet` to one of {names}")
    return named[:1]


def _first_with_cells(workbook: Workbook, sheets: list[Sheet]) -> Sheet | None:
    widths = ((sheet, _columns_in_use(workbook.rows(sheet))) for sheet in sheets)
    first, width = next((each for each in widths if each[1]), (None, 0))
    if width == 1 and any(later > 1 for _, later in widths):
        names = [sheet.name for sheet in sheets]
        raise FormatError(f"the first sheet looks like a cover page; set `sheet` to one of {names}")
    return first


def _columns_in_use(rows: Iterable[Row]) -> int:
    sample = islice(rows, SAMPLE_ROWS)
    return len({place for _, cells in sample for place, cell in enumerate(cells) if cell is not None})


def _table(
    rows: Iterable[Row], time_columns: set[int], header_row: int | None, columns: Sequence[str] | None
) -> Iterator[Rows]:
    batches = _batches(row for row in rows if row[0] >= (header_row or 1))
    first: list[Row] = []
    while len(first) < SAMPLE_ROWS and (batch := next(batches, None)):
        first += batch
    if not first:
        if header_row:
            raise FormatError(f"the sheet has nothing from row {header_row} on; check `headerRow`")
        return
    if not (header_row or columns):
        sample = _padded(first[:SAMPLE_ROWS], 2)
        if titles := count_titles(sample):
            del first[:titles], sample[:titles]
            yield title_note(first[0][0])
        check_starts_with_header(sample)
    line, names = (0, columns) if columns else first.pop(0)
    if NoResult in map(type, names):
        raise FormatError(f"the header in row {line} {_RECALCULATE}")
    header = Header(names)
    for batch in chain(_batches(first), batches):
        batch = _padded(batch, len(header.names))
        if (width := len(batch[0][1])) > len(header.names):
            header = Header([*names, *[None] * (width - len(names))])
        times = [name for place, name in enumerate(header.names) if place in time_columns]
        yield _apply(header, batch)._replace(times=times)


def _batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    """Groups the rows that are not empty, so that no group is large once its texts are written out."""
    batch: list[Row] = []
    width = most_rows = total_text = batch_text = 0
    for count, row in enumerate(rows, 1):
        cells, size = row[1], 0
        if len(cells) > width:
            width = len(cells)
            most_rows = min(CHUNK_SIZE, _CHUNK_CELLS // width)
        for cell in cells:
            if type(cell) is str:
                size += len(cell)
        batch_text, total_text = batch_text + size, total_text + size
        if count * width > MAX_CELLS:
            raise FormatError(
                f"the sheet spans more than {MAX_CELLS:,} cells; "
                "delete stray ones far from its table, or save it as CSV"
            )
        if size > MAX_ROW_TEXT or total_text > MAX_TEXT:
            raise FormatError(
                f"the cells hold more than {MAX_TEXT >> 20} MiB of text, or {MAX_ROW_TEXT >> 20} MiB "
                "in one row; save the sheet as CSV"
            )
        if type(last := cells[-1]) is not str or last.strip() or not is_empty(cells):
            batch.append(row)
        if batch and (len(batch) >= most_rows or batch_text > _CHUNK_TEXT):
            yield batch
            batch, batch_text = [], 0
    if batch:
        yield batch


def _padded(rows: list[Row], least: int) -> list[Row]:
    widths = set(map(len, map(itemgetter(1), rows)))
    if widths == {width := max(least, *widths)}:
        return rows
    return [
        row if len(row[1]) == width else (row[0], [*row[1], *[None] * (width - len(row[1]))]) for row in rows
    ]


def _apply(header: Header, rows: list[Row]) -> Rows:
    if NoResult not in set(map(type, chain.from_iterable(map(itemgetter(1), rows)))):
        return header.apply(rows)
    good, bad = [], []
    for line, cells in rows:
        if NoResult in (kinds := list(map(type, cells))):
            content = [str(cell) if type(cell) is NoResult else cell for cell in cells]
            bad.append(
                BadRow(line, content, f"column {header.names[kinds.index(NoResult)]!r} {_RECALCULATE}")
            )
        else:
            good.append((line, cells))
    return header.apply(good)._replace(bad=bad)
