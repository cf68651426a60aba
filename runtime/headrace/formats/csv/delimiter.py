"""Finding which character separates the cells of a CSV file."""

import io
from collections import Counter
from itertools import dropwhile, islice

from headrace.formats.csv.dialect import Dialect
from headrace.formats.header import SAMPLE_ROWS, is_value
from headrace.formats.rows import FormatError

CANDIDATES = ",;\t|"

_RARE = ":~^¦\x01\x1f"
_MARKS = frozenset(CANDIDATES + '"')


def find_delimiter(sample: str, dialect: Dialect, *, starts_with_header: bool) -> str:
    """The candidate that makes the most regular table. A file with none has one column."""
    marks = {dialect.quote, dialect.escape}
    tables = {each: _first_rows(sample, dialect, each) for each in CANDIDATES if each not in marks}
    fits = {each: _fit(rows, starts_with_header) for each, rows in tables.items()}
    best = max((fit for fit in fits.values() if fit is not None), default=0)
    winners = [candidate for candidate, fit in fits.items() if fit == best]
    if not winners and not starts_with_header:
        winners = [each for each, rows in tables.items() if _ends_in_a_table(rows)]
    if len(winners) > 1:
        either = " or ".join(map(repr, winners))
        raise FormatError(f"the cells could be separated by {either}; set `delimiter`")
    if winners:
        return winners[0]
    for rare in _RARE:
        widths = [len(row) for row in _first_rows(sample, dialect, rare)] if rare not in marks else []
        if len(widths) > 1 and min(widths) == max(widths) > 1:
            raise FormatError(f"the cells seem separated by {rare!r}; set `delimiter`, to ',' for one column")
    return ","


def _first_rows(sample: str, dialect: Dialect, delimiter: str) -> list[list[str]]:
    rows = dialect._replace(delimiter=delimiter, spaced=True).reader(io.StringIO(sample, newline=""))
    return list(islice((row for row in rows if "".join(row).strip(CANDIDATES + '" ')), SAMPLE_ROWS))


def _ends_in_a_table(rows: list[list[str]]) -> bool:
    """Whether a short table follows lines of one cell that outnumber its own."""
    table = list(dropwhile(lambda row: len(row) == 1, rows))
    if len(set(_widths(table))) != 1 or any(map(is_value, table[0])):
        return False
    has_figures = len(table) > 1 and any(map(is_value, table[1]))
    return has_figures or (len(table[0]) > 2 and (len(table) > 1 or len(rows) == 2))


def _widths(rows: list[list[str]]) -> list[int]:
    """Leaves out empty cells at the end that the first row of several cells does not have."""
    first = next((len(row) for row in rows if len(row) > 1), 1)
    return [len(row) if any(row[first:]) else min(len(row), first) for row in rows]


def _fit(rows: list[list[str]], starts_with_header: bool) -> float | None:
    """How well a candidate explains the first rows. More is better."""
    widths = _widths(rows)
    split = Counter(width for width in widths if width > 1)
    if not split or (widths[0] == 1 and (starts_with_header or split.total() * 2 <= len(rows))):
        return None
    width = widths[0] if starts_with_header else split.most_common(1)[0][0]
    titles = widths.index(width)
    ragged = len(rows) - titles - split[width]
    # With the wrong delimiter, the header's cells hold parts of numbers, or other delimiters.
    header = rows[titles]
    oddness = any(map(is_value, header)) + any(
        not (is_value(cell) or _MARKS.isdisjoint(cell)) for cell in header
    )
    return -(titles / 4 + ragged + 3 * oddness)
