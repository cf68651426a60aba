"""The orders that the cases start from, and JSON Lines as a plain script reads and writes it."""

import csv
import json
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec

from benchmarks.workload import write_orders

Row = dict[str, Any]
OUT = Path("out.jsonl")
WRITE = {"path": str(OUT)}


@cache
def orders_csv(count: int) -> Path:
    write_orders(path := Path(f"orders-{count}.csv").resolve(), count)
    return path


@cache
def orders(count: int) -> Path:
    """As JSON Lines, with `id` and `qty` as numbers."""
    path = orders_csv(count).with_suffix(".jsonl")
    with orders_csv(count).open(newline="") as file:
        write((row | {"id": int(row["id"]), "qty": int(row["qty"])} for row in csv.DictReader(file)), path)
    return path


@cache
def nested_orders(count: int) -> Path:
    def nest(row: Row) -> Row:
        lines = [{"sku": f"S{row['id'] % 900 + place}", "qty": row["qty"]} for place in range(2)]
        return {"id": row["id"], "buyer": {"name": row["customer"], "home": {"city": "Ulm"}}, "lines": lines}

    write(map(nest, read(orders(count))), path := orders(count).with_stem(f"nested-{count}"))
    return path


def read(path: Path) -> Iterator[Any]:
    with path.open() as file:
        yield from map(json.loads, file)


def write(messages: Iterable[Any], path: Path = OUT) -> None:
    with path.open("w") as file:
        for message in messages:
            file.write(json.dumps(message) + "\n")


def batched(items: Iterable[Any], size: int) -> Iterator[list[Any]]:
    rest = iter(items)
    while batch := list(islice(rest, size)):
        yield batch


def take_output() -> list[Any]:
    messages = msgspec.json.Decoder().decode_lines(OUT.read_bytes())
    OUT.unlink()
    return messages
