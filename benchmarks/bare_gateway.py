"""The baseline of each gateway route: an aiohttp handler that makes the NATS calls which the job needs.

It takes no token, checks nothing, stops no worker and does all in one request. Each has its route's name.
Only a dispatcher may remove a queue's jobs, so the handlers that remove any work on plain copies.
"""

import hmac
import secrets
import sys
import time
from pathlib import Path
from typing import Any

import uvloop
from aiohttp import web
from msgspec import Raw
from msgspec.json import decode, encode

from headrace.broker.access.auth import Access, AccessSettings
from headrace.broker.cluster import rpc
from headrace.broker.formats import Envelope
from headrace.broker.nats.stream import Outgoing, Stream, extents
from headrace.broker.queue.events import read_entry
from headrace.broker.queue.journal import EVENTS
from headrace.broker.store import Store
from headrace.gateway.server import application

SIGNING_KEY = b"benchmark"


def plain_copy(store: Store, name: str) -> Stream:
    return Stream(store.storage.connection, f"plain_{name}", f"plain.{name}")


class Bare:
    """Answers one request."""

    def __init__(self, store: Store, request: web.Request, body: bytes) -> None:
        self.store, self.request, self.query, self.body = store, request, request.query, body
        self.flow = request.match_info.get("flow")
        name = store.catalog.flow(self.flow).queue if self.flow else request.match_info.get("queue")
        self.queue = store.queue(name or self.query.get("queue", "done"))
        self.backlog, self.keys = self.queue.backlog, self.queue.keys

    async def live(self) -> Any:
        return "ok"

    ready = describe = live

    async def publish(self) -> Any:
        prefix, now, lines = secrets.token_hex(8), time.time(), self.body.splitlines()
        ids = [f"{prefix}{number:x}" for number in range(len(lines))]
        jobs = (encode(Envelope(id, now, Raw(line))) for id, line in zip(ids, lines, strict=True))
        await self.backlog.append_all(Outgoing("-.-", job) for job in jobs)
        return {"stored": len(ids), "jobs": ids}

    start = publish

    async def webhook(self) -> Any:
        if signature := self.request.headers.get("X-Signature"):
            assert hmac.compare_digest(signature, hmac.digest(SIGNING_KEY, self.body, "sha256").hex())
        return await self.publish()

    async def list_queues(self) -> Any:
        return {"queues": await extents(self.queue.connection, f"{self.store.storage.root}.>")}

    async def get_queue(self) -> Any:
        return [await self.backlog.extent(), await self.queue.delayed.extent(), await self.in_force()]

    async def in_force(self) -> Any:
        summary = await self.queue.kv.stream.last(self.keys.summary)
        return summary and Raw(summary.body)

    async def progress(self) -> Any:
        return [Raw(it.body) for it in (await self.queue.kv.read_stale(f"{self.keys.live}.>")).values()]

    async def list_jobs(self) -> Any:
        text = self.query.get("contains", "").encode()
        if "where" not in self.query and not text:
            page = await self.backlog.page(">", size=100)
            return {"jobs": [Raw(job.body) for job in page]}
        found = []
        async for page in self.backlog.scan(">"):
            if text:
                found += [Raw(job.body) for job in page if text in job.body.lower()]
            else:
                found += [Raw(job.body) for job in page if decode(job.body)[3]["id"] == 0]
        return {"jobs": found}

    async def purge(self) -> Any:
        return await self.queue.connection.api(f"STREAM.PURGE.{plain_copy(self.store, self.queue.name).name}")

    async def cancel(self) -> Any:
        id, jobs = encode(decode(self.body)["id"]), plain_copy(self.store, self.queue.name)
        async for page in jobs.scan(">"):
            for job in page:
                if id in job.body:
                    return await jobs.delete(job.seq)
        raise web.HTTPNotFound

    async def redrive(self) -> Any:
        source, count = plain_copy(self.store, self.queue.name), 0
        target = self.store.queue(decode(self.body).get("to") or self.queue.name)
        async for page in source.scan(">"):
            await target.backlog.append_all(Outgoing("-.-", job.body) for job in page)
            count += len(page)
        await self.purge()
        return {"redriven": count}

    async def search_journal(self) -> Any:
        job, outcome, records = self.query.get("job"), self.query.get("outcome"), []
        journal, subject = self.queue.journal, EVENTS
        end, size = (await journal.extent()).last_seq + 1, 100 if job or outcome else 2
        while end > 1 and len(records) < 100:
            start = max(1, end - size)
            for entry in reversed(await journal.page(subject, start, end - start)):
                attempts = reversed(read_entry(entry.body).attempts())
                records += [it for it in attempts if job in (None, it.job) and outcome in (None, it.outcome)]
            end = start
        return {"records": records[:100]}

    follow_journal = search_journal

    async def result(self) -> Any:
        newest = await self.queue.journal.last(EVENTS)
        return next(it for it in read_entry(newest.body).attempts() if it.job == self.query["job"])

    async def trial(self) -> Any:
        [lease] = await self.queue.kv.read_stale(f"{self.keys.leases}.*")
        trial = rpc.TestRun(self.flow, encode(decode(self.body)["input"]), b"null", 100, False)
        return Raw(await rpc.call(self.queue, lease.rpartition(".")[2], trial, bytes))

    async def get_state(self) -> Any:
        return await self.store.state.get(self.flow, "read")

    async def set_state(self) -> Any:
        return await self.store.state.put(self.flow, "read", value=decode(self.body or b"null"))

    reset_state = set_state

    async def notifications(self) -> Any:
        notices = self.store.storage.notices
        page = await notices.page("*", (await notices.extent()).last_seq - 99)
        return {"notifications": [Raw(notice.body) for notice in reversed(page)]}

    async def rotate(self) -> Any:
        _, revision = await self.queue.kv.get("rotated", float)
        return await self.queue.kv.put("rotated", time.time(), revision)


def routes() -> dict[str, tuple[str, str]]:
    """The method and path of all that the gateway serves, by the name of its handler."""
    served = (route for route in application(None).router.routes() if route.method not in ("HEAD", "*"))
    return {it.name or it.handler.__name__: (it.method, it.resource.canonical) for it in served}


async def bare_application(namespace: str) -> web.Application:
    access = await Access.open(AccessSettings(), Path("seed").read_text(), name="bare")
    store = await access.store(await access.directory.get(namespace))
    app = web.Application(client_max_size=16 << 20)
    for name, (method, path) in routes().items():

        async def handle(request: web.Request, work: Any = getattr(Bare, name)) -> web.Response:  # noqa: B008
            return web.Response(body=encode(await work(Bare(store, request, await request.read()))))

        app.router.add_route(method, path, handle)
    return app


if __name__ == "__main__":
    app, port = bare_application(sys.argv[1]), int(sys.argv[2])
    web.run_app(app, host="127.0.0.1", port=port, access_log=None, loop=uvloop.new_event_loop())
