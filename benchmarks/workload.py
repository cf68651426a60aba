"""What every contender is given, and how its results are judged."""

import csv
import json
import random
import statistics
import tempfile
from datetime import datetime, timedelta
from pathlib import Path

JOB_BYTES = 200
PAD = "x" * (JOB_BYTES - len(json.dumps({"id": 10_000, "pad": ""}, separators=(",", ":"))))
PAUSE = 0.003  # seconds between the jobs of `latency`, so that each finds the worker idle

ORDERS = (
    "id bigint PRIMARY KEY, customer text, status text, qty integer, price decimal(10, 2), ordered_at {time}"
)


class Miscount(Exception):
    """A contender did not do all of the work, so its time means nothing."""


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        raise Miscount(f"{what}: {found}, not {wanted}")


def scratch() -> tempfile.TemporaryDirectory[str]:
    """Not under /tmp, which may be in memory, where a sync costs nothing."""
    (build := Path("build").resolve()).mkdir(exist_ok=True)
    return tempfile.TemporaryDirectory(prefix="bench-", dir=build)


def slowest_percent(waits: list[float]) -> float:
    """The 99th percentile in milliseconds, after a fifth of the jobs has warmed things up."""
    return 1000 * statistics.quantiles(waits[len(waits) // 5 :], n=100, method="inclusive")[-1]


def write_orders(path: Path, count: int) -> None:
    """Three in four are paid: all whose id does not divide by 4."""
    chance, start = random.Random(7), datetime(2027, 1, 1)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["id", "customer", "status", "qty", "price", "ordered_at"])
        for id in range(1, count + 1):
            bits = chance.getrandbits(48)
            price, at = f"{bits % 999}.{bits % 97:02}", start + timedelta(seconds=bits % 30_000_000)
            writer.writerow(
                [id, f"Customer {bits % 50_021}", "paid" if id % 4 else "open", bits % 19 + 1, price, at]
            )
