"""Passes over a namespace that holds what release 0.1 stored."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

import pytest

from headrace.broker.formats import Flag
from headrace.broker.migrations import format1, old_queues
from headrace.broker.nats.connection import connect
from headrace.broker.tasks import beside
from headrace_operator.context import Context
from headrace_operator.kube.cache import Cache
from headrace_operator.kube.client import MANAGER, Kube
from headrace_operator.kube.events import Events
from headrace_operator.kube.workqueue import WorkQueue
from headrace_operator.reconcile import Reconciler
from headrace_operator.settings import Settings
from tests.support.accounts import empty_nats
from tests.support.namespace import Namespace
from tests.support.resources import condition, flow, has_reason, queue, together
from tests.support.stored import put_back
from tests.support.waiting import eventually

STORED = Path(__file__).parent.parent / "broker/stored/v1"


@pytest.fixture
async def context(control_plane, tmp_path):
    async with empty_nats(tmp_path / "nats") as access:
        settings = Settings(
            nats_url="nats://a", namespace="headrace", pod="a", image="a", gateway_url="http://a"
        )
        kube = await Kube.connect(control_plane.kubeconfig)
        yield Context(
            settings, kube, Cache(lambda _: None), WorkQueue(), access, Events(kube), datetime.now(UTC)
        )
        await kube.close()


async def test_a_queue_is_stopped_migrated_and_told_to_rebuild_its_image(control_plane, context, monkeypatch):
    monkeypatch.setattr(format1, "SEAT_SECONDS", 3600)
    shop, access = Namespace.create(control_plane, "shop"), context.access
    reconciler = Reconciler(context, "shop")

    async def passes_until(kind, name, holds):
        async def one_pass():
            await context.cache.resync(context.kube)
            await reconciler.run()
            with suppress(KeyError, TypeError):
                return holds(found := shop.get(kind, name)) and found

        return await eventually(one_pass, f"{kind} {name}")

    await access.directory.prepare(1)
    tenant = await access.admit("shop", await context.kube.namespace_uid("shop"))
    old_pod = await connect(access.logins.worker(tenant), "old pod")
    await put_back(old_pod, STORED)
    store = await access.store(tenant)
    await store.storage.kv.put("live.q.seat.a", Flag(0))
    old_deployment = ("deployment", "headrace-q")
    labels = {"headrace.dev/queue": "q"}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "worker", "image": "own"}]}}
    shop.apply(
        {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": "headrace-q", "labels": {"app.kubernetes.io/managed-by": MANAGER}},
            "spec": {"replicas": 1, "selector": {"matchLabels": labels}, "template": template},
        }
    )
    once = flow("first", queue="q", trigger={"once": {}})
    shop.apply(together(queue("q", pod={"image": "own"}), once, queue("new", workers=0)))

    await passes_until(*old_deployment, lambda it: it["spec"]["replicas"] == 0)
    await passes_until("queue", "q", has_reason("Migrating"))
    await passes_until("flow", "first", has_reason("Migrating"))
    await passes_until("queue", "new", has_reason("Ready"))
    assert "q" not in store.catalog.storages

    await store.storage.kv.put("live.q.seat.a", None)
    await passes_until(*old_deployment, lambda it: it["spec"]["replicas"] == 1)
    jobs = {"waiting": 2, "running": 0, "delayed": 3, "blocked": 1, "dead": 1}  # with the `once` flow's
    await passes_until("queue", "q", lambda it: it["status"]["jobs"] == jobs)

    async def all_dropped():
        return not await old_queues(store.storage)

    async def ask_for_the_line():
        while True:
            await old_pod.request("$JS.API.STREAM.INFO.line_shop_q", b"")
            await asyncio.sleep(0.5)

    await eventually(all_dropped)
    assert condition(shop.get("queue", "q"))["reason"] != "ImageUnfit"
    async with beside(ask_for_the_line()):
        stalled = await passes_until("queue", "q", has_reason("ImageUnfit", "Stalled"))
    assert "rebuild spec.pod.image" in condition(stalled)["message"]
    await old_pod.close()
