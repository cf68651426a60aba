"""Passes over a namespace in a cluster of three NATS servers, which lose a member or their data."""

from contextlib import suppress
from datetime import UTC, datetime

import pytest
from msgspec.structs import replace

from hack.nats import Nats
from headrace.broker.access import accounts, tokens
from headrace.broker.access.auth import Access, BadToken
from headrace.broker.access.keys import Keys, new_seed
from headrace.broker.errors import Unavailable
from headrace.broker.formats import QueueEntry
from headrace.broker.nats.stream import extents
from headrace_operator.context import Context
from headrace_operator.kube.cache import Cache
from headrace_operator.kube.client import Kube
from headrace_operator.kube.events import Events
from headrace_operator.kube.workqueue import WorkQueue
from headrace_operator.reconcile import Reconciler
from headrace_operator.settings import Settings
from tests.support.namespace import Namespace
from tests.support.resources import condition, flow, queue, together
from tests.support.waiting import eventually

SEED = new_seed()
EVERY_SECOND = {"every": {"interval": "1s", "overlap": "Queue"}}


@pytest.fixture
def nats(tmp_path):
    (tmp_path / "auth.conf").write_text(accounts.server_config(Keys(SEED)))
    with Nats(tmp_path, servers=3, accounts=True) as running:
        yield running


@pytest.fixture
async def context(control_plane, nats):
    settings = Settings(
        nats_url=nats.url, nats_replicas=3, namespace="headrace", pod="a", image="a", gateway_url="http://a"
    )
    kube, access = await Kube.connect(control_plane.kubeconfig), Access(settings, SEED, "test")
    yield Context(settings, kube, Cache(lambda _: None), WorkQueue(), access, Events(kube), datetime.now(UTC))
    await access.close()
    await kube.close()


async def test_a_stream_with_no_leader_holds_up_its_own_queue_only(control_plane, nats, context):
    shop = Namespace.create(control_plane)
    reconciler = Reconciler(context, shop.name)

    async def passes_until(kind, name, holds):
        async def one_pass():
            await context.cache.resync(context.kube)
            await reconciler.run()
            with suppress(KeyError):
                return holds(shop.get(kind, name))

        await eventually(one_pass, f"{kind} {name}", timeout=120)

    async def store():
        return await context.access.store(await context.access.directory.get(shop.name))

    async def make_lame():
        with suppress(Unavailable):
            await (await store()).put_queue(QueueEntry("lame", 1, {}), replicas=1)
            return True

    def is_cut_off(resource):
        return "no leader" in condition(resource)["message"]

    shop.apply(queue("healthy", autoscale={"minPods": 0}))
    await passes_until("queue", "healthy", lambda it: condition(it)["status"] == "True")
    await eventually(make_lame)
    (lost := nats.leader_of(f"line_{shop.name}_lame")).kill()

    ticking = (flow(name, queue=name, trigger=EVERY_SECOND) for name in ("lame", "healthy"))
    shop.apply(together(queue("lame", workers=0), *ticking))
    await passes_until("queue", "lame", is_cut_off)
    await passes_until("flow", "lame", is_cut_off)
    await passes_until("queue", "healthy", lambda it: it["status"]["jobs"]["waiting"] > 1)
    await passes_until("deployment", "headrace-healthy", lambda it: it["spec"]["replicas"] == 1)
    storage = (await store()).storage
    with pytest.raises(Unavailable):  # What a backup and a drop begin with.
        await extents(storage.connection, f"{storage.root}.>")

    lost.start()
    await passes_until("queue", "lame", lambda it: it["status"]["jobs"]["waiting"])


async def test_a_rotation_that_nats_forgets_between_two_passes_is_made_again(control_plane, context):
    shop, access = Namespace.create(control_plane), context.access
    reconciler = Reconciler(context, shop.name)
    shop.apply(queue(workers=0))

    async def one_pass():
        await context.cache.resync(context.kube)
        await reconciler.run()
        return shop.get("secret", "headrace-access") and shop.secret("headrace-access")["publish"]

    leaked = await eventually(one_pass, "the first token", timeout=120)
    new = await access.rotate(shop.name, "publish", 0)
    assert await one_pass() == new

    await access.change(shop.name, lambda tenant: replace(tenant, rotations={}))

    assert await one_pass() == new
    assert (await access.authorize(shop.name, new))[1] is tokens.Role.PUBLISH
    with pytest.raises(BadToken):
        await access.authorize(shop.name, leaked)
