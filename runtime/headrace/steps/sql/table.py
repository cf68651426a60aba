"""A table as its database describes it, and the rows that messages make for it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby
from operator import itemgetter
from typing import Any

from headrace.steps.core.chunk import CHUNK_SIZE
from headrace.steps.core.errors import StepError
from headrace.steps.sql import originals
from headrace.steps.sql.kinds import Kind

Problems = dict[int, str]  # why a message is bad, by its index in the chunk


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind
    type: str  # as declared
    cast: str = ""  # PostgreSQL: the type with no length, to which text can be cast without cutting it
    generated: bool = False  # computed from the other columns
    has_default: bool = False
    numbered: bool = False  # serial, identity or auto-increment
    sequence: str | None = None  # PostgreSQL: where its numbers come from
    updatable: bool = True


@dataclass(frozen=True)
class Rows:
    """Rows that set the same columns, held column by column."""

    columns: list[Column]
    values: list[list[Any]]
    indexes: Sequence[int]  # of their messages

    def __len__(self) -> int:
        return len(self.indexes)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def tuples(self) -> list[tuple[Any, ...]]:
        return list(zip(*self.values, strict=True))

    def pick(self, places: Sequence[int]) -> "Rows":
        values = [[column[place] for place in places] for column in self.values]
        return Rows(self.columns, values, [self.indexes[place] for place in places])

    def without(self, names: Sequence[str]) -> "Rows":
        kept = [place for place, column in enumerate(self.columns) if column.name not in names]
        return Rows([self.columns[n] for n in kept], [self.values[n] for n in kept], self.indexes)

    def halves(self) -> tuple["Rows", "Rows"]:
        middle = len(self) // 2
        return self.pick(range(middle)), self.pick(range(middle, len(self)))


@dataclass(frozen=True)
class Table:
    name: str  # as the flow has it
    quoted: str
    columns: dict[str, Column]
    primary_key: list[str]
    unique_keys: list[list[str]]  # the primary key among them
    can_roll_back: bool = True
    can_copy: bool = False
    deferrable_keys: list[list[str]] = field(default_factory=list)

    def column(self, name: str) -> Column | None:
        """By its exact name, or else whatever the case, as in SQL."""
        alike = (column for column in self.columns.values() if column.name.lower() == name.lower())
        return self.columns.get(name) or next(alike, None)

    def key(self, wanted: list[str]) -> list[str]:
        names = [column.name if (column := self.column(name)) else name for name in wanted]
        if names and set(names) not in map(set, self.unique_keys):
            raise StepError.plain(
                f"the table {self.name!r} has no primary key or unique index on ({', '.join(wanted)}); "
                "create one, or change `key`"
            )
        return names or self.primary_key

    def identifies(self, rows: Rows, key: list[str]) -> bool:
        """Whether the rows name their key. A default may complete it, but not with a new number."""
        given = rows.names
        missing = [self.columns[name] for name in key if not (name in given or self.columns[name].generated)]
        return len(missing) < len(key) and all(
            each.has_default and not (each.numbered or each.sequence) for each in missing
        )

    def rows(self, messages: list[Any], problems: Problems) -> Iterator[Rows]:
        """Keeps the messages' order. Those that make no row are entered in `problems`."""
        start = 0
        for alike in _runs_of_same_fields(messages):
            indexes = range(start, start + len(alike))
            start = indexes.stop
            try:
                fields = self._columns_for(alike[0])
            except ValueError as error:
                problems.update(dict.fromkeys(indexes, str(error)))
            else:
                for rows in self._without_empty_ids(_convert(alike, fields, indexes, problems)):
                    if not rows.columns:
                        problems.update(dict.fromkeys(rows.indexes, self._nothing_to_write))
                    elif rows:
                        yield rows

    def _without_empty_ids(self, rows: Rows) -> Iterator[Rows]:
        """Leaves an empty id out of its row, so that the database makes one."""
        ids = {
            column.name: values
            for column, values in zip(rows.columns, rows.values, strict=True)
            if (column.numbered or (column.has_default and column.name in self.primary_key))
            and None in values
        }
        if not ids:
            yield rows
            return
        for empty, places in groupby(
            range(len(rows)), lambda n: [name for name in ids if ids[name][n] is None]
        ):
            yield rows.pick(list(places)).without(empty)

    @property
    def _nothing_to_write(self) -> str:
        return f"the message has no field to write to the table {self.name!r}"

    def _columns_for(self, message: Any) -> dict[str, Column]:
        if not isinstance(message, dict):
            raise ValueError(
                "a row must be an object; take a list apart with `split`, or make one with `map`"
            )
        found: dict[str, Column] = {}
        taken = set()
        for name in message:
            column = self.column(str(name))
            if column is None:
                raise ValueError(
                    f"the table {self.name!r} has no column {name!r}, only {', '.join(self.columns)}; "
                    "choose the fields with `map`"
                )
            if column.name in taken:
                raise ValueError(f"two fields name the column {column.name!r}; remove one with `set`")
            if not column.generated:
                found[name] = column
                taken.add(column.name)
        if not found:
            raise ValueError(self._nothing_to_write)
        return found


def _runs_of_same_fields(messages: list[Any]) -> Iterator[list[Any]]:
    """Splits the messages where their fields change, and after every CHUNK_SIZE."""
    for start in range(0, len(messages), CHUNK_SIZE):
        piece = messages[start : start + CHUNK_SIZE]
        if set(map(type, piece)) == {dict} and set(map(len, piece)) == {len(set().union(*piece))}:
            yield piece
        else:
            yield from (list(alike) for _, alike in groupby(piece, _fields_of))


def _fields_of(message: Any) -> object:
    return message.keys() if isinstance(message, dict) else None


def _convert(messages: list[Any], fields: dict[str, Column], indexes: range, problems: Problems) -> Rows:
    values, bad = [], Problems()
    # Row by row, which suits the CPU's cache. The repeated field makes itemgetter give a tuple even for one.
    cells = list(chain.from_iterable(map(itemgetter(*fields, next(iter(fields))), messages)))
    for start, column in enumerate(fields.values()):
        converted, refusals = column.kind.column(cells[start :: len(fields) + 1])
        values.append(converted)
        for place, refusal in refusals.items():
            bad.setdefault(indexes[place], f"column {column.name!r} ({column.type}): {refusal}")
    if any(column.kind.original for column in fields.values()):
        by_field = dict(zip(fields, values, strict=True))
        for place, name, original in originals.find(messages):
            if name in fields and fields[name].kind.original == original.format:
                by_field[name][place] = original.stored
    problems.update(bad)
    rows = Rows(list(fields.values()), values, indexes)
    return rows.pick([place for place, index in enumerate(indexes) if index not in bad]) if bad else rows
