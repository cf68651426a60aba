"""The engine's cases. Each is one whole process, start-up included, and gives rows a second."""

import json
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks import peer_tools
from benchmarks.workload import ORDERS, expect, write_orders
from tests.support.databases import Database, Server


def to_jsonl(folder: Path, count: int) -> float:
    fields = {
        "id": "int(message.id)",
        "customer": "message.customer",
        "total": "int(message.qty) * double(message.price)",
    }
    flow = _flow(
        folder,
        readFile={"path": str(_orders(folder, count))},
        filter={"when": "message.status == 'paid'"},
        map={"fields": fields},
        writeFile={"path": "out.jsonl"},
    )
    return _into_jsonl(flow, folder, count)


def script_to_jsonl(folder: Path, count: int) -> float:
    script = [sys.executable, peer_tools.PEERS / "plain_script.py", _orders(folder, count), "out.jsonl"]
    return _into_jsonl(script, folder, count)


def to_postgresql(folder: Path, count: int) -> float:
    with _database("postgresql", folder) as target:
        target.run(f"CREATE TABLE orders ({ORDERS.format(time='timestamp')})")
        flow = _flow(folder, readFile={"path": str(_orders(folder, count))}, writeSql=_into(target))
        return _into_table(flow, folder, count, target, "orders")


def dlt_to_postgresql(folder: Path, count: int) -> float:
    with _database("postgresql", folder) as target:
        return _into_table(_dlt(_orders(folder, count), target), folder, count, target, "loaded.orders")


def to_mysql(folder: Path, count: int) -> float:
    with _filled_postgresql(folder, count) as source, _database("mysql", folder) as target:
        target.run(f"CREATE TABLE orders ({ORDERS.format(time='datetime(6)')})")
        flow = _flow(
            folder, readSql={"url": source.url, "query": "SELECT * FROM orders"}, writeSql=_into(target)
        )
        return _into_table(flow, folder, count, target, "orders")


def dlt_to_mysql(folder: Path, count: int) -> float:
    with _filled_postgresql(folder, count) as source, _database("mysql", folder) as target:
        return _into_table(_dlt(source.url, target), folder, count, target, "loaded.orders")


def _orders(folder: Path, count: int) -> Path:
    """Written once, beside the folders of all runs."""
    path = folder.parent / f"orders-{count}.csv"
    if not path.exists():
        write_orders(path, count)
    return path


@contextmanager
def _database(kind: str, folder: Path) -> Iterator[Database]:
    """On a fresh server that syncs each commit."""
    (folder / kind).mkdir()
    with Server(kind, folder / kind, durable=True) as server, server.database() as database:
        yield database


@contextmanager
def _filled_postgresql(folder: Path, count: int) -> Iterator[Database]:
    with _database("postgresql", folder) as source:
        source.run(
            f"CREATE TABLE orders ({ORDERS.format(time='timestamp')})",
            f"COPY orders FROM '{_orders(folder, count)}' (FORMAT csv, HEADER)",
            "VACUUM ANALYZE orders",
        )
        yield source


def _into(target: Database) -> dict[str, str]:
    return {"url": target.url, "table": "orders"}


def _flow(folder: Path, **steps: Any) -> list[object]:
    spec = {"queue": "bench", "steps": [{"name": kind.lower(), kind: step} for kind, step in steps.items()]}
    flow = {
        "apiVersion": "headrace.dev/v1alpha1",
        "kind": "Flow",
        "metadata": {"name": "bench"},
        "spec": spec,
    }
    (folder / "flow.yaml").write_text(json.dumps(flow))
    return [sys.executable, "-m", "headrace.cli", "test", "-f", "flow.yaml", "-o", "json"]


def _dlt(source: object, target: Database) -> list[object]:
    return [peer_tools.python(), peer_tools.PEERS / "with_dlt.py", source, target.url]


def _into_jsonl(command: Sequence[object], folder: Path, count: int) -> float:
    took = _timed(command, folder)
    with (folder / "out.jsonl").open("rb") as lines:
        expect("lines", sum(1 for _ in lines), count - count // 4)
    return count / took


def _into_table(command: Sequence[object], folder: Path, count: int, target: Database, table: str) -> float:
    took = _timed(command, folder)
    expect("rows", target.rows(f"SELECT count(*), sum(id) FROM {table}"), [(count, count * (count + 1) // 2)])
    return count / took


def _timed(command: Sequence[object], folder: Path) -> float:
    began = time.perf_counter()
    peer_tools.run(command, folder)
    return time.perf_counter() - began
