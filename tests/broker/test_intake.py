import asyncio
import json

import pytest

from headrace.broker.errors import Full, NotFound, Refused
from headrace.broker.queue.intake import NewJob
from headrace.dispatch.control import tend
from headrace.spec.runs import JobState
from tests.support.waiting import eventually


def messages(jobs):
    return [json.loads(bytes(job.message)) for job in jobs]


async def test_jobs_are_stored_in_order_across_batches(rig):
    await rig.queue()
    receipts = await rig.publish(*range(2500))
    jobs = await rig.jobs()
    assert messages(jobs) == list(range(2500))
    assert [job.id for job in jobs] == [receipt.id for receipt in receipts]
    assert len({job.id for job in jobs}) == 2500


async def test_the_largest_messages_are_stored(rig):
    await rig.queue()
    await rig.publish(*["x" * (2**20 - 2)] * 12)
    assert [len(job.message) for job in await rig.jobs()] == [2**20] * 12


@pytest.mark.parametrize("text", ["*", ">", "a.b c", "ü\r\nNats-Rollup: all"])
async def test_keys_and_ids_stay_text(rig, text):
    await rig.queue()
    await rig.publish(1)
    await rig.publish(2, key=text, id=text)
    assert [(job.key, job.id == text) for job in await rig.jobs()] == [(None, False), (text, True)]


async def test_a_request_that_is_sent_again_stores_nothing_twice(rig):
    await rig.queue()
    jobs = [NewJob(b"%d" % number) for number in range(2200)]
    cut_off = await rig.store.submit("q", jobs[:1000], once="request")
    whole = await rig.store.submit("q", jobs, once="request")
    assert whole[:1000] == cut_off
    assert messages(await rig.jobs()) == list(range(2200))


async def test_an_id_is_stored_once_among_many_and_between_rival_senders(rig):
    await rig.queue()
    jobs = [NewJob(b"%d" % number, id=f"id-{number % 50}") for number in range(60)]
    answers = await asyncio.gather(*(rig.store.submit("q", jobs) for _ in range(3)))
    assert sum(not receipt.duplicate for receipts in answers for receipt in receipts) == 50
    assert sorted(messages(await rig.jobs())) == list(range(50))


async def test_an_id_is_forgotten_after_the_window(rig):
    await rig.queue(dedupeWindow="1s")
    await rig.publish(1, id="a")

    async def stored_again():
        return not (await rig.publish(2, id="a"))[0].duplicate

    await eventually(stored_again)
    assert messages(await rig.jobs()) == [1, 2]


async def test_an_id_outlives_a_purge_of_its_job(rig):
    await rig.queue()
    await rig.publish(1, id="a")
    await rig.purge()
    assert (await rig.publish(1, id="a"))[0].duplicate


async def test_a_full_queue_refuses_the_whole_request_and_evicts_nothing(rig):
    await rig.queue(maxWaiting=5)
    await rig.publish(1, 2, 3)
    with pytest.raises(Full, match="room for 2 more"):
        await rig.publish(4, 5, 6)
    outcomes = await asyncio.gather(*(rig.publish(n) for n in range(4, 10)), return_exceptions=True)
    assert sum(isinstance(outcome, Full) for outcome in outcomes) == 4
    await rig.queue(maxWaiting=2)
    assert messages(await rig.jobs()) == [1, 2, 3, 4, 5]


async def test_an_inactive_queue_refuses_and_records_it(rig):
    await rig.queue(active=False)
    with pytest.raises(Refused, match="inactive"):
        await rig.publish(1, id="late")
    assert [(record.job, record.outcome) for record in await rig.journal()] == [("late", "Refused")]
    assert await rig.jobs() == []


async def test_an_unknown_queue_is_named(rig):
    with pytest.raises(NotFound, match="'nowhere'"):
        await rig.publish(1, queue="nowhere")


async def test_a_delayed_job_joins_the_backlog_when_due_with_no_pod(rig):
    await rig.queue()
    await rig.publish("next year", delay=365 * 86400)
    await rig.publish("first")
    await rig.publish("soon", "too", delay=0.1, key="k")
    await eventually(lambda: due_jobs_released(rig))
    await rig.counts(waiting=3, delayed=1)
    assert messages(await rig.jobs(JobState.WAITING)) == ["first", "soon", "too"]
    (later,) = await rig.jobs(JobState.DELAYED)
    assert later.due_at - later.queued_at == pytest.approx(365 * 86400)


async def due_jobs_released(rig):
    if (await rig.facts()).needs_dispatcher:
        await tend(rig.store, "q")
    return (await rig.facts()).delayed == 1


async def test_jobs_return_with_the_queues_name_unless_deleted(rig):
    await rig.queue()
    await rig.publish(1, id="a")
    await rig.store.remove_queue("q", delete_data=False)
    await rig.queue()
    assert messages(await rig.jobs()) == [1]
    await rig.store.remove_queue("q", delete_data=True)
    await rig.queue()
    assert await rig.jobs() == []
    assert not (await rig.publish(1, id="a"))[0].duplicate
