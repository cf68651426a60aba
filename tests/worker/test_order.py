"""Promises 3 to 5 while nothing crashes: the cap, order, and that waiting takes no worker."""

from itertools import pairwise

import pytest

from headrace.broker.queue.intake import NewJob
from headrace.spec.runs import JobState
from tests.support.rig import post
from tests.support.waiting import eventually

TWICE = {"attempts": 2, "interval": "300ms"}
MANUAL = {"manual": {}}


async def test_a_serial_queue_retries_a_job_before_the_next(rig, receiver):
    await rig.queue()
    await rig.flow(post(receiver), restart=TWICE)
    receiver.answer(1, 500)
    receiver.answer(2, 500, 500, 500)
    await rig.publish(1, 2, 3)
    rig.worker()
    await rig.counts(dead=1)
    assert receiver.seen == [1, 1, 2, 2, 2, 3]
    (dead,) = await rig.jobs()
    assert (bytes(dead.message), dead.attempt, dead.state) == (b"2", 3, "dead")
    assert "500" in dead.error
    assert [(record.attempt, record.outcome) for record in await rig.journal()][:2] == [
        (1, "Failed"),
        (2, "Completed"),
    ]
    assert receiver.headers[0]["Idempotency-Key"] == receiver.headers[1]["Idempotency-Key"]


async def test_a_key_keeps_its_order_through_a_retry_while_others_run(rig, receiver):
    await rig.queue(workers=3, workersPerPod=2)
    await rig.flow(post(receiver), restart=TWICE)
    await rig.pods(2)
    receiver.answer(1, 500)
    async with receiver.holding(1):
        await rig.publish(1, 2, 3, key="a")
        await rig.publish(4, key="b")
        await receiver.first(2)
    seen = await receiver.first(5)
    assert (sorted(seen[:2]), seen[2:]) == ([1, 4], [1, 2, 3])


async def test_the_cap_is_exact_across_pods_and_follows_an_edit(rig, receiver):
    await rig.queue(workers=5, workersPerPod=2)
    await rig.flow(post(receiver))
    await rig.pods(3)
    async with receiver.holding(*range(5)):
        await rig.publish(*range(60))
        await rig.counts(running=5, waiting=55)
        facts = await rig.until(lambda facts: sum(facts.pods.values()) == 5)  # Leases report a moment later.
        assert sorted(facts.pods.values()) == [1, 2, 2]
        await rig.queue(workers=2, workersPerPod=2)
        receiver.delay = 0.01
    await receiver.first(6)
    assert receiver.most_open == 5
    receiver.most_open = 0
    await rig.counts()
    assert (receiver.most_open, sorted(receiver.seen)) == (2, list(range(60)))


async def test_flows_that_share_a_serial_queue_run_in_the_order_stored(rig, receiver):
    await rig.queue()
    await rig.flow(post(receiver))
    await rig.flow(post(receiver), name="other", trigger=MANUAL)
    for number in range(40):
        await rig.publish(number, flow="other" if number % 3 else None)
    await rig.pods(2)
    assert await receiver.first(40) == list(range(40))


@pytest.mark.parametrize("workers", [1, 50])
async def test_the_jobs_of_an_inactive_flow_wait_and_hold_up_nothing(rig, receiver, workers):
    await rig.queue(workers=workers, workersPerPod=workers)
    await rig.flow({"map": {"fields": {"n": "message"}}})
    await rig.flow(post(receiver), name="idle", trigger=MANUAL, active=False)
    await rig.publish("first", flow="idle")
    await rig.publish(*range(5000))
    await rig.publish("second", flow="idle")
    rig.worker()
    await rig.counts(waiting=2)
    assert {job.reason for job in await rig.jobs()} == {"flow 'idle' is inactive"}
    await eventually(lambda: stores(rig, 2))
    await rig.flow(post(receiver), name="idle", trigger=MANUAL)
    facts = await rig.counts()
    assert (sorted(receiver.seen), facts.outcomes) == (["first", "second"], {"Completed": 5002})


async def test_a_retry_on_a_parallel_queue_waits_without_a_worker(rig, receiver):
    await rig.queue(workers=2, workersPerPod=2)
    await rig.flow(post(receiver), restart={"attempts": 2, "interval": "200ms", "backoff": 100})
    for number in (1, 2, 3):
        receiver.answer(number, 503, 503)
    await rig.publish(1, 2, 3, 4)
    rig.worker()
    await receiver.first(7)
    await rig.until(lambda facts: facts.outcomes == {"Failed": 6, "Completed": 1})
    await rig.counts(delayed=3)
    assert {(job.attempt, "503" in job.error) for job in await rig.jobs(JobState.DELAYED)} == {(3, True)}


async def test_other_keys_move_past_a_long_blocked_one_which_then_keeps_its_order(rig, receiver):
    await rig.queue(workers=4, workersPerPod=4)
    steps = {"filter": {"when": "message % 1000 == 0"}}, post(receiver)
    await rig.flow(*steps, restart={"attempts": 0, "exhausted": "Block"})
    receiver.answer(0, 422)
    await rig.publish(*range(14_000), key="hot")
    await rig.publish(-1000, key="cold")
    rig.worker()
    await rig.counts(blocked=1, waiting=13_999)
    assert sorted(receiver.seen) == [-1000, 0]
    await rig.redrive()
    facts = await rig.counts()
    assert receiver.seen[2:] == list(range(0, 14_000, 1000))
    assert facts.outcomes == {"Completed": 14_001, "Failed": 1}


async def test_finished_jobs_leave_the_disk_behind_a_long_one(rig, receiver):
    await rig.queue(workers=2, workersPerPod=2)
    await rig.flow(post(receiver))
    async with receiver.holding(0):
        await rig.publish(*range(200))
        rig.worker()
        await eventually(lambda: stores(rig, 1))
        await rig.counts(running=1)
    await rig.counts()
    assert sorted(receiver.seen) == list(range(200))


async def test_the_first_active_flow_by_name_consumes(rig, receiver):
    await rig.queue()
    for name in ("b", "a"):
        await rig.flow({"http": {"url": receiver.url, "body": name}}, name=name)
    rig.worker()
    await rig.publish(1)
    await rig.counts()
    await rig.flow(post(receiver), name="a", active=False)
    await rig.queue(group="in force after the edit")
    await rig.publish(2)
    assert await receiver.first(2) == ["a", "b"]


@pytest.mark.parametrize("workers", [1, 3])
async def test_a_batch_is_one_run_and_is_retried_whole(rig, receiver, workers):
    await rig.queue(workers=workers, workersPerPod=workers)
    await rig.flow(
        post(receiver), trigger={"consume": {"batch": {"size": 3, "wait": "200ms"}}}, restart=TWICE
    )
    receiver.answer([0, 1, 2], 500)
    receipts = await rig.store.submit("q", [NewJob(b"%d" % number, key="k") for number in range(7)])
    rig.worker()
    await rig.counts()
    assert receiver.seen == [[0, 1, 2], [0, 1, 2], [3, 4, 5], [6]]
    assert [record.attempt for record in await rig.journal(job=receipts[1].id)] == [1, 2]


async def test_the_rate_limit_holds_across_pods_retries_and_a_handover(rig, receiver):
    await rig.queue(workers=4, workersPerPod=2, rateLimit={"jobs": 1, "per": "1s"})
    await rig.flow(post(receiver), restart={"attempts": 1, "interval": "100ms"})
    (first,) = await rig.pods(1)
    await rig.pods(1)
    receiver.answer(1, 500)
    await rig.publish(1, 2, 3, 4)
    await receiver.first(2)
    first.terminate()
    await rig.counts()
    starts = sorted(record.started_at.timestamp() for record in await rig.journal())
    assert len(starts) == 5
    gaps = [later - earlier for earlier, later in pairwise(starts)]
    assert min(gaps) >= 0.75  # not 1, because a busy pod may start one late
    assert max(record.attempt for record in await rig.journal()) == 2


async def test_jobs_that_finish_after_their_flow_is_deactivated_do_not_run_again(rig, receiver):
    await rig.queue(workers=300, workersPerPod=300)
    await rig.flow({"filter": {"when": "true"}})
    await rig.flow(post(receiver), name="slow", trigger=MANUAL)
    async with receiver.holding("x"):
        await rig.publish("x", flow="slow")
        rig.worker()
        await receiver.first(1)
        await rig.flow(post(receiver), name="slow", trigger=MANUAL, active=False)
        await rig.queue(workers=300, workersPerPod=300, group="in force after the edit")
        await rig.publish("pin", flow="slow")
    await rig.until(lambda facts: facts.outcomes["Completed"] == 1)
    await rig.publish(*range(3000))
    await eventually(lambda: stores(rig, 1))
    await rig.flow(post(receiver), name="slow", trigger=MANUAL)
    await rig.counts()
    assert receiver.seen == ["x", "pin"]


async def test_large_jobs_that_wait_for_a_restart_hold_up_no_other_key(rig):
    await rig.queue(workers=4, workersPerPod=4)
    await rig.flow({"map": {"fields": {"n": "message.n"}}}, restart={"attempts": 1, "interval": "1h"})
    for key in range(60):
        await rig.publish({"pad": "x" * 1_000_000}, key=str(key))
    await rig.publish({"n": 1}, key="healthy")
    rig.worker()
    assert (await rig.counts(delayed=60)).outcomes == {"Failed": 60, "Completed": 1}


async def test_a_blocked_job_of_an_inactive_flow_does_not_keep_a_queue_asleep(rig, receiver):
    await rig.queue()
    await rig.flow(post(receiver))
    blocks = {"name": "blocks", "trigger": MANUAL, "restart": {"attempts": 0, "exhausted": "Block"}}
    await rig.flow(post(receiver), **blocks)
    receiver.answer(1, 422)
    await rig.publish(1, flow="blocks")
    await rig.publish(2)
    worker = rig.worker()
    assert not (await rig.counts(blocked=1, waiting=1)).startable
    worker.stop()
    await rig.flow(post(receiver), **blocks, active=False)
    assert (await rig.facts()).startable


async def stores(rig, count):
    return await rig.stored_jobs() == count
