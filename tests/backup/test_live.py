"""Backups that are taken while jobs are accepted, run, fail and come due."""

import asyncio
import io
import itertools
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest

from headrace.broker.backup import archive as module
from headrace.broker.backup.archive import restore, save
from headrace.broker.errors import BrokerError
from headrace.broker.layout import BACKUP_PIN
from headrace.broker.tasks import beside
from tests.support.accounts import empty_nats
from tests.support.rig import Rig, post
from tests.support.waiting import eventually

CHECK = {"filter": {"when": "!has(message.poison) || message.missing"}}
PASS_ON = {"publish": {"queue": "q", "id": "{{message.number}}"}}
MANUAL = {"manual": {}}


@pytest.fixture
def shop(monkeypatch):
    """Gives a rig in the account of the namespace `shop`."""

    @asynccontextmanager
    async def rig_in(access, folder):
        await access.directory.prepare(1)
        login = access.logins.worker(await access.admit("shop", "uid"))
        (folder / "jwt").write_text(login.jwt)
        (folder / "seed").write_text(login.seed)
        monkeypatch.setenv("HEADRACE_LOGIN_DIR", str(folder))
        monkeypatch.setattr("tests.support.rig.Login", lambda _: login)
        async with Rig(SimpleNamespace(url=login.url, servers=[None]), folder, "shop") as rig:
            yield rig

    return rig_in


async def set_up(rig, receiver):
    """Each job of `first` that passes the check publishes one to `q`."""
    for queue in ("first", "q"):
        await rig.queue(queue, workers=4, workersPerPod=4)
    for name, exhausted in {"dies": "DeadLetter", "blocks": "Block"}.items():
        restart = {"attempts": 0, "exhausted": exhausted}
        await rig.flow(CHECK, PASS_ON, name=name, queue="first", trigger=MANUAL, restart=restart)
    await rig.flow(post(receiver), restart={"attempts": 3, "interval": "300ms"})
    await rig.pods(1, "first")
    await rig.pods(1)


async def send(rig, receiver, number):
    message, options = {"number": number}, {"id": str(number), "queue": "first", "flow": "dies"}
    if number % 7 == 0:
        receiver.answer(message, 503)
    if number % 5 == 0:
        options["delay"] = 0.4
    if number % 11 == 0:
        message["poison"] = True
    elif number % 13 == 0:
        options |= {"flow": "blocks", "key": "stuck"}
        message |= {"poison": True} if number == 13 else {}
    elif number % 2:
        options["key"] = f"key-{number % 3}"
    return (await rig.publish(message, **options))[0]


def slowly(step):
    async def slow(*arguments):
        await asyncio.sleep(0.3)  # The dispatchers save and remove four times a second.
        return await step(*arguments)

    return slow


async def by_number(rig):
    return {int(job.id): job for job in await rig.jobs(queue="first")}


async def test_a_backup_under_traffic_loses_no_job_and_swallows_none(tmp_path, shop, receiver, monkeypatch):
    monkeypatch.setattr(module, "save_queue", slowly(module.save_queue))
    monkeypatch.setattr(module, "load_state", slowly(module.load_state))
    monkeypatch.setattr(module.snapshot, "take", slowly(module.snapshot.take))
    archive, refs = io.BytesIO(), {}
    async with empty_nats(tmp_path / "old") as access, shop(access, tmp_path / "old") as rig:
        await set_up(rig, receiver)

        async def keep_sending():
            for number in itertools.count(1):
                refs[number] = (await send(rig, receiver, number)).ref
                await asyncio.sleep(0.005)

        async with beside(keep_sending()):
            await receiver.first(100)
            accepted, finished = set(refs), await rig.journal(queue="q", outcome="Completed")
            await save(access, archive)
    sent = range(1, len(refs) + 50)
    healthy = {number for number in sent if number % 11 and number % 13}

    async with empty_nats(tmp_path / "new") as access:
        await restore(access, io.BytesIO(archive.getvalue()), 1)
        async with shop(access, tmp_path / "new") as rig:
            restored = await by_number(rig)
            assert accepted - healthy <= restored.keys()
            assert all(job.ref == refs[number] for number, job in restored.items())

            # The sender repeats all, and goes on. No id may count as seen without its job, or the reverse.
            assert accepted <= {number for number in sent if (await send(rig, receiver, number)).duplicate}
            receiver.seen.clear()
            await rig.pods(1, "first")
            await rig.pods(1)

            async def all_completed():
                return {int(run.job) for run in await rig.journal(queue="q", outcome="Completed")} == healthy

            await eventually(all_completed)
            await rig.counts()
            assert not {int(run.job) for run in finished} & {message["number"] for message in receiver.seen}
            dead = sum(number % 11 == 0 for number in sent)
            await rig.counts("first", dead=dead, blocked=1, waiting=len(sent) - len(healthy) - dead - 1)
            assert (await by_number(rig))[13].state == "blocked"


async def test_a_backup_whose_pin_has_lapsed_fails(tmp_path, shop, monkeypatch):
    async def no_pin(_):
        pass

    async def after_a_purge(storage, *arguments, save_queue=module.save_queue):
        await rig.purge()
        return await save_queue(storage, *arguments)

    monkeypatch.setattr(module, "save_queue", after_a_purge)
    async with empty_nats(tmp_path / "nats") as access, shop(access, tmp_path / "nats") as rig:
        await rig.queue()
        await rig.publish(1)
        assert (await save(access, io.BytesIO())).queues == 1

        await rig.store.storage.kv.erase(BACKUP_PIN)
        monkeypatch.setattr(module, "_pin", no_pin)
        await rig.publish(2)
        with pytest.raises(BrokerError, match="queue 'q' in namespace 'shop' have moved"):
            await save(access, io.BytesIO())


async def test_queues_may_come_and_go_during_a_backup(tmp_path, shop, monkeypatch):
    async def after_changes(*arguments, take=module.snapshot.take):
        if "made" not in rig.store.catalog.queues:
            await rig.store.remove_queue("deleted", delete_data=True)
            await rig.queue("made")
            await rig.publish("new", queue="made", id="a")
        return await take(*arguments)

    monkeypatch.setattr(module.snapshot, "take", after_changes)
    archive = io.BytesIO()
    async with empty_nats(tmp_path / "old") as access, shop(access, tmp_path / "old") as rig:
        for queue in ("deleted", "kept"):
            await rig.queue(queue)
            await rig.publish("old", queue=queue, id="a")
        await rig.store.remove_queue("kept", delete_data=False)
        await save(access, archive)

    async with empty_nats(tmp_path / "new") as access:
        await restore(access, io.BytesIO(archive.getvalue()), 1)
        async with shop(access, tmp_path / "new") as rig:
            for queue, ids in {"deleted": [], "kept": ["a"], "made": ["a"]}.items():
                await rig.queue(queue)
                assert [job.id for job in await rig.jobs(queue=queue)] == ids
