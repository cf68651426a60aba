"""How a queue behaves with a million jobs waiting, in a rollout, and when a worker dies.

python -m benchmarks.strain
"""

import asyncio
import statistics
import time
from collections.abc import Awaitable
from itertools import pairwise
from pathlib import Path

import psutil
import uvloop

from benchmarks.workload import PAD, PAUSE, expect, scratch, slowest_percent
from hack.nats import Nats
from hack.process import Process
from headrace.broker.queue.intake import NewJob
from headrace.broker.queue.listing import JobState
from tests.support.receiver import Receiver
from tests.support.rig import Rig, post

BACKLOG = 1_000_000
MAP = {"map": {"fields": {"id": "message.id"}}}


async def backlog(rig: Rig) -> None:
    await rig.queue("other")
    await rig.flow(MAP, name="other", queue="other")
    await rig.pods(1, "other")
    await rig.queue(workers=4, workersPerPod=4, maxWaiting=2 * BACKLOG)
    await rig.flow({"wait": {"duration": "10ms"}})
    (worker,) = await rig.pods(1)
    print(f"an idle worker: {_memory(worker)} MiB; another queue's latency: {await _latency(rig)}")
    for start in range(0, BACKLOG, 5000):
        bodies = (b'{"id":%d,"pad":"%s"}' % (id, PAD.encode()) for id in range(start, start + 5000))
        await rig.store.submit("q", [NewJob(body) for body in bodies])
    print(f"with {BACKLOG:,} jobs waiting, and four workers at them")
    print(f"  the worker: {_memory(worker)} MiB; another queue's latency: {await _latency(rig)}")
    for where, cursor in (("front", None), ("end", f"line:{BACKLOG - 1000}")):
        print(f"  a page of 100 jobs from the {where}: {await _took(_page(rig, cursor))}")
    print(f"  the counts for the status: {await _took(rig.facts())}")
    await rig.queue(workers=4, workersPerPod=4, paused=True)
    facts = await rig.until(lambda facts: not facts.working)
    expect("waiting and completed jobs", facts.waiting + facts.outcomes.total(), BACKLOG)
    print(f"  a purge: {await _took(rig.store.queue('q').purge())}")


async def interruptions(rig: Rig) -> None:
    async with Receiver() as receiver:
        receiver.delay = 0.005
        await rig.queue()
        await rig.flow(post(receiver))
        await rig.publish(*range(50_000))
        (worker,) = await rig.pods(1)
        await receiver.first(50)

        since, (successor,) = len(receiver.times), await rig.pods(1)
        await asyncio.to_thread(worker.stop)
        print(f"a serial queue stands still in a rollout for {await _longest_gap(receiver, since)}")

        since, pod = len(receiver.times), successor.env["HEADRACE_POD"]
        successor.kill()
        restarted = rig.worker(pod=pod)
        print(f"  when its container is killed and restarted, for {await _longest_gap(receiver, since)}")

        await rig.pods(1)
        since = len(receiver.times)
        restarted.kill()
        print(f"  when its pod is lost and another takes over, for {await _longest_gap(receiver, since)}")


async def _longest_gap(receiver: Receiver, since: int) -> str:
    await receiver.first(len(receiver.times) + 200)
    return f"{max(later - earlier for earlier, later in pairwise(receiver.times[since - 1 :])):.2f} s"


async def _latency(rig: Rig) -> str:
    sent = {}
    for id in range(1000):
        now = time.time()
        sent[(await rig.publish({"id": id}, queue="other"))[0].id] = now
        await asyncio.sleep(PAUSE)
    await rig.counts("other")
    records = await rig.journal(queue="other")
    waits = [record.started_at.timestamp() - sent[record.job] for record in records if record.job in sent]
    return f"median {1000 * statistics.median(waits):.1f} ms, 99th percentile {slowest_percent(waits):.1f} ms"


async def _page(rig: Rig, cursor: str | None) -> None:
    jobs = rig.store.queue("q").jobs(JobState.WAITING, cursor)
    for _ in range(100):
        await anext(jobs)


async def _took(work: Awaitable[object]) -> str:
    began = time.perf_counter()
    await work
    return f"{1000 * (time.perf_counter() - began):.0f} ms"


def _memory(process: Process) -> int:
    return psutil.Process(process.pid).memory_info().rss >> 20


async def main() -> None:
    for measure in (backlog, interruptions):
        with scratch() as folder, Nats(Path(folder), sync="always") as nats:
            async with Rig(nats, Path(folder)) as rig:
                await measure(rig)


if __name__ == "__main__":
    uvloop.run(main())
