"""`python -m benchmarks.routes [SIZE]...`."""

import hmac
import statistics
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import click
import uvloop
from msgspec import Raw
from msgspec.json import decode, encode

from benchmarks.bare_gateway import SIGNING_KEY, plain_copy, routes
from benchmarks.comparison import Times, only_option, print_times, sizes_argument
from benchmarks.our_queue import is_empty
from benchmarks.workload import PAD, expect, scratch
from hack.cluster import REPOSITORY
from hack.process import Process, free_port, listens
from headrace.broker.formats import Envelope, RaisedNotice
from headrace.broker.nats.stream import Outgoing
from headrace.broker.queue.intake import NewJob
from headrace.client.client import BATCH_MESSAGES
from headrace.dispatch.control import Control
from headrace.spec.runs import JobState
from tests.support.gateway import Team, new_team, running_gateway
from tests.support.waiting import eventually

SECONDS_PER_CASE = 0.2  # A case is repeated until it has had this long.
WORKERS = {"workers": 100, "workersPerPod": 100}
VERIFY = {"header": "X-Signature", "secretKeyRef": {"name": "hook", "key": "key"}}
READ = {"name": "read", "readSql": {"url": "sqlite:///shop.db", "query": "select 1 id", "cursor": ["id"]}}


@dataclass
class Case:
    route: str
    label: str = ""
    name: str = "long"  # of the queue or the flow
    query: dict[str, Any] = field(default_factory=dict)
    bodies: list[Any] = field(default_factory=lambda: [None])  # a request for each
    headers: dict[str, str] = field(default_factory=dict)
    counted: tuple[str, int] | None = None  # a field of the answers, and what it must add up to
    paged: bool = False
    before: Callable[[Any], Awaitable[object]] | None = None  # not timed


async def cases(team: Team, size: int) -> list[Case]:
    """Fills the namespace: `size` jobs wait in `long` and have run in `done`; an idle queue per 1,000."""
    lines = [encode({"id": id, "pad": PAD}) for id in reversed(range(size))]
    file = [b"\n".join(lines[at : at + BATCH_MESSAGES]) for at in range(0, size, BATCH_MESSAGES)]

    async def add(queue: str, messages: list[bytes]) -> list[str]:
        ids = [job.id for job in await team.store.submit(queue, [NewJob(message) for message in messages])]
        jobs = (Envelope(id, time.time(), Raw(message)) for id, message in zip(ids, messages, strict=True))
        await plain_copy(team.store, queue).append_all(Outgoing("job", encode(job)) for job in jobs)
        return ids

    async def fill(queue: str, count: int = size) -> list[str]:
        await (copy := plain_copy(team.store, queue)).drop()
        await copy.ensure(1)
        async with Control(team.store, queue) as control:
            await control.purge([JobState.WAITING, JobState.DEAD])
        return await add(queue, lines[:count])

    async def settled(queue: str, count: int) -> bool:
        stats, _ = await team.store.queue_stats(queue)
        return stats.outcomes.total() >= count and await is_empty(team.store.queue(queue))

    async def all_dead() -> bool:
        stats, _ = await team.store.queue_stats("failing")
        return stats.dead == size // 10 and not (await team.store.queue("failing").backlog.extent()).messages

    async def add_last(case: Case) -> None:
        case.bodies = [{"id": (await add("long", [b'{"id":-1}']))[0]}]

    async def bury(_: Case) -> None:
        await fill("failing", size // 10)
        await team.put_queue("failing", **WORKERS)
        await eventually(all_dead)
        await team.put_queue("failing", paused=True, **WORKERS)

    await fill("long")
    oldest = (await fill("done"))[0]
    await eventually(lambda: settled("done", size))
    [newest] = await fill("done", 1)
    await eventually(lambda: settled("done", size + 1))
    for _ in range(min(size, 1000)):
        await team.store.notices.add(RaisedNotice(time.time(), "done", oldest, "Completed", "event", "done"))

    one, page, every = [lines[0]], min(size, 100), {"all": True}
    signed = {"X-Signature": hmac.digest(SIGNING_KEY, lines[0], "sha256").hex()}
    plain_hook, signed_hook = ({"token": team.token(f"webhook.{flow}")} for flow in ("hook", "signed"))
    lined, stored, found = {"Content-Type": "application/jsonl"}, ("stored", 1), ("jobs", 1)
    done, move, none = {"queue": "done"}, [every | {"to": "sink"}], ("records", 0)
    return [
        *(Case(route) for route in ("live", "ready", "describe", "list_queues", "get_queue")),
        Case("publish", "one", "orders", bodies=one, counted=stored),
        Case("publish", "a file", "sink", bodies=file, headers=lined, counted=("stored", size)),
        Case("start", name="hook", bodies=[{"input": 1}], counted=stored),
        Case("webhook", "unsigned", "hook", plain_hook, one, counted=stored),
        Case("webhook", "signed", "signed", signed_hook, one, signed, counted=stored),
        Case("in_force", query={"generation": 1}),
        Case("list_jobs", "a page", counted=("jobs", page)),
        Case("list_jobs", "where", query={"where": "message.id == 0"}, counted=found, paged=True),
        Case("list_jobs", "contains", query={"contains": '"id":0,'}, counted=found, paged=True),
        Case("cancel", "the last", before=add_last),
        Case("purge", name="sink", bodies=[{}], counted=("purged", size), before=lambda _: fill("sink")),
        Case("redrive", "a tenth, dead", "failing", {}, [every], {}, ("redriven", size // 10), True, bury),
        Case("redrive", "a tenth, moved", "orders", {}, move, {}, ("redriven", size // 10), True,
             lambda _: fill("orders", size // 10)),
        Case("search_journal", "a page", counted=("records", page)),
        Case("search_journal", "job", query=done | {"job": oldest}, counted=("records", 1), paged=True),
        Case("search_journal", "outcome", query=done | {"outcome": "Failed"}, counted=none, paged=True),
        Case("follow_journal", "the first line", query=done | {"last": 100}, counted=("records", page)),
        Case("result", name="done", query={"job": newest}),
        Case("progress", name="done"),
        Case("trial", name="done", bodies=[{"input": {"id": 1}}]),
        Case("set_state", name="sync", bodies=[{"id": 7}]),
        Case("get_state", name="sync"),
        Case("reset_state", name="sync"),
        Case("notifications", counted=("notifications", page)),
        Case("rotate", bodies=[{"key": "view", "grace": "0s"}]),
    ]  # fmt: skip


async def declare(team: Team, idle_queues: int) -> None:
    for queue in ("long", "sink", *(f"idle-{number}" for number in range(idle_queues))):
        await team.put_queue(queue)
    for queue, field_read in (("done", "message.id"), ("failing", "message.missing")):
        await team.put_queue(queue, paused=queue == "failing", **WORKERS)
        steps = [{"name": "work", "map": {"fields": {"id": field_read}}}]
        await team.put_flow(queue, queue=queue, trigger={"consume": {}}, steps=steps)
    await team.put_flow("hook", trigger={"webhook": {}})
    await team.put_flow("signed", trigger={"webhook": {"verify": VERIFY}})
    await team.put_flow("sync", steps=[READ])
    await team.access.set_signing_keys(team.tenant, {"signed": SIGNING_KEY})


async def seconds(team: Team, case: Case, method: str, url: str) -> float:
    if case.before:
        await case.before(case)
    headers, total = {"Authorization": f"Bearer {team.token()}"} | case.headers, 0
    began = time.perf_counter()
    for body in case.bodies:
        query = case.query
        while True:
            data = body if isinstance(body, bytes | None) else encode(body)
            async with team.session.request(method, url, params=query, data=data, headers=headers) as reply:
                text = await (
                    reply.content.readline(max_line_length=1 << 20) if "last" in query else reply.read()
                )
            expect(f"the status of {case.route} ({text[:200]!r})", reply.status, 200)
            answer = decode(text) if case.counted or case.paged else {}
            if case.counted:
                total += len(part) if isinstance(part := answer[case.counted[0]], list) else part
            short = case.counted and total < case.counted[1]  # A page ends early on a slow machine.
            if not ((case.paged or short) and answer.get("next")):
                break
            cursor = {"cursor": answer["next"]}
            query, body = (query | cursor, body) if method == "GET" else (query, body | cursor)
    took = time.perf_counter() - began
    if case.counted:  # After a short page, the next is a whole one.
        expect(
            f"what {case.route} counted",
            total if case.paged else min(total, case.counted[1]),
            case.counted[1],
        )
    return took


async def measure(team: Team, folder: Path, size: int, only: str, times: Times) -> None:
    await declare(team, size // 1000)
    port, served = free_port(), routes()
    command = [sys.executable, "-m", "benchmarks.bare_gateway", team.name, str(port)]
    settings = {"HEADRACE_NATS_URL": team.gateway.nats.url, "PYTHONPATH": str(REPOSITORY)}
    with ExitStack() as running:
        running.enter_context(Process(command, folder / "bare.log", settings, lambda: listens(port)))
        for queue in ("done", "failing"):
            running.enter_context(team.worker(folder, queue))
        every = await cases(team, size)
        expect("routes without a case", served.keys() - {case.route for case in every}, set())
        for case in every:
            if only not in (title := f"{case.route}, {case.label}".strip(", ")):
                continue
            method, path = served[case.route]
            path = path.format(namespace=team.name, queue=case.name, flow=case.name, step="read")
            urls, pairs = (team.gateway.url + path, f"http://127.0.0.1:{port}{path}"), []
            deadline = time.monotonic() + SECONDS_PER_CASE
            while not pairs or time.monotonic() < deadline:
                pairs.append([await seconds(team, case, method, url) for url in urls])
            times.setdefault(title, []).append(tuple(map(statistics.median, zip(*pairs, strict=True))))


@click.command()
@sizes_argument
@only_option
def main(sizes: tuple[int, ...], only: str) -> None:
    """Times each route of the gateway beside a bare handler, on SIZE jobs, with every write synced."""
    times: Times = {}

    async def run(folder: Path, size: int) -> None:
        with running_gateway(folder, sync="always") as gateway:
            async with new_team(gateway) as team:
                await measure(team, folder, size, only, times)

    for size in sizes:
        with scratch() as folder:
            uvloop.run(run(Path(folder), size))
    print_times(sizes, times)


if __name__ == "__main__":
    main()
