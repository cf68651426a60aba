import asyncio
import io
import os
import time

import pytest

from headrace.broker.access import accounts
from headrace.broker.backup.archive import restore, save
from headrace.broker.errors import BrokerError
from headrace.broker.formats import QueueEntry
from headrace.broker.nats.connection import connect, once_known
from headrace.broker.queue.intake import NewJob
from headrace.broker.queue.listing import list_jobs
from headrace.dispatch.control import tend
from tests.support.accounts import empty_nats
from tests.support.waiting import eventually


async def fill(access, uid, jobs):
    await access.directory.prepare(1)
    store = await access.prepare(await access.admit("shop", uid), 1)
    await store.put_queue(QueueEntry("orders", 1, {}), 1)
    await eventually(lambda: "orders" in store.catalog.queues)
    await store.submit("orders", jobs)
    return store


async def listed(store):
    return [job async for job in list_jobs(store.queue("orders"), store.catalog)]


async def saved(access):
    archive = io.BytesIO()
    await save(access, archive)
    return archive.getvalue()


@pytest.mark.parametrize("servers", [1, 3])
async def test_jobs_ids_and_state_come_back(tmp_path, servers):
    large = [NewJob(f'"{os.urandom(400_000).hex()}"'.encode()) for _ in range(20)]
    async with empty_nats(tmp_path / "old") as access:
        await fill(access, "deleted-namespace", [NewJob(b'"left behind"')])
        store = await fill(
            access, "present-namespace", [NewJob(b"1", id="a"), NewJob(b"2", delay=3600), *large]
        )
        await store.marks.put("cursor", value=7)
        before, archive = await listed(store), await saved(access)

    async with empty_nats(tmp_path / "new", servers) as access:
        await restore(access, io.BytesIO(archive), servers)

        [tenant] = await eventually(access.directory.all)
        store = await access.prepare(tenant, servers)
        assert len(before) == 22
        assert await listed(store) == before
        assert await store.marks.get("cursor") == 7
        assert (await store.submit("orders", [NewJob(b"1", id="a")]))[0].duplicate
        assert len(await listed(await access.store(tenant.adopting("deleted-namespace")))) == 1


async def test_a_call_waits_for_a_server_that_has_yet_to_give_the_account_jetstream(tmp_path, monkeypatch):
    async with empty_nats(tmp_path / "nats") as access:
        await access.directory.prepare(1)
        with monkeypatch.context() as loading:
            loading.setattr(accounts, "_JETSTREAM_LIMITS", {})
            tenant = await access.admit("shop", "uid")
        connection = await connect(access.logins.service(tenant.account), "test")
        monkeypatch.setattr(once_known, "__defaults__", (60,))
        call = asyncio.create_task(connection.api("INFO"))
        await asyncio.sleep(0)  # The call goes first, so it gets this refusal too.
        assert b"not enabled for account" in await connection.request("$JS.API.INFO", b"")

        await access.servers.push(tenant)

        assert (await call)["streams"] == 0
        await connection.close()


async def test_a_delayed_job_falls_due_once_after_a_restore(tmp_path):
    async with empty_nats(tmp_path / "old") as access:
        store = await fill(access, "uid", [NewJob(b"1", delay=0.01), NewJob(b"2", delay=1)])
        await asyncio.sleep(0.01)
        await tend(store, "orders")
        archive = await saved(access)

    async with empty_nats(tmp_path / "new") as access:
        await restore(access, io.BytesIO(archive), 1)

        store = await access.store(await access.directory.get("shop"))
        await store.submit("orders", [NewJob(b"3", delay=1)])

        async def all_waiting():
            await tend(store, "orders")
            return {job.state for job in await listed(store)} == {"waiting"}

        await eventually(all_waiting)
        assert [bytes(job.message) for job in await listed(store)] == [b"1", b"2", b"3"]


async def test_an_id_is_forgotten_when_it_would_have_been(tmp_path):
    async with empty_nats(tmp_path / "old") as access:
        ids = (await fill(access, "uid", [NewJob(b"1", id="a")])).storage.ids
        await asyncio.sleep(2)
        [(before, expiry)], archive = await ids.page_with_expiry(1), await saved(access)
        assert expiry - time.time() == pytest.approx(86_400, abs=60)

    async with empty_nats(tmp_path / "new") as access:
        await restore(access, io.BytesIO(archive), 1)
        ids = (await access.store(await access.directory.get("shop"))).storage.ids
        assert await ids.page_with_expiry(1) == [(before, pytest.approx(expiry, abs=1.5))]


async def test_a_restore_overwrites_nothing(tmp_path):
    async with empty_nats(tmp_path / "nats") as access:
        await fill(access, "uid", [NewJob(b"1")])

        with pytest.raises(BrokerError, match="already holds namespace 'shop'"):
            await restore(access, io.BytesIO(await saved(access)), 1)


@pytest.mark.parametrize("share", [0, 0.5])
async def test_a_backup_that_was_cut_short_is_refused(tmp_path, share):
    async with empty_nats(tmp_path / "old") as access:
        await fill(access, "uid", [NewJob(b"1")])
        archive = await saved(access)

    async with empty_nats(tmp_path / "new") as access:
        with pytest.raises(BrokerError, match="not a whole backup"):
            await restore(access, io.BytesIO(archive[: int(len(archive) * share)]), 1)
