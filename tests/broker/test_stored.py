"""What any release stored opens whole in this one. See make_stored.py."""

from pathlib import Path

import pytest

from hack.nats import Nats
from headrace.broker import migrations
from headrace.broker.access.tenant import Tenant
from headrace.broker.formats import decode
from headrace.broker.nats.connection import Login, connect
from tests.support.rig import Rig
from tests.support.stored import put_back

VERSIONS = sorted((Path(__file__).parent / "stored").iterdir())


@pytest.fixture(params=VERSIONS, ids=lambda folder: folder.name)
def stored(request):
    return request.param


@pytest.fixture
async def upgraded(stored, tmp_path):
    with Nats(tmp_path) as nats:
        connection = await connect(Login(nats.url), "restore")
        await put_back(connection, stored)
        await connection.close()
        async with Rig(nats, tmp_path, "shop") as rig:
            await migrations.migrate(rig.store.storage, rig.store.catalog, 1)
            await rig.store.put_queue(rig.store.catalog.queues["q"], 1)
            yield rig


async def test_jobs_journal_and_state_are_all_there(upgraded):
    store = upgraded.store
    assert {job.id: (job.state, job.attempt) for job in await upgraded.jobs()} == {
        "blocked": ("blocked", 1),
        "retrying": ("delayed", 2),
        "requeued": ("delayed", 2),
        "delayed": ("delayed", 1),
        "waiting": ("waiting", 1),
        "dead": ("dead", 1),
    }
    assert {record.job for record in await upgraded.journal(outcome="Failed")} == {
        "dead",
        "blocked",
        "retrying",
        "requeued",
    }
    assert (await upgraded.counts(waiting=1, delayed=3, blocked=1, dead=1)).outcomes == {
        "Completed": 1,
        "Failed": 4,
    }
    assert (await upgraded.publish({}, id="completed"))[0].duplicate
    assert await store.state.get("f", "read") == {"cursor": [7]}
    assert await store.marks.get("once", "f") is True
    assert [each.notice.job for each in await store.notices.after()] == ["dead"]


async def test_a_worker_carries_on_where_the_old_one_stopped(upgraded):
    upgraded.worker()
    facts = await upgraded.counts(delayed=3, blocked=1, dead=1)
    assert facts.outcomes == {"Completed": 2, "Failed": 4}
    assert [record.job for record in await upgraded.journal(outcome="Completed")] == ["completed", "waiting"]


def test_a_namespace_keeps_its_account_and_tokens(stored):
    tenant = decode((stored / "tenant.json").read_bytes(), Tenant)
    assert (tenant.account, tenant.rotation("publish").generation) == ("account", 1)
