"""Telling a table's header from what stands above it, given the first rows that are not empty."""

from collections.abc import Sequence
from typing import Any

from headrace.formats.header import Row, cell_text, is_figure, is_value
from headrace.formats.rows import FormatError, Rows

_MAX_TITLES = 10


def count_titles(sample: Sequence[Row]) -> int:
    """Returns how many rows of one cell stand above the header, or 0 if they could be part of the table."""
    count = next((place for place, (_, cells) in enumerate(sample) if _filled(cells) > 1), 0)
    if not 0 < count <= _MAX_TITLES or not _header_below_preamble(sample):
        return 0
    line, header = sample[count]
    if any(map(is_value, header)) or sum(any(map(is_value, cells)) for _, cells in sample[:count]) > 1:
        return 0
    if {*",;|\t"} & _characters(sample[0][1]) & _characters(header):
        return 0  # Both may be rows of a table with that delimiter.
    if _filled(header) > 2 or line > sample[count - 1][0] + 1 or _figure_columns(sample[count + 1 :]):
        return count
    # Two columns of text may be one column whose values hold the delimiter, as in `Doe, Jane`.
    return count if count == 1 and not str(header[-1]).startswith(" ") else 0


def title_note(header_line: int) -> Rows:
    return Rows(
        [], [], notes=[f"line {header_line} is read as the header, and the title above it is skipped"]
    )


def check_starts_with_header(sample: Sequence[Row]) -> None:
    """Refuses a table that begins with a preamble or with data.

    Skipping what only looks like a preamble could drop a row in silence, so the user is asked instead.
    """
    (line, first), *below = sample
    trust_it = f"`headerRow: {line}` if it is the header"
    if header_line := _header_below_preamble(sample):
        if len(first) == 1 and is_value(dict(below)[header_line][0]):
            raise FormatError(
                f"line {line} has one cell, and line {header_line} looks like data with more; if this is one "
                "column with decimal commas, set `delimiter: ';'`, else set `headerRow`, and `columns` if "
                "there is no header"
            )
        raise FormatError(
            f"line {line} looks like a title; set `headerRow: {header_line}` to start there, or {trust_it}"
        )
    like_the_next = not below or list(map(is_figure, first)) == list(map(is_figure, below[0][1]))
    if like_the_next and any(map(is_value, first)):
        raise FormatError(
            f"line {line} looks like data, not a header; name the columns in `columns`, or set {trust_it}"
        )


def _header_below_preamble(sample: Sequence[Row]) -> int | None:
    return _start_of_later_table(sample) or _header_below_title(sample)


def _start_of_later_table(sample: Sequence[Row]) -> int | None:
    """Finds a table below a preamble that may be longer than the table, as in a bank statement."""
    reach = 0
    for place in range(1, len(sample)):
        reach = max(reach, _reach(sample[place - 1][1]))
        (line, cells), data = sample[place], sample[place + 1 :]
        stands_apart, is_wider = line > sample[place - 1][0] + 1, _filled(cells) > reach
        if not (stands_apart or is_wider) or _filled(cells) < max(reach, 2) or any(map(is_value, cells)):
            continue
        named = {
            column for column in _figure_columns(data) if column < len(cells) and cell_text(cells[column])
        }
        if is_wider:
            goes_on = 2 * sum(_reach(row) > reach for _, row in data) > len(data)
            is_empty_table = not data and stands_apart and _filled(cells) > reach + 1
            is_below_title = reach == 1 and (named or (place == 1 and _filled(cells) > 2))
            if is_empty_table or is_below_title or (goes_on and (stands_apart or named)):
                return line
        elif place > 1 and data and data[0][0] == line + 1 and named - _columns_with_a_figure(sample[:place]):
            return line
    return None


def _header_below_title(sample: Sequence[Row]) -> int | None:
    (line, first), *below = sample
    if not below:
        return None
    full_width = sorted(_filled(cells) for _, cells in below)[len(below) // 2]
    at, likely = next(row for row in below if _filled(row[1]) >= full_width)
    is_unpadded = len(first) == 1 and _filled(below[0][1]) > 1
    wider = sum(
        len(cells) > len(first) and (is_unpadded or _filled(cells) > len(first)) for _, cells in below
    )
    if wider > max(1, len(below) / 2) or (_filled(first) == 1 and full_width > 2):
        return at
    # Spreadsheets pad a title to the table's width, so it shows only by the row of names below it.
    data = [row for row in below if row[0] > at]
    if any(map(is_value, likely)) or not data:
        return None
    is_sparse = _filled(first) * 2 <= full_width and bool(cell_text(first[0]) or full_width > 2)
    stands_apart = below[0][0] > line + 1 and data[0][0] == at + 1
    is_odd = len(data) > 1 and (_filled(first) < full_width or any(map(is_value, first)))
    return at if is_sparse or (_figure_columns(data) and (stands_apart or is_odd)) else None


def _figure_columns(rows: Sequence[Row]) -> set[int]:
    columns = zip(*(cells for _, cells in rows), strict=False)
    return {place for place, column in enumerate(columns) if all(map(is_figure, column))}


def _columns_with_a_figure(rows: Sequence[Row]) -> set[int]:
    return {place for _, cells in rows for place, cell in enumerate(cells) if is_figure(cell)}


def _characters(cells: Sequence[Any]) -> set[str]:
    return set("".join(map(cell_text, cells)))


def _filled(cells: Sequence[Any]) -> int:
    return sum(map(bool, map(cell_text, cells)))


def _reach(cells: Sequence[Any]) -> int:
    """The position of the last cell that is filled, from 1."""
    return next((place for place in range(len(cells), 0, -1) if cell_text(cells[place - 1])), 0)
