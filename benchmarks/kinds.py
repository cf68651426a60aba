"""Each kind of queue beside a plain nats-py worker and BullMQ, at three sizes, with every write synced.

python -m benchmarks.kinds [KIND...]
"""

import asyncio
import json
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import uvloop

from benchmarks import peer_queues, peer_tools
from benchmarks.our_queue import is_empty
from benchmarks.workload import PAD, expect, scratch
from hack.nats import Nats
from hack.process import Process
from headrace.broker.nats.stream import Outgoing, Stream, once_by
from headrace.broker.queue.intake import NewJob
from headrace.spec.runs import moment
from tests.support.rig import Rig

SIZES = (1_000, 10_000, 100_000)
AT_ONCE = 100


@dataclass(frozen=True)
class Kind:
    batch: int = 0
    keys: int = 0
    delay: float = 0
    ids: bool = False
    per_second: int = 0
    forward: bool = False  # Each job publishes one.
    pods: int = 1
    servers: int = 1

    @property
    def in_bullmq(self) -> bool:
        """Its keys and batches are not in the free edition."""
        return not (self.batch or self.keys) and self.pods == self.servers == 1


KINDS = {
    "plain": Kind(),
    "1000-keys": Kind(keys=1000),
    "one-key": Kind(keys=1),
    "ids": Kind(ids=True),
    "batches": Kind(batch=100),
    "delayed": Kind(delay=0.1),
    "rate-limit": Kind(per_second=20_000),
    "publishing": Kind(forward=True),
    "two-pods": Kind(pods=2),
    "three-servers": Kind(servers=3),
}


async def headrace(rig: Rig, kind: Kind, count: int) -> float:
    limit = {"rateLimit": {"jobs": kind.per_second}} if kind.per_second else {}
    await rig.queue(workers=AT_ONCE, workersPerPod=AT_ONCE // kind.pods, **limit)
    await rig.queue("next")
    split = [{"split": {"items": "message"}}] if kind.batch else []
    forward = [{"publish": {"queue": "next"}}] if kind.forward else []
    trigger = {"consume": {"batch": {"size": kind.batch}} if kind.batch else {}}
    await rig.flow(*split, *forward, {"map": {"fields": {"id": "message.id"}}}, trigger=trigger)
    await rig.pods(kind.pods)
    jobs = _jobs(kind, count)
    storage = rig.store.queue("q")
    last_seq, began = (await storage.backlog.extent()).last_seq + count, time.perf_counter()
    await rig.store.submit("q", jobs)
    await _emptied(storage.backlog, last_seq)
    while not await is_empty(storage):
        await asyncio.sleep(0.005)
    took = time.perf_counter() - began
    records = await rig.journal(queue="q")
    expect("outcomes", {record.outcome for record in records}, {"Completed"})
    expect("jobs run", sum(record.steps[-1]["out"] for record in records), count)
    expect("jobs published", (await rig.facts("next")).waiting, count * kind.forward)
    return count / took


async def plain(rig: Rig, kind: Kind, count: int) -> float:
    """Its jobs are published as ours are, in atomic batches."""
    backlog, records, published = (Stream(rig.connection, name, name) for name in ("jobs", "records", "next"))
    await backlog.ensure(kind.servers, retention="workqueue", allow_msg_schedules=True)
    for stream in (records, published):
        await stream.ensure(kind.servers, subjects=[stream.name])
    options = {name: getattr(kind, name) for name in ("batch", "keys", "per_second", "forward")}
    script = peer_tools.PEERS / "plain_queue.py"
    command = [sys.executable, script, rig.nats.url, json.dumps(options | {"at_once": AT_ONCE // kind.pods})]
    with ExitStack() as workers:
        for log in (rig.folder / f"plain-{number}.log" for number in range(kind.pods)):
            workers.enter_context(Process(command, log, ready=lambda log=log: "ready" in log.read_text()))
        jobs, began = _jobs(kind, count), time.perf_counter()
        await backlog.append_all(_plain_message(number, job) for number, job in enumerate(jobs))
        await _emptied(backlog, count)
        took = time.perf_counter() - began
    expect("jobs published", (await published.extent()).messages, count * kind.forward)
    return count / took


def bullmq(folder: Path, kind: Kind, count: int) -> float:
    limiter = {"max": kind.per_second // 100, "duration": 10} if kind.per_second else None
    options = {"delay": kind.delay * 1000, "ids": kind.ids, "limiter": limiter, "forward": kind.forward}
    return peer_queues.bullmq_through(folder, count, at_once=AT_ONCE, options=options)


def _jobs(kind: Kind, count: int) -> list[NewJob]:
    return [
        NewJob(
            b'{"id":%d,"pad":"%s"}' % (number, PAD.encode()),
            key=str(number % kind.keys) if kind.keys else None,
            id=str(number) if kind.ids else None,
            delay=kind.delay,
        )
        for number in range(count)
    ]


def _plain_message(number: int, job: NewJob) -> Outgoing:
    subject, body = f"due.{job.key}", bytes(job.message)
    if not job.delay:
        return Outgoing(subject, body, once_by(job.id) if job.id else "")
    due = moment(time.time() + job.delay).isoformat()
    return Outgoing(
        f"at.{number}", body, f"Nats-Schedule: @at {due}\r\nNats-Schedule-Target: jobs.{subject}\r\n"
    )


async def _emptied(backlog: Stream, last_seq: int) -> None:
    while (held := await backlog.extent()).messages or held.last_seq < last_seq:
        await asyncio.sleep(0.005)


async def _on_fresh_nats(
    measure: Callable[[Rig, Kind, int], Awaitable[float]], kind: Kind, count: int
) -> float:
    with scratch() as folder, Nats(Path(folder), kind.servers, "always") as nats:
        async with Rig(nats, Path(folder)) as rig:
            return await measure(rig, kind, count)


def _cell(kind: Kind, count: int) -> str:
    ours, theirs = (uvloop.run(_on_fresh_nats(measure, kind, count)) for measure in (headrace, plain))
    ratios = [ours / theirs]
    if kind.in_bullmq:
        with scratch() as folder:
            ratios.append(ours / bullmq(Path(folder), kind, count))
    return f"{ours:,.0f} ({'; '.join(f'{ratio:.2f}' for ratio in ratios)})"


def main(names: list[str]) -> None:
    print("| Jobs a second (ratio to the plain worker; to BullMQ) |", *(f"{size:,} |" for size in SIZES))
    print("|---|" + "---:|" * len(SIZES))
    for name in names or KINDS:
        print(f"| `{name}` |", *(f"{_cell(KINDS[name], size)} |" for size in SIZES), flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
