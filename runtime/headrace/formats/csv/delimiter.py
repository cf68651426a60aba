"""Finding which character separates the cells of a CSV file."""

import csv
import io
from collections import Counter
from itertools import islice

from headrace.formats.header import SAMPLE_ROWS, is_value
from headrace.formats.rows import FormatError

CANDIDATES = ",;\t|"

_RARE = ":~^¦\x01\x1f"
_MARKS = frozenset(CANDIDATES + '"')


def find_delimiter(sample: str, *, starts_with_header: bool) -> str:
    """The candidate that makes the most regular table. A file with none has one column."""
    fits = {each: _fit(_first_rows(sample, each), starts_with_header) for each in CANDIDATES}
    best = max((fit for fit in fits.values() if fit is not None), default=0)
    winners = [candidate for candidate, fit in fits.items() if fit == best]
    if len(winners) > 1:
        either = " or ".join(map(repr, winners))
        raise FormatError(f"the cells could be separated by {either}; set `delimiter`")
    if winners:
        return winners[0]
    for rare in _RARE:
        widths = [len(row) for row in _first_rows(sample, rare)]
        if len(widths) > 1 and min(widths) == max(widths) > 1:
            raise FormatError(f"the cells seem separated by {rare!r}; set `delimiter`, to ',' for one column")
    return ","


def _first_rows(sample: str, delimiter: str) -> list[list[str]]:
    rows = csv.reader(io.StringIO(sample, newline=""), delimiter=delimiter, skipinitialspace=True)
    return list(islice((row for row in rows if "".join(row).strip(CANDIDATES + '" ')), SAMPLE_ROWS))


def _fit(rows: list[list[str]], starts_with_header: bool) -> float | None:
    """How well a candidate explains the first rows. More is better."""
    widths = [len(row) for row in rows]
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
