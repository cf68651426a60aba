"""What is measured, against whom, and the ratio aimed at."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks import data_flows, our_queue, peer_queues

Measure = Callable[[Path, int], float]  # of an empty folder to work in, and how many jobs or rows


@dataclass(frozen=True)
class Contender:
    name: str
    measure: Measure
    count: int  # enough for some seconds of work


@dataclass(frozen=True)
class Case:
    name: str
    unit: str
    target: float
    ours: Contender
    peers: list[Contender]  # the ratio is to the first; the others are context

    def ratio(self, ours: float, theirs: float) -> float:
        """Above 1, Headrace is better."""
        return ours / theirs if self.unit.endswith("/s") else theirs / ours


def _drain(
    name: str,
    target: float,
    at_once: int,
    *,
    step: str = "map",
    synced: bool = False,
    also: tuple[Contender, ...] = (),
) -> Case:
    ours = partial(our_queue.drain, at_once=at_once, step=step, synced=synced)
    bullmq = partial(peer_queues.bullmq_drain, at_once=at_once, synced=synced)
    count = 200_000 if at_once > 1 else 50_000
    return Case(
        name,
        "jobs/s",
        target,
        Contender("Headrace", ours, count),
        [Contender("BullMQ", bullmq, count), *also],
    )


def _pair(name: str, unit: str, target: float, count: int, ours: Measure, peer: str, theirs: Measure) -> Case:
    return Case(name, unit, target, Contender("Headrace", ours, count), [Contender(peer, theirs, count)])


_PYTHON_PEERS = (
    Contender("taskiq", partial(peer_queues.python_drain, script="with_taskiq.py"), 10_000),
    Contender("Celery", partial(peer_queues.python_drain, script="with_celery.py"), 4_000),
)

CASES = [
    _drain("drain-100", 2, at_once=100),
    _drain("drain-1", 2, at_once=1),
    _drain("drain-python", 1, at_once=100, step="python", also=_PYTHON_PEERS),
    _pair("enqueue", "jobs/s", 2, 100_000, our_queue.enqueue, "BullMQ", peer_queues.bullmq_enqueue),
    _pair("latency", "ms", 1, 3_000, our_queue.latency, "BullMQ", peer_queues.bullmq_latency),
    _drain("drain-synced", 2, at_once=100, synced=True),
    _pair("csv-to-jsonl", "rows/s", 2, 2_000_000, data_flows.to_jsonl, "script", data_flows.script_to_jsonl),
    _pair(
        "csv-to-postgresql",
        "rows/s",
        2,
        500_000,
        data_flows.to_postgresql,
        "dlt",
        data_flows.dlt_to_postgresql,
    ),
    _pair("postgresql-to-mysql", "rows/s", 2, 300_000, data_flows.to_mysql, "dlt", data_flows.dlt_to_mysql),
]
