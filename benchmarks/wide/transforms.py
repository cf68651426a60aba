"""Steps that reach nothing outside. Each stands between reading and writing JSON Lines, on both sides."""

import json
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Any

from benchmarks.wide.case import Case, Task, chain
from benchmarks.wide.rows import WRITE, Row, batched, nested_orders, orders, read, take_output, write

Rows = Iterable[Row]
Transform = Callable[[Rows], Iterable[Any]]
CASES: list[Case] = []


def _beside(name: str, large: int = 20_000, source: Callable[[int], Path] = orders, **step: Any) -> Any:
    """Adds the case of a step, with the decorated function as its plain form."""

    def add(transform: Transform) -> Transform:
        @contextmanager
        def prepare(count: int) -> Iterator[Task]:
            async def plain() -> None:
                write(transform(read(path)))

            path = source(count)
            yield Task(chain(readFile={"path": str(path)}, **step, writeFile=WRITE), plain, take_output)

        CASES.append(Case(name, "json", large, prepare))
        return transform

    return add


@_beside("filter", filter={"when": "message.status == 'paid' && message.qty > 3"})
def _filter(rows: Rows) -> Rows:
    return (row for row in rows if row["status"] == "paid" and row["qty"] > 3)


@_beside("map", map={"fields": {"id": "message.id", "total": "message.qty * double(message.price)"}})
def _map(rows: Rows) -> Rows:
    return ({"id": row["id"], "total": row["qty"] * float(row["price"])} for row in rows)


_CONVERSIONS = {
    "day": "formatTime(parseTime(message.ordered_at, '%Y-%m-%d %H:%M:%S'), '%d.%m.%Y')",
    "total": "string(decimal(message.price) * message.qty)",
    "number": "message.customer.split(' ')[1]",
}


@_beside("map-conversions", 5_000, map={"fields": _CONVERSIONS})
def _convert(rows: Rows) -> Rows:
    for row in rows:
        yield {
            "day": datetime.strptime(row["ordered_at"], "%Y-%m-%d %H:%M:%S").strftime("%d.%m.%Y"),
            "total": str(Decimal(row["price"]) * row["qty"]),
            "number": row["customer"].split(" ")[1],
        }


_LOOP = "sum(message.lines.filter(line, line.qty > 2).map(line, line.qty * 2))"


@_beside("map-loops", 10_000, nested_orders, map={"fields": {"units": _LOOP}})
def _loop(rows: Rows) -> Rows:
    return ({"units": sum(line["qty"] * 2 for line in row["lines"] if line["qty"] > 2)} for row in rows)


@_beside("set", set={"fields": {"status": "upper(message.status)"}, "remove": ["price"]})
def _set(rows: Rows) -> Rows:
    for row in rows:
        row["status"] = row["status"].upper()
        del row["price"]
        yield row


@_beside("flatten", 10_000, nested_orders, flatten={"explode": "lines"})
def _flatten(rows: Rows) -> Rows:
    def flat(nested: Row, prefix: str = "") -> Row:
        row = {}
        for name, value in nested.items():
            if isinstance(value, dict):
                row.update(flat(value, f"{prefix}{name}_"))
            else:
                row[prefix + name] = value
        return row

    return (flat(row | {"lines": line}) for row in rows for line in row["lines"])


@_beside("split", 10_000, nested_orders, split={"items": "message.lines"})
def _split(rows: Rows) -> Rows:
    return (line for row in rows for line in row["lines"])


@_beside("batch", batch={"size": 100})
def _batch(rows: Rows) -> Iterable[Any]:
    return batched(rows, 100)


_MEASURES = {"orders": {"count": "message"}, "units": {"sum": "message.qty"}, "most": {"max": "message.qty"}}


@_beside("aggregate", aggregate={"groupBy": {"customer": "message.customer"}, "fields": _MEASURES})
def _aggregate(rows: Rows) -> Rows:
    groups: dict[str, Row] = {}
    for row in rows:
        name = row["customer"]
        if (group := groups.get(name)) is None:
            group = groups[name] = {"customer": name, "orders": 0, "units": 0, "most": row["qty"]}
        group["orders"] += 1
        group["units"] += row["qty"]
        group["most"] = max(group["most"], row["qty"])
    return groups.values()


@_beside("dedupe", dedupe={"key": "message.customer"})
def _dedupe(rows: Rows) -> Rows:
    seen = set()
    for row in rows:
        if row["customer"] not in seen:
            seen.add(row["customer"])
            yield row


@_beside("log", log={"text": "order {{message.id}} is {{message.status}}"})
def _log(rows: Rows) -> Rows:
    lines = []
    for row in rows:
        line = f"order {row['id']} is {row['status']}"
        if len(lines) < 100:
            lines.append(line)
        yield row


@_beside("wait", 30, wait={"duration": "1ms"})
def _wait(rows: Rows) -> Rows:
    for row in rows:
        time.sleep(0.001)
        yield row


_SOURCE = "def run(message, context):\n    return message | {'units': message['qty'] * 2}"


@_beside("python", python={"source": _SOURCE})
@_beside("python-async", python={"source": f"async {_SOURCE}"})
def _double(rows: Rows) -> Rows:
    return (row | {"units": row["qty"] * 2} for row in rows)


@contextmanager
def _values(count: int) -> Iterator[Task]:
    async def plain() -> None:
        write(items)

    items = list(read(orders(count)))
    yield Task(chain(values={"items": items}, writeFile=WRITE), plain, take_output)


@contextmanager
def _join(count: int) -> Iterator[Task]:
    async def plain() -> None:
        by_id = {row["id"]: row for row in read(right)}
        write(row | {"details": by_id[row["id"]]} for row in read(left) if row["id"] in by_id)

    left, right = orders(count), nested_orders(count // 2)
    inputs = [{"name": name, "readFile": {"path": str(path)}} for name, path in (("a", left), ("b", right))]
    join, output = chain(
        join={"left": "message.id", "right": "message.id", "into": "details"}, writeFile=WRITE
    )
    yield Task([*inputs, join | {"from": ["a", "b"]}, output], plain, take_output)


@contextmanager
def _publish(count: int) -> Iterator[Task]:
    """As far as the outbox: sending it is the worker's part."""

    async def plain() -> list[str]:
        return [json.dumps({"order": row["id"], "note": f"For {row['customer']}"}) for row in read(path)]

    path, message = orders(count), {"order": "{{message.id}}", "note": "For {{message.customer}}"}
    steps = chain(readFile={"path": str(path)}, publish={"queue": "invoices", "message": message})
    yield Task(steps, plain, lambda: count)


CASES += [
    Case("values", "json", 500, _values),
    Case("join", "json", 10_000, _join),
    Case("publish", "json", 10_000, _publish),
]
