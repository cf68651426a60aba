"""The migration, on data that release 0.1 wrote. See make_format1.py."""

import asyncio
import io
import itertools
import json
import re
import time
from pathlib import Path

import pytest

from hack.nats import Nats
from headrace.broker.backup.archive import restore, save
from headrace.broker.errors import Conflict, NoResponders, NoRoom, Rejected, Unavailable
from headrace.broker.formats import Flag, envelope_of
from headrace.broker.layout import BACKUP_PIN
from headrace.broker.migrations import format1, migrate, old_queues, steps
from headrace.broker.migrations.format1 import OldQueue
from headrace.broker.nats.connection import Login, connect
from headrace.broker.nats.stream import Outgoing, Stream, extents
from headrace.broker.queue.intake import NewJob
from headrace.broker.queue.listing import list_jobs
from headrace.spec.runs import moment
from tests.support.accounts import empty_nats
from tests.support.rig import Rig
from tests.support.stored import put_back
from tests.support.waiting import eventually

DATA = Path(__file__).parent / "format1"
EXPECTED = json.loads((DATA / "expected.json").read_text())
READS = re.compile(r"\$JS\.API\.(STREAM\.(INFO|LIST|NAMES|MSG\.GET)|CONSUMER|DIRECT)")


@pytest.fixture(scope="module")
def nats(tmp_path_factory):
    with Nats(tmp_path_factory.mktemp("nats")) as running:
        yield running


@pytest.fixture
async def old(nats, tmp_path):
    async with await old_rig(nats, tmp_path) as rig:
        yield rig
        await rig.store.drop()


async def old_rig(nats, folder):
    connection = await connect(Login(nats.url), "restore")
    await put_back(connection, DATA / "streams", len(nats.servers))
    await connection.close()
    return Rig(nats, folder, "shop")


def run_migration(rig, restored=True):
    return migrate(rig.store.storage, rig.store.catalog, len(rig.nats.servers), restored)


async def described(store, queue):
    jobs = [job async for job in list_jobs(store.queue(queue), store.catalog)]
    assert all(envelope_of(job.stored).migrated for job in jobs)
    return sorted([job.id, job.state, job.flow, job.key, job.attempt, job.error] for job in jobs)


def expected_jobs(queue):
    """The job that came due stays delayed until a dispatcher releases it."""
    return [[id, "delayed" if id == "due" else state, *rest] for id, state, *rest in EXPECTED[queue]["jobs"]]


async def assert_all_is_migrated(rig):
    for queue, expected in EXPECTED.items():
        assert await described(rig.store, queue) == expected_jobs(queue)
        assert (await rig.facts(queue)).outcomes == expected["outcomes"]
        assert [[run.job, run.outcome] for run in await rig.journal(queue=queue)] == expected["journal"]
    storage = rig.store.storage
    needed = {stream.name for queue in EXPECTED for stream in rig.store.queue(queue).streams}
    shared = {storage.kv.stream.name, storage.ids.name, storage.notices.name}
    assert (await extents(rig.connection, "hr.shop.>")).keys() == needed | shared
    keys = await storage.kv.stream.subjects()
    assert not [key for key in keys if re.match(r"note\.|hold\.|lead\.|live\..*\.(ledger|seat)", key)]


async def test_queues_come_out_as_the_release_would_have_recovered_them(old):
    assert await run_migration(old) == 2
    await assert_all_is_migrated(old)

    for queue in EXPECTED:
        old.worker(queue)
    for queue, ran in {"unsaved": ["waiting", "due"], "half-saved": ["waiting"]}.items():
        await old.counts(queue, delayed=5, blocked=4, dead=4)
        assert sorted(run.job for run in (await old.journal(queue=queue))[24:]) == sorted(ran)
        assert await described(old.store, queue) == [job for job in expected_jobs(queue) if job[0] not in ran]


def timer(timers, number, due_at):
    """As the release stored a delayed job."""
    body = json.dumps([1, f"timer-{number}", 0, {}, None, None, None, None, due_at]).encode()
    schedule = f"Nats-Schedule: @at {moment(due_at).isoformat()}\r\n"
    return Outgoing(f"at.{number}.-.-", body, f"{schedule}Nats-Schedule-Target: {timers.prefix}due.-.-\r\n")


async def restart_source(line):
    """In a restored line it takes no timers for a while."""
    config = (await line.info())["config"]
    for sources in (None, config["sources"]):
        await line.connection.api(f"STREAM.UPDATE.{line.name}", config | {"sources": sources})


@pytest.mark.parametrize("servers", [1, 3])
async def test_timers_that_fire_during_the_migration_are_there_once(tmp_path, monkeypatch, servers):
    page = Stream.page

    async def slowly(stream, subject, start=1, size=20):
        await asyncio.sleep(0.05)
        return await page(stream, subject, start, size)

    with Nats(tmp_path, servers) as nats:
        async with await old_rig(nats, tmp_path) as rig:
            queue = OldQueue(rig.store.storage, "half-saved")
            await restart_source(queue.line)
            timers, now = queue.timers, time.time()
            await timers.append_all(
                timer(timers, number, now + (499 - number) / 200) for number in range(500)
            )
            await eventually(lambda: queue.line.first("-.-"), "a timer to reach the line")
            with monkeypatch.context() as patch:
                patch.setattr(Stream, "page", slowly)
                await run_migration(rig)

            ids = [job[0] for job in EXPECTED["half-saved"]["jobs"]] + [f"timer-{n}" for n in range(500)]
            assert sorted(job.id for job in await rig.jobs(queue="half-saved")) == sorted(ids)
            assert await described(rig.store, "unsaved") == expected_jobs("unsaved")


class Killed(BaseException):
    pass


def kill_after(connection, writes, monkeypatch):
    request, left = connection.request, itertools.count(writes - 1, -1)

    async def fatal(subject, *arguments, **options):
        answer = await request(subject, *arguments, **options)
        if not READS.match(subject) and not next(left):
            raise Killed
        return answer

    monkeypatch.setattr(connection, "request", fatal)


async def test_it_may_be_killed_after_any_write_and_run_again(nats, tmp_path, monkeypatch):
    for writes in itertools.count(1):
        async with await old_rig(nats, tmp_path) as rig:
            with monkeypatch.context() as patch:
                kill_after(rig.connection, writes, patch)
                try:
                    await run_migration(rig)
                    killed = False
                except Killed:
                    killed = True
            for entry in list(rig.store.catalog.queues.values()):  # The operator's next pass may come first.
                await rig.store.put_queue(entry, 1)
            await run_migration(rig)
            await assert_all_is_migrated(rig)
            await rig.store.drop()
        if not killed:
            break
    assert writes > 40


async def test_a_stale_migration_cannot_finish_once_another_has_begun(old):
    catalog = old.store.catalog
    stale = await catalog.claim_epoch("unsaved")
    await catalog.claim_epoch("unsaved")
    with pytest.raises(Conflict):
        await catalog.set_epoch("unsaved", 1 << 20, stale)


async def test_it_waits_until_no_old_pod_renews_its_seat(old, monkeypatch):
    monkeypatch.setattr(format1, "SEAT_SECONDS", 1.0)
    kv, line = old.store.storage.kv, OldQueue(old.store.storage, "unsaved").line
    migration = asyncio.create_task(run_migration(old, restored=False))
    for _ in range(15):
        await kv.put("live.another.seat.a", Flag(0))
        await asyncio.sleep(0.1)
    assert not (await line.info())["config"]["sealed"]
    with pytest.raises(Unavailable, match="being upgraded"):
        await old.publish({}, queue="unsaved")

    await migration

    await assert_all_is_migrated(old)


async def test_an_old_gateway_is_refused_and_a_backup_keeps_its_streams(old):
    queue = OldQueue(old.store.storage, "unsaved")
    await queue.kv.put(BACKUP_PIN, Flag(0))
    migration = asyncio.create_task(run_migration(old))
    await eventually(lambda: len(old.store.catalog.storages) == 2)

    with pytest.raises(NoResponders):
        await queue.timers.append(*timer(queue.timers, 0, 0))
    for stream in (queue.line, queue.journal):
        with pytest.raises(Rejected, match="sealed"):
            await stream.append("-.-", b"late")
    with pytest.raises(Rejected, match="sealed"):
        await queue.dead.purge(">")

    await queue.kv.put(BACKUP_PIN, None)
    await migration
    await assert_all_is_migrated(old)


async def test_no_copy_is_begun_that_would_fill_the_disk(old):
    with pytest.raises(NoRoom, match="no room for a copy of queue 'half-saved'"):
        await migrate(old.store.storage, old.store.catalog, 1, restored=True, free_bytes=lambda: 1000)
    assert not await extents(old.connection, "hr.shop.q.>")

    await run_migration(old)
    await assert_all_is_migrated(old)


async def test_a_deleted_queue_keeps_or_loses_its_jobs_as_its_policy_says(old):
    store = old.store
    entries = dict(store.catalog.queues)
    await store.remove_queue("unsaved", delete_data=False)
    await store.remove_queue("half-saved", delete_data=True)

    assert await run_migration(old) == 1

    for entry in entries.values():
        await store.put_queue(entry, 1)
    assert await described(store, "unsaved") == expected_jobs("unsaved")
    assert await described(store, "half-saved") == []


async def assert_the_old_backup_is_there(access):
    [tenant] = await eventually(access.directory.all)
    for account in ("deleted-namespace", "present-namespace"):
        store = await access.prepare(tenant.adopting(account), 1)
        jobs = await described(store, "orders")
        assert sorted(job[:2] for job in jobs) == sorted([[account, "waiting"], ["later", "delayed"]])
        assert not await old_queues(store.storage)
    assert await store.marks.get("cursor") == 7
    assert (await store.submit("orders", [NewJob(b"1", id="later")]))[0].duplicate


async def test_a_backup_of_the_release_is_restored(tmp_path):
    async with empty_nats(tmp_path / "nats") as access:
        with (DATA / "backup.tar").open("rb") as file:
            assert (await restore(access, file, 1)).queues == 2
        await assert_the_old_backup_is_there(access)


@pytest.mark.parametrize("step", ["_seal_queue", "copy_queue", "_drop"])
async def test_a_backup_holds_a_migration_that_was_killed_before_a_step(tmp_path, monkeypatch, step):
    async def killed(*_):
        raise Killed

    async def unfinished(*arguments, **options):
        monkeypatch.setattr(steps, step, killed)
        with pytest.raises(Killed):
            await migrate(*arguments, **options)
        return 0

    archive = io.BytesIO()
    async with empty_nats(tmp_path / "old") as access:
        monkeypatch.setattr("headrace.broker.migrations.migrate", unfinished)
        with (DATA / "backup.tar").open("rb") as file:
            await restore(access, file, 1)
        monkeypatch.undo()
        assert (await save(access, archive)).queues == (2 if step == "_drop" else 0)

    async with empty_nats(tmp_path / "new") as access:
        await restore(access, io.BytesIO(archive.getvalue()), 1)
        await assert_the_old_backup_is_there(access)
