"""Made the data in `format1/`, with the code of release 0.1. Run from a checkout of that release:

PYTHONPATH=$PWD/runtime:$PWD python PATH/make_format1.py FOLDER

`streams/` holds two queues whose dispatchers died with their work unsaved or half saved, and `expected.json`
what that release found in them when it recovered. `backup.tar` is one of its backups.
"""

import asyncio
import json
import sys
import tempfile
from pathlib import Path

from headrace.broker.access.door import Access, AccessSettings
from headrace.broker.intake import NewJob
from headrace.broker.stream import extents

from hack.nats import Nats
from hack.process import Process
from headrace.broker import snapshot
from headrace.broker.access import accounts
from headrace.broker.access.keys import Keys, new_seed
from headrace.broker.backup import save
from headrace.broker.formats import QueueEntry
from tests.support.rig import Rig
from tests.support.waiting import eventually

DECADE = 3650 * 86_400
CHECK = {"map": {"fields": {"total": "message.price * 2"}}}
SPEC = {"workers": 2, "workersPerPod": 2, "dedupeWindow": "3650d", "journal": {"keep": "3650d"}}
RESTARTS = {
    "dies": {"attempts": 0},
    "blocks": {"attempts": 0, "exhausted": "Block"},
    "retries": {"attempts": 1, "interval": "3650d"},
}
# Once the file `stop-saving` exists, the dispatcher saves nothing, or all but its ledger.
WORKER = """
import os, runpy
from headrace.worker.term import Term
from headrace.broker.line import Line

async def nothing(*_):
    return False

async def save(term, whole=Term._save):
    if not os.path.exists("stop-saving"):
        await whole(term)
    elif term._storage.name == "half-saved":
        term._storage.put_ledger = nothing
        await term._books.save(term._line.done)

Term._save, Line.sweep = save, nothing
runpy.run_module("headrace.worker", run_name="__main__")
"""


async def publish_some(rig, queue, prefix):
    for flow in RESTARTS:
        for key in (None, prefix):
            to = {"queue": queue, "flow": f"{queue}-{flow}", "key": key}
            await rig.publish({"price": 1}, id=f"{prefix}-{flow}-{key}-completes", **to)
            await rig.publish({}, id=f"{prefix}-{flow}-{key}-fails", **to)


async def interrupt(rig, queue):
    await rig.queue(queue, **SPEC)
    for flow, restart in RESTARTS.items():
        await rig.flow(CHECK, name=f"{queue}-{flow}", queue=queue, trigger={"manual": {}}, restart=restart)
    plain = rig.worker(queue)
    plain.kill()
    (folder := rig.folder / queue).mkdir()
    worker = Process([sys.executable, "-c", WORKER], folder / "worker.log", plain.env)
    worker.start()
    await publish_some(rig, queue, "early")
    await rig.until(lambda facts: facts.outcomes.total() == 12, queue)
    (folder / "stop-saving").touch()
    await publish_some(rig, queue, "late")
    await asyncio.sleep(3)
    assert len(await rig.journal(queue=queue)) == 24
    worker.kill()
    to = {"queue": queue, "flow": f"{queue}-dies"}
    await rig.publish({"price": 2}, id="waiting", **to)
    await rig.publish({"price": 3}, id="delayed", delay=DECADE, **to)


async def set_sources(line, sources):
    config = (await line.info())["config"]
    await line.link.api(f"STREAM.UPDATE.{line.name}", config | {"sources": sources})
    return config.get("sources")


async def make_streams(target, folder):
    queues = "unsaved", "half-saved"
    with Nats(folder) as nats:
        async with Rig(nats, folder, "shop") as rig:
            for queue in queues:
                await interrupt(rig, queue)
            # This job comes due, and has yet to get from the timers into the line.
            storage = rig.store.storage.queue("unsaved")
            sources = await set_sources(storage.line, None)
            await rig.publish({"price": 4}, id="due", delay=0.1, queue="unsaved", flow="unsaved-dies")
            await eventually(lambda: storage.timers.get(seq=1, next_by_subj=f"{storage.names.timers}.due.>"))

            (target / "streams").mkdir(parents=True)
            descriptions = {}
            for stream in sorted(await extents(rig.link, "hr.shop.>"), reverse=True):
                with (target / "streams" / f"{stream}.tar.s2").open("wb") as file:
                    descriptions[stream] = await snapshot.take(rig.link, stream, file)
            (target / "streams/streams.json").write_text(json.dumps(descriptions, indent=1) + "\n")

            await set_sources(storage.line, sources)
            for queue in queues:
                await rig.store.put_queue(QueueEntry(queue, 100, SPEC | {"paused": True}), 1)
                rig.worker(queue)
            expected = {}
            for queue in queues:
                facts = await rig.until(lambda facts: facts.outcomes.total() == 24, queue)
                await asyncio.sleep(3)
                jobs = await rig.jobs(queue=queue)
                expected[queue] = {
                    "jobs": sorted([j.id, j.state, j.flow, j.key, j.attempt, j.error] for j in jobs),
                    "outcomes": facts.outcomes,
                    "journal": [[run.job, run.outcome] for run in await rig.journal(queue=queue)],
                }
    (target / "expected.json").write_text(json.dumps(expected) + "\n")


async def make_backup(target, folder):
    seed = new_seed()
    (folder / "auth.conf").write_text(accounts.server_config(Keys(seed)))
    with Nats(folder, accounts=True) as nats:
        access = Access(AccessSettings(nats_url=nats.url), seed, "test")
        await access.directory.prepare(1)
        for uid in ("deleted-namespace", "present-namespace"):
            store = await access.prepare(await access.admit("shop", uid), 1)
            await store.put_queue(QueueEntry("orders", 1, SPEC), 1)
            await store.submit("orders", [NewJob(b"1", id=uid), NewJob(b"2", id="later", delay=DECADE)])
        await store.marks.put("cursor", value=7)
        with (target / "backup.tar").open("wb") as file:
            await save(access, file)
        await access.close()


if __name__ == "__main__":
    for make in (make_streams, make_backup):
        with tempfile.TemporaryDirectory() as temporary:
            asyncio.run(make(Path(sys.argv[1]), Path(temporary)))
