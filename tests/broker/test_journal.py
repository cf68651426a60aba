import time

import pytest

from headrace.broker.errors import Refused
from headrace.broker.formats import encode
from headrace.broker.queue import journal
from headrace.broker.queue.events import Attempt, Entry
from headrace.broker.queue.journal_search import Query
from headrace.spec.runs import Outcome


async def write(rig, queue, *jobs, flow="f", outcome=Outcome.COMPLETED):
    attempts = [Attempt(job, flow, 1, outcome, 0, 0, time.time(), [], []) for job in jobs]
    await rig.store.queue(queue).journal.append(journal.EVENTS, encode(Entry(time.time(), attempts)))


@pytest.fixture
async def written(rig):
    """Jobs 0 to 299, three to an entry, going to three queues in turn."""
    for queue in "abc":
        await rig.queue(queue)
    for entry in range(100):
        outcome = Outcome.FAILED if entry % 10 == 0 else Outcome.COMPLETED
        jobs = [str(3 * entry + place) for place in range(3)]
        await write(rig, "abc"[entry % 3], *jobs, flow=f"f{entry % 2}", outcome=outcome)
    return rig


def numbers(page):
    return [int(found.record.job) for found in page.found]


@pytest.mark.parametrize(("limit", "seconds"), [(7, 60), (100, 60), (50, 0)])
async def test_pages_give_every_attempt_once_newest_first(written, limit, seconds):
    page = await written.store.journal.search(Query(), limit=limit, seconds=seconds)
    seen = numbers(page)
    await write(written, "c", "1000")
    while page.cursor:
        page = await written.store.journal.search(Query(), page.cursor, limit, seconds)
        seen += numbers(page)
    assert seen == list(reversed(range(300)))


async def test_filters_combine(written):
    records = await written.journal(queue="a", flow="f0", outcome=Outcome.FAILED)
    assert [int(record.job) // 3 for record in records[::3]] == [0, 30, 60, 90]
    assert [record.queue for record in await written.journal(job="4")] == ["b"]
    since, until = (record.finished_at.timestamp() for record in records[3:7:3])
    between = await written.journal(since=since - 1e-6, until=until + 1e-6)
    assert (between[0].job, between[-1].job) in {("90", str(last)) for last in (180, 181, 182)}


async def test_following_gives_only_what_is_new(written):
    cursor = await written.store.journal.end(Query())
    await write(written, "b", "1000")
    await write(written, "a", "1001")
    page = await written.store.journal.follow(Query(), cursor, 30)
    assert numbers(page) == [1000, 1001]
    assert numbers(await written.store.journal.follow(Query(), page.cursor)) == []


async def test_entries_expire_by_their_own_times_but_not_before_a_checkpoint_has_them(rig):
    await rig.queue(journal={"keep": "1h"})
    storage = rig.store.queue("q")
    for hours in (5, 4, 3, 2, 0.5, 0):
        attempt = Attempt(str(hours), "f", 1, Outcome.COMPLETED, 0, 0, 0, [], [])
        await storage.journal.append(journal.EVENTS, encode(Entry(time.time() - hours * 3600, [attempt])))
    await journal.trim(storage, rig.store.catalog, checkpointed=2)
    assert [record.job for record in await rig.journal()] == ["3", "2", "0.5", "0"]
    await journal.trim(storage, rig.store.catalog, checkpointed=6)
    assert [record.job for record in await rig.journal()] == ["0.5", "0"]


async def test_refusals_are_bounded_with_no_pod(rig):
    await rig.queue(active=False)
    for _ in range(1000):
        with pytest.raises(Refused):
            await rig.publish(1)
    assert 100 <= (await rig.store.queue("q").journal.extent()).messages <= 125


async def test_a_made_up_cursor_is_refused(rig):
    with pytest.raises(ValueError, match="cursor"):
        await rig.store.journal.search(Query(), "nonsense")


async def test_trimming_drops_the_oldest_but_nothing_uncounted(written, monkeypatch):
    monkeypatch.setattr(journal, "JOURNAL_BYTES", 2000)
    storage = written.store.queue("a")
    await journal.trim(storage, written.store.catalog, checkpointed=5)
    assert (await storage.journal.extent()).first_seq == 6
    await journal.trim(storage, written.store.catalog, checkpointed=34)
    assert 0 < (await storage.journal.extent()).bytes <= 2000
    assert (await written.journal(queue="a"))[-1].job == "299"
