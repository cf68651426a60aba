"""Inputs unlike the orders: many columns, long text, and exact values with gaps."""

from collections.abc import Callable
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path
from typing import NamedTuple

from benchmarks.wide.rows import Row, write

_PARAGRAPH = 'Grüße aus Köln, "東京" und Αθήνα 😀; C:\\temp\tends here.\n'


class Shape(NamedTuple):
    name: str
    large: int
    columns: tuple[tuple[str, str], ...]  # beside `id`: the name and the SQL type of each
    values: Callable[[int], list[object]]  # for an id


def _typed(id: int) -> list[object]:
    at = datetime(2027, 1, 1) + timedelta(seconds=id * 7919, microseconds=id % 999_999 + 1)
    values = [f"{id * 7919}.{id % 9973:04}", at.isoformat(), at.date().isoformat(), id % 3 == 0]
    return [None if (id + place) % 7 == 0 else value for place, value in enumerate(values)]


SHAPES = [
    Shape(
        "200-columns",
        500,
        tuple((f"c{place}", "integer" if place % 2 else "varchar(12)") for place in range(199)),
        lambda id: [id + place if place % 2 else f"v{id % 97}-{place}" for place in range(199)],
    ),
    Shape("long-text", 1_000, (("note", "text"),), lambda id: [f"{id}: {_PARAGRAPH * (1 + id % 80)}"]),
    Shape(
        "typed",
        10_000,
        (("amount", "decimal(20, 4)"), ("seen", "timestamp(6)"), ("due", "date"), ("paid", "boolean")),
        _typed,
    ),
]


@cache
def shaped(shape: Shape, count: int) -> Path:
    """So many rows, as JSON Lines."""

    def row(id: int) -> Row:
        return {"id": id} | {name: v for (name, _), v in zip(shape.columns, shape.values(id), strict=True)}

    write(map(row, range(1, count + 1)), path := Path(f"{shape.name}-{count}.jsonl").resolve())
    return path
