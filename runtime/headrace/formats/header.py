"""The header of a table: telling it from a title, naming its columns, and applying it to rows."""

import re
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter
from typing import Any

from headrace.formats.rows import BadRow, FormatError, Rows
from headrace.formats.text import BYTE_ORDER_MARK

Row = tuple[int, Sequence[Any]]  # the line, and the cells

SAMPLE_ROWS = 50
MAX_COLUMNS = 16_384

_NUMBER_OR_DATE = re.compile(r"[-+]?\d[\d.,:/ TZ+-]*")
_PERIOD = re.compile(r"(19|20)\d\d([-/]\d\d)?")  # A year or a month: a usual name for a column.
_TOTAL = re.compile(r"(grand |sub)?total[se]?:?|sum(me)?:?|gesamt(summe)?:?", re.IGNORECASE)


class Header:
    """Gives each column a name of its own: `note`, `note_2` for a repeat, `column_4` for an empty cell."""

    def __init__(self, cells: Sequence[Any]) -> None:
        self.cells = list(cells)
        written = [_text(cell) for cell in cells]
        if any("\0" in name for name in written):
            raise FormatError("the header holds NUL characters; set `encoding` (utf-16-le?) or `format`")
        self.names = _distinct(written)
        self.nameless = [name for name, own in zip(self.names, written, strict=True) if not own]
        self._needed = max(place for place, name in enumerate(written, 1) if name)

    def apply(self, rows: Iterable[Row]) -> Rows:
        messages, lines, bad = [], [], []
        for line, cells in rows:
            if is_empty(cells) or self._is_repeated_by(cells):
                continue
            if self._needed <= len(cells) <= len(self.names):
                messages.append(self._message(cells))
                lines.append(line)
            else:
                bad.append(BadRow(line, list(cells), self._why_ragged(cells)))
        return Rows(messages, lines, bad)

    def would_keep(self, messages: Iterable[dict[str, str]]) -> bool:
        """A quick look at full rows of text. If true, `apply` would have dropped no row and no cell."""
        starts = list(map(str.strip, map(itemgetter(self.names[0]), messages)))
        return not self.nameless and all(starts) and self.names[0] not in starts

    def _message(self, cells: Sequence[Any]) -> dict[str, Any]:
        message = dict(zip(self.names, cells, strict=False))
        for name in self.nameless:
            if message.get(name) in (None, ""):
                message.pop(name, None)
        return message

    def _is_repeated_by(self, cells: Sequence[Any]) -> bool:
        """Exports that were joined, or printed in pages, repeat the header. In one column it may be data."""
        return (
            len(cells) > 1
            and cells[1:] == self.cells[1:]
            and _text(cells[0]).removeprefix(BYTE_ORDER_MARK).strip('"') == _text(self.cells[0])
        )

    def _why_ragged(self, cells: Sequence[Any]) -> str:
        remedy = (
            "quote cells that hold the delimiter" if len(cells) > self._needed else "add the missing ones"
        )
        count = "1 cell" if len(cells) == 1 else f"{len(cells)} cells"
        return f"the row has {count} and the header {len(self.names)}; {remedy}"


def noting_a_total(chunks: Iterable[Rows]) -> Iterator[Rows]:
    """Points out a last row that looks like a sum. It is still emitted, because it may be data."""
    last = None
    for rows in chunks:
        yield rows
        last = rows if rows.messages else last
    if last and _TOTAL.fullmatch(next(filter(None, map(_text, last.messages[-1].values())))):
        yield Rows([], [], notes=[f"line {last.lines[-1]} looks like a total; if it is, `filter` it out"])


def is_empty(cells: Sequence[Any]) -> bool:
    return not any(map(_text, cells))


def is_value(cell: Any) -> bool:
    """Whether a cell holds a number or a date that would be odd as the name of a column."""
    return _is_figure(cell) and not _PERIOD.fullmatch(_text(cell))


def check_starts_with_header(sample: Sequence[Row]) -> None:
    """Refuses a table whose first rows, none of them empty, begin with a title or with data.

    Skipping what only looks like a title could drop a row in silence, so the user is asked instead.
    """
    (line, first), *below = sample
    trust_it = f"`headerRow: {line}` if it is the header"
    if header_line := _header_below_title(sample):
        if len(first) == 1 and is_value(dict(below)[header_line][0]):
            raise FormatError(
                f"line {line} has one cell, and line {header_line} looks like data with more; if this is one "
                "column with decimal commas, set `delimiter: ';'`, else put a full header above the data"
            )
        raise FormatError(
            f"line {line} looks like a title; set `headerRow: {header_line}` to start there, or {trust_it}"
        )
    like_the_next = not below or list(map(_is_figure, first)) == list(map(_is_figure, below[0][1]))
    if like_the_next and any(map(is_value, first)):
        raise FormatError(
            f"line {line} looks like data, not a header; name the columns in `columns`, or set {trust_it}"
        )


def _header_below_title(sample: Sequence[Row]) -> int | None:
    (line, first), *below = sample
    if not below:
        return None
    full_width = sorted(_filled(cells) for _, cells in below)[len(below) // 2]
    at, likely = next(row for row in below if _filled(row[1]) >= full_width)
    wider = sum(len(cells) > len(first) and _filled(cells) > len(first) for _, cells in below)
    if wider > max(1, len(below) / 2):
        return at
    # Spreadsheets pad a title to the table's width, so it shows only by the row of names below it.
    data = [row for row in below if row[0] > at]
    if any(map(is_value, likely)) or not data:
        return None
    is_sparse = _filled(first) * 2 <= full_width and bool(_text(first[0]) or full_width > 2)
    stands_apart = below[0][0] > line + 1 and data[0][0] == at + 1
    is_odd = len(data) > 1 and (_filled(first) < full_width or any(map(is_value, first)))
    columns = zip(*(cells for _, cells in data), strict=False)
    names_figures = any(all(map(_is_figure, column)) for column in columns)
    return at if is_sparse or (names_figures and (stands_apart or is_odd)) else None


def _distinct(written: Sequence[str]) -> list[str]:
    taken, names = set(written), dict[str, None]()
    repeats: dict[str, int] = {}
    for place, own in enumerate(written, 1):
        name = stem = own or f"column_{place}"
        while name in names or (name != own and name in taken):
            repeats[stem] = repeats.get(stem, 1) + 1
            name = f"{stem}_{repeats[stem]}"
        names[name] = None
    return list(names)


def _text(cell: Any) -> str:
    return "" if cell is None else str(cell).strip()


def _filled(cells: Sequence[Any]) -> int:
    return sum(map(bool, map(_text, cells)))


def _is_figure(cell: Any) -> bool:
    return bool(_NUMBER_OR_DATE.fullmatch(_text(cell)))
