"""The last rows of a table: leaving them out, or refusing a total that would pass for data."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

from headrace.formats.header import cell_text, is_figure
from headrace.formats.rows import BadRow, FormatError, Rows

_TAIL = 6  # rows in which a total is looked for
_WORD = (
    r"(grand |sub-?)?total(s|t|e|es)?( (amount|due|sum|value))?|totaal|totaux|sum(a|me|ma)?|razem|toplam"
    r"|gesamt(summe|betrag|ergebnis)?|(end|zwischen)summe|(closing|ending) balance|(end|schluss)saldo"
    r"|итого|всего|合计|总计|合計|総計|합계"
)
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
    return rows._replace(messages=rows.messages[:kept], lines=rows.lines[:kept], bad=bad)


def _hinting_at_footer(rows: Rows, last_line: int) -> Rows:
    if not rows.bad or (last := rows.bad[-1]).line != last_line:
        return rows
    hinted = last._replace(reason=f"{last.reason}; if it is a footer, set `footerRows`")
    return rows._replace(bad=[*rows.bad[:-1], hinted])


def _refuse_total(tail: list[Any], lines: list[int]) -> None:
    """Looks for totals at the very end, or above closing remarks such as the time of the export."""
    rows = [[] if isinstance(row, BadRow) else list(map(cell_text, row.values())) for row in tail]
    filled = [list(filter(None, row)) for row in rows]
    usual = max(map(len, filled))
    first_total = None
    for place in reversed(range(len(tail))):
        if _is_total(filled[place], usual) or _breaks_pattern(rows[place], rows[:place]):
            first_total = place
        elif len(filled[place]) * 2 > usual and not _is_labelled_figure(filled[place], usual):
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
    return bool(_MENTIONS_TOTAL.search(label)) and _is_labelled_figure(filled, usual)


def _is_labelled_figure(filled: list[str], usual: int) -> bool:
    """Such as the tax and the amount due below an invoice's total."""
    return 1 < len(filled) < usual and not is_figure(filled[0]) and all(map(_DIGIT.search, filled[1:]))


def _breaks_pattern(row: list[str], above: list[list[str]]) -> bool:
    """A total with any label or none: figures alone, below rows that start with a date or an id."""
    if len(row) < 3 or len(above) < 2 or not all(each and is_figure(each[0]) for each in above):
        return False
    label, *others = row
    always_filled = map(all, zip(*(each[1:] for each in above), strict=False))
    has_gap = any(usually and not cell for usually, cell in zip(always_filled, others, strict=False))
    figures = list(filter(None, others))
    return has_gap and not _DIGIT.search(label) and bool(figures) and all(map(is_figure, figures))
