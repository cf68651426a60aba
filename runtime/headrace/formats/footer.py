"""The last rows of a table: leaving them out, or refusing a total that would pass for data."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

from headrace.formats.header import cell_text
from headrace.formats.rows import BadRow, FormatError, Rows

_TAIL = 6  # rows in which a total is looked for
_WORD = r"(grand |sub-?)?total(s|e|es)?|totaal|totaux|sum(me|ma)?|gesamt(summe|betrag)?|razem|итого|合计|合計"
_TOTAL = re.compile(rf"\W*({_WORD})\W*", re.IGNORECASE)
_MENTIONS_TOTAL = re.compile(rf"\b({_WORD})\b", re.IGNORECASE)
_DIGIT = re.compile(r"\d")


def without_footer(chunks: Iterable[Rows], footer_rows: int | None) -> Iterator[Rows]:
    """Holds back the chunks with the last rows until the file has ended. Empty rows do not count."""
    wanted = _TAIL if footer_rows is None else footer_rows
    held: deque[Rows] = deque()
    count = 0
    for rows in chunks:
        if not _size(rows):
            yield rows
            continue
        held.append(rows)
        count += _size(rows)
        while held and count - _size(held[0]) >= wanted:
            count -= _size(held[0])
            yield held.popleft()
    if not held:
        return
    tail = _in_order(held)[-wanted:]
    if footer_rows is None:
        _refuse_total([row for _, row in tail], [line for line, _ in tail])
        yield from (_hinting_at_footer(rows, tail[-1][0]) for rows in held)
    else:
        start = tail[0][0]
        yield from (_above(rows, start) for rows in held)
        yield Rows([], [], notes=[f"`footerRows` leaves out the rows from line {start} on"])


def _size(rows: Rows) -> int:
    return len(rows.messages) + len(rows.bad)


def _in_order(chunks: Iterable[Rows]) -> list[tuple[int, Any]]:
    """Each message and bad row, with its line."""
    found: dict[int, Any] = {}
    for rows in chunks:
        found.update(zip(rows.lines, rows.messages, strict=True))
        found.update((bad.line, bad) for bad in rows.bad)
    return sorted(found.items())


def _above(rows: Rows, line: int) -> Rows:
    kept = sum(each < line for each in rows.lines)
    bad = [row for row in rows.bad if row.line < line]
    return Rows(rows.messages[:kept], rows.lines[:kept], bad, rows.notes)


def _hinting_at_footer(rows: Rows, last_line: int) -> Rows:
    if not rows.bad or (last := rows.bad[-1]).line != last_line:
        return rows
    hinted = last._replace(reason=f"{last.reason}; if it is a footer, set `footerRows`")
    return rows._replace(bad=[*rows.bad[:-1], hinted])


def _refuse_total(tail: list[Any], lines: list[int]) -> None:
    """Looks for totals at the very end, or above closing remarks such as the time of the export."""
    filled = [
        [] if isinstance(row, BadRow) else list(filter(None, map(cell_text, row.values()))) for row in tail
    ]
    usual = max(map(len, filled))
    first_total = None
    for place in reversed(range(len(tail))):
        if _is_total(filled[place], usual):
            first_total = place
        elif len(filled[place]) * 2 > usual:
            break
    if first_total is not None:
        raise FormatError(
            f"line {lines[first_total]} looks like a total; set `footerRows: {len(tail) - first_total}` "
            "to leave it out, or `footerRows: 0` if it is data"
        )


def _is_total(filled: list[str], usual: int) -> bool:
    """A longer label, such as `Total (3 items)`, counts only beside figures and empty cells."""
    if len(filled) < 2:
        return False
    label, *others = filled
    if _TOTAL.fullmatch(label):
        return any(map(_DIGIT.search, others))
    return len(filled) < usual and bool(_MENTIONS_TOTAL.search(label)) and all(map(_DIGIT.search, others))
