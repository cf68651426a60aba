"""`python -m benchmarks.strain [CASE]...`."""

import asyncio
import statistics
import time
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from itertools import pairwise
from pathlib import Path

import click
import psutil
import uvloop

from benchmarks.workload import PAD, PAUSE, expect, scratch, slowest_percent
from hack.nats import Nats
from hack.process import Process
from headrace.broker.cluster.lease import LEASE_SECONDS, living_pods
from headrace.broker.formats import Leader
from headrace.broker.layout import birth_in
from headrace.broker.nats.stream import batches
from headrace.broker.queue.events import read_entry
from headrace.broker.queue.intake import NewJob
from headrace.broker.queue.journal import EVENTS
from headrace.broker.queue.listing import list_jobs
from headrace.spec.runs import JobState, Outcome
from tests.support.receiver import Receiver
from tests.support.rig import Rig, post
from tests.support.waiting import eventually

MAP = {"map": {"fields": {"id": "message.id"}}}
BLOCKED_KEYS, HEALTHY_KEYS = 3, 1000
CANCELS = 20
PATIENCE = 900  # seconds


async def backlog(rig: Rig, count: int) -> None:
    await rig.queue("other")
    await rig.flow(MAP, name="other", queue="other")
    await rig.pods(1, "other")
    await rig.queue(workers=4, workersPerPod=4, maxWaiting=2 * count)
    await rig.flow({"wait": {"duration": "10ms"}})
    (worker,) = await rig.pods(1)
    print(f"an idle worker: {_memory(worker)} MiB; another queue's latency: {await _latency(rig)}")
    refs = await _submit(rig, map(_job, range(count)))
    print(f"with {count:,} jobs waiting, and four workers at them")
    print(f"  the worker: {_memory(worker)} MiB; another queue's latency: {await _latency(rig)}")
    for where, cursor in (("front", None), ("end", f"{birth_in(refs[-1000]):x}")):
        print(f"  a page of 100 jobs from the {where}: {await _took(_page(rig, cursor))}")
    print(f"  the counts for the status: {await _took(rig.facts())}")
    await rig.queue(workers=4, workersPerPod=4, paused=True)
    facts = await rig.until(lambda facts: not facts.working)
    expect("waiting and completed jobs", facts.waiting + facts.outcomes.total(), count)
    print(f"  a purge: {await _took(rig.purge())}")


async def interruptions(rig: Rig, _: int) -> None:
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


async def blocked_keys(rig: Rig, count: int) -> None:
    """Every other job has a blocked key. The baseline is a queue with only the rest."""
    healthy = count // 2

    def jobs(blocked: bool) -> Iterable[NewJob]:
        for id in range(healthy):
            if blocked:
                key = f"blocked-{id % BLOCKED_KEYS}"
                yield NewJob(b"{}", key) if id < BLOCKED_KEYS else _job(id, key)
            yield _job(id, str(id % HEALTHY_KEYS))

    alone, _ = await _drain(rig, "alone", jobs(blocked=False), healthy)
    beside, sizes = await _drain(rig, "beside", jobs(blocked=True), healthy)
    await rig.counts("beside", blocked=BLOCKED_KEYS, waiting=healthy - BLOCKED_KEYS)
    print(f"{healthy:,} jobs alone: {alone:,.0f} a second; beside as many of blocked keys: ", end="")
    print(f"{beside:,.0f} ({beside / alone:.2f})")
    print(
        "  MiB stored at the start, after each quarter, and 5 s later:",
        *(f"{it / 2**20:.1f}" for it in sizes),
    )


async def lost_pod(rig: Rig, _: int, *, dispatcher: bool) -> None:
    """From the loss until its lease has expired and its jobs have gone to the others."""
    size = {"workers": 8, "workersPerPod": 2}
    await rig.queue(**size)
    await rig.flow({"wait": {"duration": "10ms"}})
    workers, storage = {it.env["HEADRACE_POD"]: it for it in await rig.pods(4)}, rig.store.queue("q")
    refs = await _submit(rig, map(_job, range(50_000)))
    await rig.until(lambda facts: facts.outcomes.total() > 1000)
    leader, _ = await storage.kv.get(storage.keys.leader, Leader)
    pods = {lease: report.pod for lease, report in (await living_pods(storage)).items()}
    lost = leader.lease if dispatcher else min(pods.keys() - {leader.lease})

    began = time.time()
    workers[pods.pop(lost)].kill()
    await rig.flow({"wait": {"duration": "11ms"}})
    await asyncio.gather(rig.queue(**size, maxWaiting=100_000), rig.cancel(refs[-1]))
    await asyncio.sleep(began + LEASE_SECONDS + 5 - time.time())
    ended = time.time()
    await asyncio.sleep(1)  # for the records of the last starts

    starts = await _starts(rig)
    pause = max(_gap(starts[lease], began, ended) for lease in pods)
    print(f"one of four pods is lost, {'the dispatcher' if dispatcher else 'a follower'}, ", end="")
    print(f"then come two edits and a cancel: the others pause for at most {pause:.2f} s")


async def cancels(rig: Rig, count: int) -> None:
    """Each is by ref, of the last job. Gaps are those of a serial queue at full speed."""
    await rig.queue(paused=True, maxWaiting=2 * count + 1000)
    await rig.flow(MAP)
    await rig.pods(1)
    for waiting, more in ((100, 100), (count, count - 100)):
        refs = await _submit(rig, map(_job, range(more + CANCELS)))
        spans = [await _span(rig.cancel(refs.pop())) for _ in range(CANCELS)]
        await rig.counts(waiting=waiting)
        print(
            f"a cancel with {waiting:,} jobs waiting takes {_spread([end - start for start, end in spans])}"
        )

    await rig.queue(maxWaiting=2 * count)
    await rig.until(lambda facts: facts.outcomes.total())
    cancelling, quiet = [], []
    for _ in range(CANCELS):
        cancelling.append(span := await _span(rig.cancel(refs.pop())))
        await asyncio.sleep(0.02)
        quiet.append((now := time.time(), now + span[1] - span[0]))
        await asyncio.sleep(span[1] - span[0] + 0.02)
    await rig.queue(paused=True)
    await rig.until(lambda facts: not facts.working)
    (starts,) = (await _starts(rig)).values()
    expect("the queue was busy throughout", starts[-1] > quiet[-1][1], True)
    for when, spans in (("during a cancel", cancelling), ("in as long a time without one", quiet)):
        print(f"  the longest gap in starts {when}: {_spread([_gap(starts, *span) for span in spans])}")


def _job(id: int, key: str | None = None) -> NewJob:
    return NewJob(b'{"id":%d,"pad":"%s"}' % (id, PAD.encode()), key)


async def _submit(rig: Rig, jobs: Iterable[NewJob], queue: str = "q") -> list[str]:
    """Returns their refs."""
    pages = batches(jobs, lambda job: len(job.message), most_items=5000)
    return [receipt.ref for page in pages for receipt in await rig.store.submit(queue, page)]


async def _drain(rig: Rig, queue: str, jobs: Iterable[NewJob], healthy: int) -> tuple[float, list[int]]:
    """Healthy jobs a second, and the bytes of the queue's jobs along the way."""
    spec = {"workers": 100, "workersPerPod": 100, "maxWaiting": 4 * healthy}
    await rig.queue(queue, paused=True, **spec)
    await rig.flow(MAP, name=queue, queue=queue, restart={"attempts": 0, "exhausted": "Block"})
    await _submit(rig, jobs, queue)
    (worker,), storage = await rig.pods(1, queue), rig.store.queue(queue)

    async def stored() -> int:
        return sum([(await stream.extent()).bytes for stream in (storage.backlog, storage.held)])

    async def completed(count: int) -> bool:
        return (await rig.store.queue_stats(queue))[0].outcomes[Outcome.COMPLETED] >= count

    sizes, began = [await stored()], time.perf_counter()
    await rig.queue(queue, **spec)
    for quarter in range(1, 5):
        await eventually(partial(completed, healthy * quarter // 4), "the healthy jobs", PATIENCE)
        sizes.append(await stored())
    took = time.perf_counter() - began
    await asyncio.sleep(5)
    sizes.append(await stored())
    await asyncio.to_thread(worker.stop)
    return healthy / took, sizes


async def _starts(rig: Rig) -> dict[str, list[float]]:
    """When each completed run began, in order, by the lease of its pod."""
    starts = defaultdict(list)
    async for page in rig.store.queue("q").journal.scan(EVENTS):
        for entry in (read_entry(stored.body) for stored in page):
            for attempt in entry.attempts():
                if attempt.outcome is Outcome.COMPLETED:
                    starts[entry.lease].append(attempt.started_at)
    return {lease: sorted(times) for lease, times in starts.items()}


def _gap(starts: list[float], began: float, ended: float) -> float:
    """The longest between two starts that reaches into this span, or from the last start to its end."""
    around = starts[max(0, bisect_left(starts, began) - 1) : bisect_right(starts, ended) + 1]
    return max(later - earlier for earlier, later in pairwise([min(began, around[0]), *around, ended]))


async def _span(work: Awaitable[object]) -> tuple[float, float]:
    began = time.time()
    await work
    return began, time.time()


def _spread(seconds: list[float]) -> str:
    return f"{1000 * statistics.median(seconds):.1f} ms in the median, {1000 * max(seconds):.1f} ms at most"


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
    jobs = list_jobs(rig.store.queue("q"), rig.store.catalog, JobState.WAITING, cursor)
    for _ in range(100):
        await anext(jobs)


async def _took(work: Awaitable[object]) -> str:
    began = time.perf_counter()
    await work
    return f"{1000 * (time.perf_counter() - began):.0f} ms"


def _memory(process: Process) -> int:
    return psutil.Process(process.pid).memory_info().rss >> 20


CASES: dict[str, Callable[[Rig, int], Awaitable[None]]] = {
    "backlog": backlog,
    "interruptions": interruptions,
    "blocked-keys": blocked_keys,
    "lost-follower": partial(lost_pod, dispatcher=False),
    "lost-dispatcher": partial(lost_pod, dispatcher=True),
    "cancels": cancels,
}


@click.command()
@click.argument("names", metavar="[CASE]...", nargs=-1, type=click.Choice(list(CASES)))
@click.option(
    "--jobs", default=1_000_000, show_default=True, type=click.IntRange(10_000), help="In a long backlog."
)
def main(names: tuple[str, ...], jobs: int) -> None:
    """How a queue behaves with a long backlog, blocked keys, lost pods and cancels. Every write is synced."""

    async def run(name: str) -> None:
        with scratch() as folder, Nats(Path(folder), sync="always") as nats:
            async with Rig(nats, Path(folder)) as rig:
                await CASES[name](rig, jobs)

    for name in names or CASES:
        uvloop.run(run(name))


if __name__ == "__main__":
    main()
