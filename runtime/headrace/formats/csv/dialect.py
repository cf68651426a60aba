"""How the cells of a CSV file are separated, quoted and escaped."""

import csv
import re
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple


class Dialect(NamedTuple):
    delimiter: str = ","
    quote: str = '"'  # empty for none
    escape: str = ""
    spaced: bool = False  # a space follows each delimiter, as in `id, name`

    @property
    def options(self) -> dict[str, Any]:
        """The arguments for Python's `csv.reader` and `csv.writer`."""
        return {
            "delimiter": self.delimiter,
            "quotechar": self.quote or None,
            "quoting": csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            "escapechar": self.escape if self._escapes else None,
            "skipinitialspace": self.spaced,
        }

    def reader(self, lines: Iterable[str], *, strict: bool = False) -> Any:
        if self._escapes:
            # Python drops the escape character before any other, which would make C:temp of C:\temp.
            escape = re.escape(self.escape)
            special = re.escape(f"{self.delimiter}{self.quote}{self.escape}\r\n")
            lines = map(partial(re.compile(f"({escape}[{special}])|({escape})").sub, r"\1\2\2"), lines)
        return csv.reader(lines, strict=strict, **self.options)

    def writer(self, file: Any) -> Any:
        return csv.writer(file, doublequote=not self._escapes, **self.options)

    def can_split(self, text: str) -> bool:
        """Whether `str.split` gives the same cells as a reader."""
        return not self.spaced and not any(mark in text for mark in self.quote + self.escape)

    @property
    def _escapes(self) -> bool:
        return self.escape not in ("", self.quote)  # A quote that escapes itself is the usual doubling.
