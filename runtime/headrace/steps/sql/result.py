"""Rows that a query gives, and the messages that they make."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from itertools import repeat
from typing import Any, Self

import msgspec

from headrace.language.json import loads
from headrace.steps.core.errors import StepError
from headrace.steps.sql import kinds, originals
from headrace.steps.sql.originals import Original

Decoder = Callable[[Any], Any]  # gives the value, or an Original that holds it


@dataclass(frozen=True)
class QuickDecoder:
    """A Decoder that can take a column of ordinary values at once, with no Python call for each."""

    each: Decoder
    column: Callable[[Sequence[Any]], list[Any]]  # raises ValueError for any other column

    def __call__(self, cell: Any) -> Any:
        return self.each(cell)


@dataclass(frozen=True)
class Result:
    names: list[str]
    rows: Sequence[Sequence[Any]]
    originals: Sequence[tuple[int, int, Original]] = ()  # by row and column
    times: Sequence[str] = ()  # the columns that are dates or times

    @classmethod
    def decode(
        cls,
        names: list[str],
        rows: Sequence[Sequence[Any]],
        decoders: Mapping[int, Decoder],
        times: Sequence[str],
    ) -> Self:
        """Applies each decoder to the values of its column, except NULL."""
        if not (decoders and rows):
            return cls(names, rows, times=times)
        columns: list[Sequence[Any]] = list(zip(*rows, strict=True))
        found = []
        for column, decode in decoders.items():
            if isinstance(decode, QuickDecoder):
                if None not in columns[column]:
                    with suppress(ValueError):
                        columns[column] = decode.column(columns[column])
                        continue
                decode = decode.each
            values = columns[column] = [None if cell is None else decode(cell) for cell in columns[column]]
            if Original in set(map(type, values)):
                for row, value in enumerate(values):
                    if type(value) is Original:
                        found.append((row, column, value))
                        values[row] = value.value
        return cls(names, list(zip(*columns, strict=True)), found, times)

    def messages(self) -> list[Any]:
        """Values past the last name are left out."""
        if len(set(self.names)) < len(self.names):
            repeated = next(name for name in self.names if self.names.count(name) > 1)
            raise StepError.plain(f"the query gives two columns named {repeated!r}; rename one with AS")
        messages: list[Any] = as_json(list(map(dict, map(zip, repeat(self.names), self.rows))))
        for row, column, original in self.originals:
            messages[row] = originals.attach(messages[row], self.names[column], original)
        return messages


def as_json(value: Any) -> Any:
    """Times become ISO 8601 text and bytes base64. Numbers stay as they are."""
    return msgspec.to_builtins(value, builtin_types=(Decimal,))


def decode_json(text: str) -> Any:
    """For a column that normalizes its JSON, where only two values would not be written back as they were."""
    value = loads(text)
    return Original(value, "json", text) if value is None or kinds.looks_like_json(value) else value
