"""One job per tick, against a real NATS. No worker runs, so every job stays waiting."""

from datetime import UTC, datetime, timedelta

import pytest

from headrace.broker.errors import Unavailable
from headrace.broker.formats import FlowEntry, QueueEntry
from headrace.broker.queue.intake import NewJob
from headrace.broker.queue.listing import list_jobs
from headrace.broker.store import Store
from headrace.spec.runs import JobState
from headrace_operator.kube.resources import SeenFlow
from headrace_operator.tenant.triggers import Triggers
from tests.support import resources
from tests.support.waiting import eventually

START = datetime(2027, 1, 1, 0, 0, 0, 500_000, UTC)


def at(seconds: float) -> datetime:
    return START + timedelta(seconds=seconds)


@pytest.fixture
async def store(access, tenant) -> Store:
    prepared = await access.prepare(tenant, 1)
    await prepared.put_queue(QueueEntry("orders", 1, {}), 1)
    return prepared


async def deploy(store: Store, uid: str = "first", **trigger) -> SeenFlow:
    flow = SeenFlow(resources.stored(resources.flow(trigger=trigger), uid=uid))
    await store.put_flow(FlowEntry(flow.name, 1, flow.written))
    return flow


async def waiting(store: Store) -> list[str]:
    """The end of each job's id: the minute and second of its tick, or `once`."""
    return [
        job.id.removesuffix("Z")[-5:].lstrip("@")
        async for job in list_jobs(store.queue("orders"), store.catalog, JobState.WAITING)
    ]


async def run_for(triggers: Triggers, flow: SeenFlow, seconds: range):
    return [await triggers.fire_due(flow, at(second)) for second in seconds][-1]


async def test_on_a_busy_queue_one_run_waits_and_the_skipped_ticks_show(store):
    flow = await deploy(store, every={"interval": "5s"})
    schedule_status = await run_for(Triggers(store, START), flow, range(61))
    assert await waiting(store) == ["00:05"]
    assert (schedule_status.skipped, schedule_status.last_skipped_at, schedule_status.next_at) == (
        11,
        at(59.5),
        at(64.5),
    )
    assert (await Triggers(store, at(61)).fire_due(flow, at(61))).skipped == 11


async def test_with_overlap_queue_every_tick_waits(store):
    flow = await deploy(store, every={"interval": "5s", "overlap": "Queue"})
    await run_for(Triggers(store, START), flow, range(0, 61, 12))
    assert len(await waiting(store)) == 12


@pytest.mark.parametrize(("catch_up", "expected"), [("Last", ["00:25"]), ("None", [])])
async def test_ticks_missed_while_the_operator_was_down(store, catch_up, expected):
    flow = await deploy(store, every={"interval": "5s", "overlap": "Queue", "catchUp": catch_up})
    await Triggers(store, START).fire_due(flow, START)
    await run_for(Triggers(store, at(26)), flow, range(26, 29))
    assert await waiting(store) == expected


async def test_time_spent_inactive_is_not_caught_up(store):
    flow = await deploy(store, every={"interval": "5s"})
    triggers = Triggers(store, START)
    await triggers.fire_due(flow, START)
    await triggers.hold(flow.name)
    await Triggers(store, at(26)).fire_due(flow, at(26))
    assert await waiting(store) == []


@pytest.mark.parametrize(
    ("uid", "interval"), [("second", "5s"), ("first", "4s")], ids=["new flow", "new times"]
)
async def test_a_new_schedule_starts_from_now(store, uid, interval):
    await Triggers(store, START).fire_due(await deploy(store, every={"interval": "5s"}), START)
    await Triggers(store, at(26)).fire_due(await deploy(store, uid, every={"interval": interval}), at(26))
    assert await waiting(store) == []


async def test_two_operators_that_both_think_they_lead_store_a_tick_once(store):
    flow = await deploy(store, every={"interval": "5s", "overlap": "Queue"})
    both = Triggers(store, START), Triggers(store, START)
    for second in range(11):
        for triggers in both:
            await triggers.fire_due(flow, at(second))
    assert await waiting(store) == ["00:05", "00:10"]


@pytest.mark.parametrize("trigger", [{"once": {}}, {"every": {"interval": "30s", "overlap": "Queue"}}])
@pytest.mark.parametrize("stored", [True, False], ids=["after storing", "before storing"])
async def test_a_crash_neither_doubles_nor_drops_a_job_whatever_the_dedupe_window(store, trigger, stored):
    async def crash(*arguments):
        if stored:
            await Store.submit(store, *arguments)
        raise Unavailable

    await store.put_queue(QueueEntry("orders", 2, {"dedupeWindow": "1s"}), 1)
    flow, store.submit = await deploy(store, **trigger), crash
    with pytest.raises(Unavailable):
        await run_for(Triggers(store, START), flow, range(0, 31, 30))
    del store.submit

    async def ids_are_forgotten() -> bool:
        (receipt,) = await store.submit("orders", [NewJob(b"0", id="probe", delay=3600)])
        return not receipt.duplicate

    for _ in range(3):  # The first stores the probe; by the third, a whole window has passed twice.
        await eventually(ids_are_forgotten)
    await Triggers(store, at(40)).fire_due(flow, at(40))
    assert len(await waiting(store)) == 1


async def test_every_and_cron_that_coincide_make_one_job(store):
    flow = await deploy(
        store,
        every={"interval": "30s", "overlap": "Queue"},
        cron={"schedule": "* * * * *"},
    )
    assert not (await run_for(Triggers(store, START), flow, range(0, 61, 10))).skipped
    assert await waiting(store) == ["00:30", "01:00"]


async def test_a_tick_that_finds_no_room_is_stored_when_there_is(store):
    flow = await deploy(store, every={"interval": "30s"})
    triggers = Triggers(store, START)
    for second in (0, 30, 32):
        await triggers.fire_due(flow, at(second), has_room=False)
    assert await waiting(store) == []
    await triggers.fire_due(flow, at(34))
    assert await waiting(store) == ["00:30"]


async def test_once_is_remembered_by_name(store):
    triggers = Triggers(store, START)
    await triggers.fire_due(await deploy(store, once={}), START)
    assert await waiting(store) == ["once"]
    await triggers.forget("import")
    await store.remove_queue("orders", delete_data=True)  # and with it the job's id
    await store.put_queue(QueueEntry("orders", 1, {}), 1)
    await Triggers(store, START).fire_due(await deploy(store, "second", once={}), START)
    assert await waiting(store) == []


async def test_once_waits_for_an_inactive_queue(store):
    flow, triggers = await deploy(store, once={}), Triggers(store, START)
    for generation, active, expected in [(2, False, []), (3, True, ["once"])]:
        await store.put_queue(QueueEntry("orders", generation, {"active": active}), 1)
        await triggers.fire_due(flow, START)
        assert await waiting(store) == expected
