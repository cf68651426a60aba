"""The header of a table: naming its columns, and applying it to rows."""

import re
from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import Any

from headrace.formats.rows import BadRow, FormatError, Rows
from headrace.formats.text import BYTE_ORDER_MARK

Row = tuple[int, Sequence[Any]]  # the line, and the cells

SAMPLE_ROWS = 50
MAX_COLUMNS = 16_384

_NUMBER_OR_DATE = re.compile(r"[-+]?\d[\d.,:/ TZ+-]*")
_PERIOD = re.compile(r"(19|20)\d\d([-/]\d\d)?")  # A year or a month: a usual name for a column.


class Header:
    """Gives each column a name of its own: `note`, `note_2` for a repeat, `column_4` for an empty cell."""

    def __init__(self, cells: Sequence[Any]) -> None:
        self.cells = list(cells)
        written = [cell_text(cell) for cell in cells]
        if any("\0" in name for name in written):
            raise FormatError("the header holds NUL characters; set `encoding` (utf-16-le?) or `format`")
        self.names = _distinct(written)
        self.nameless = [name for name, own in zip(self.names, written, strict=True) if not own]
        self._needed = max(place for place, name in enumerate(written, 1) if name)
        self.spare = 0  # empty cells at the end of each row, which the header lacks

    def allow_trailing_delimiters(self, sample: Sequence[Row]) -> None:
        """Only if they are the rule: in a single row, an extra cell means that the others have shifted."""
        width = len(self.names)
        extra = [len(cells) - width for _, cells in sample if len(cells) > width and is_empty(cells[width:])]
        if extra and min(extra) <= MAX_COLUMNS and 2 * extra.count(min(extra)) >= len(sample):
            self.spare = min(extra)

    def apply(self, rows: Iterable[Row]) -> Rows:
        messages, lines, bad = [], [], []
        names, width, last_name = self.names, 0 if self.nameless else len(self.names), self.cells[-1]
        for line, cells in rows:
            if width and len(cells) == width and cells[-1] != last_name and cell_text(cells[0]):
                messages.append(dict(zip(names, cells)))  # noqa: B905 (the usual row, and `strict` is slow)
                lines.append(line)
                continue
            if is_empty(cells) or self._is_repeated_by(cells):
                continue
            if self._needed <= len(cells) <= len(self.names) or self._ends_in_spare_cells(cells):
                messages.append(self._message(cells))
                lines.append(line)
            else:
                bad.append(BadRow(line, list(cells), self._why_ragged(cells)))
        return Rows(messages, lines, bad)

    def would_keep(self, messages: Iterable[dict[str, str]]) -> bool:
        """A quick look at full rows of text. If true, `apply` would have dropped no row and no cell."""
        starts = list(map(str.strip, map(itemgetter(self.names[0]), messages)))
        return not self.nameless and all(starts) and self.names[0] not in starts

    def _ends_in_spare_cells(self, cells: Sequence[Any]) -> bool:
        return len(cells) == len(self.names) + self.spare and is_empty(cells[len(self.names) :])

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
            and cell_text(cells[0]).removeprefix(BYTE_ORDER_MARK).strip('"') == cell_text(self.cells[0])
        )

    def _why_ragged(self, cells: Sequence[Any]) -> str:
        remedy = (
            "quote cells that hold the delimiter" if len(cells) > self._needed else "add the missing ones"
        )
        count = "1 cell" if len(cells) == 1 else f"{len(cells)} cells"
        return f"the row has {count} and the header {len(self.names)}; {remedy}"


def is_empty(cells: Sequence[Any]) -> bool:
    return not any(map(cell_text, cells))


def is_value(cell: Any) -> bool:
    """Whether a cell holds a number or a date that would be odd as the name of a column."""
    return is_figure(cell) and not _PERIOD.fullmatch(cell_text(cell))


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


def cell_text(cell: Any) -> str:
    return "" if cell is None else str(cell).strip()


def is_figure(cell: Any) -> bool:
    return bool(_NUMBER_OR_DATE.fullmatch(cell_text(cell)))
