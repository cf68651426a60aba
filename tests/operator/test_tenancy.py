"""A namespace in a cluster of three NATS servers."""

from contextlib import suppress
from datetime import UTC, datetime
from types import SimpleNamespace

from hack.nats import Nats
from headrace.broker.access import accounts
from headrace.broker.access.door import Access, AccessSettings
from headrace.broker.access.keys import Keys, new_seed
from headrace.broker.errors import Unavailable
from headrace.broker.formats import QueueEntry
from headrace_operator.resources import SeenFlow, SeenQueue
from headrace_operator.tenancy import Tenancy
from headrace_operator.workqueue import WorkQueue
from tests.support.resources import flow, queue, stored
from tests.support.waiting import eventually

EVERY_SECOND = {"every": {"interval": "1s", "overlap": "Queue"}}
QUEUES = {name: SeenQueue(stored(queue(name))) for name in ("lame", "sound")}
FLOWS = {name: SeenFlow(stored(flow(name, queue=name, trigger=EVERY_SECOND))) for name in QUEUES}


async def test_a_stream_with_no_leader_stops_the_ticks_of_its_own_queue_only(tmp_path):
    seed = new_seed()
    (tmp_path / "auth.conf").write_text(accounts.server_config(Keys(seed)))
    with Nats(tmp_path, servers=3, accounts=True) as nats:
        access = await Access.open(AccessSettings(nats_url=nats.url), seed, "test")
        settings = SimpleNamespace(nats_replicas=3)
        context = SimpleNamespace(
            access=access, settings=settings, work=WorkQueue(), leading_since=datetime.now(UTC)
        )

        async def first_pass() -> Tenancy | None:
            with suppress(Unavailable):
                tenancy = await Tenancy.open(context, "shop", "uid")
                await tenancy.put_flows(FLOWS, {}, {})
                await tenancy.put_queues({"sound": QUEUES["sound"]})
                await tenancy.store.put_queue(QueueEntry("lame", 1, {}), replicas=1)
                await tenancy.fire_triggers(FLOWS, {})
                return tenancy

        async def a_tick_is_stored() -> bool:
            with suppress(Unavailable):
                tenancy = await Tenancy.open(context, "shop", "uid")
                await tenancy.put_queues(QUEUES)
                await tenancy.fire_triggers(FLOWS, {})
            with suppress(Unavailable):
                return (await line.extent()).last_seq > before

        line = (await eventually(first_pass)).store.storage.queue("sound").line
        before = (await line.extent()).last_seq
        nats.leader_of("line_shop_lame").kill()
        await eventually(a_tick_is_stored, timeout=120)
        await access.close()
