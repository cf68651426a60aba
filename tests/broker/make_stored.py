"""Writes real stored data in today's formats: python -m tests.broker.make_stored FOLDER

Run it into a new folder under tests/broker/stored/ when a format's version changes. Never rewrite an old one.
"""

import asyncio
import json
import sys
import tempfile
from pathlib import Path

from hack.nats import Nats
from headrace.broker.access.tenant import Tenant
from headrace.broker.backup import snapshot
from headrace.broker.formats import encode
from headrace.broker.nats.stream import extents
from tests.support.rig import Rig

DECADE = 3650 * 86_400  # the longest that a spec can ask for; after it, the data begins to run out
CHECK = {"map": {"fields": {"total": "message.price * params.factor"}}}
MANUAL = {"manual": {}}


async def fill(rig):
    await rig.queue(workers=2, workersPerPod=2, dedupeWindow="3650d", journal={"keep": "3650d"})
    policies = {
        "f": {"notify": [{"when": ["Interrupted"], "event": {}}]},
        "blocks": {"trigger": MANUAL, "restart": {"attempts": 0, "exhausted": "Block"}},
        "retries": {"trigger": MANUAL, "restart": {"attempts": 1, "interval": "3650d"}},
    }
    for name, policy in policies.items():
        await rig.flow(CHECK, name=name, parameters={"factor": 1}, **policy)
    await rig.publish({"price": 1}, id="completed")
    await rig.publish({}, id="dead")
    await rig.publish({}, id="blocked", flow="blocks", key="k")
    await rig.publish({}, id="retrying", flow="retries", key="k")
    await rig.publish({}, id="requeued", flow="retries")
    await rig.publish({"price": 2}, id="delayed", delay=DECADE)
    worker = rig.worker()
    await rig.counts(dead=1, blocked=1, delayed=3)
    worker.stop()
    await rig.publish({"price": 3}, id="waiting", flow="blocks", params={"factor": 2}, headers={"a": "b"})
    await rig.store.state.put("f", "read", value={"cursor": [7]})
    await rig.store.marks.put("once", "f", value=True)


async def main(target):
    target.mkdir()
    tenant = Tenant("shop", "uid", "account").rotated("publish", 60)
    (target / "tenant.json").write_bytes(encode(tenant))
    with tempfile.TemporaryDirectory() as folder, Nats(Path(folder)) as nats:
        async with Rig(nats, Path(folder), "shop") as rig:
            await fill(rig)
            await asyncio.sleep(61)  # Tombstones and seats run out, as they will have when this is read.
            descriptions = {}
            for stream in sorted(await extents(rig.connection, "hr.shop.>"), reverse=True):
                with (target / f"{stream}.tar.s2").open("wb") as file:
                    descriptions[stream] = await snapshot.take(rig.connection, stream, file)
    (target / "streams.json").write_text(json.dumps(descriptions, indent=1) + "\n")


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1])))
