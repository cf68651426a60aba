"""The queue cases for BullMQ, taskiq and Celery, each on a fresh Redis."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from benchmarks import peer_tools
from benchmarks.workload import PAD, PAUSE, slowest_percent
from hack.process import Process, free_port, listens
from hack.tools import conda_prefix


def bullmq_drain(folder: Path, count: int, *, at_once: int, synced: bool) -> float:
    return count / float(_bullmq(folder, "drain", count, at_once, synced=synced))


def bullmq_through(folder: Path, count: int, *, at_once: int, options: dict[str, Any]) -> float:
    """From the first job added to the last one done, with every write synced."""
    return count / float(_bullmq(folder, "through", count, at_once, synced=True, options=options))


def bullmq_enqueue(folder: Path, count: int) -> float:
    return count / float(_bullmq(folder, "enqueue", count))


def bullmq_latency(folder: Path, count: int) -> float:
    return slowest_percent(_bullmq(folder, "latency", count))


def python_drain(folder: Path, count: int, *, script: str) -> float:
    command = [peer_tools.python(), peer_tools.PEERS / script]
    with _redis(folder, synced=False) as port:
        settings = {"PORT": port, "COUNT": count, "AT_ONCE": 100, "PAD": PAD}
        return count / float(peer_tools.run(command, folder, settings))


def _bullmq(folder: Path, *task: object, synced: bool = False, options: object = None) -> Any:
    command = peer_tools.bullmq()
    settings = {"PAD": PAD, "PAUSE": PAUSE, "OPTIONS": json.dumps(options or {})}
    with _redis(folder, synced=synced) as port:
        return json.loads(peer_tools.run([*command, port, *task], folder, settings))


@contextmanager
def _redis(folder: Path, *, synced: bool) -> Iterator[int]:
    """With its append-only file, and with no snapshots or rewrites to slow it down."""
    port = free_port()
    settings = {
        "bind": "127.0.0.1",
        "port": str(port),
        "appendonly": "yes",
        "appendfsync": "always" if synced else "everysec",
        "auto-aof-rewrite-percentage": "0",
        "save": "",
    }
    options = [part for name, value in settings.items() for part in (f"--{name}", value)]
    server = conda_prefix("redis-server=8") / "bin/redis-server"
    with Process([server, *options], folder / "redis.log", ready=lambda: listens(port)):
        yield port
