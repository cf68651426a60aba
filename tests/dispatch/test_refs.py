"""A ref names one job for all time, and ids count per flow."""

import pytest

from headrace.broker.errors import Ambiguous, NotFound
from headrace.broker.queue.intake import NewJob
from headrace.dispatch.control import Control
from tests.support.rig import post
from tests.support.waiting import eventually


async def twice_with_one_id(rig, **options):
    (first,) = await rig.publish("first", id="order-1", **options)

    async def stored_again():
        (receipt,) = await rig.publish("second", id="order-1", **options)
        assert receipt.duplicate == (receipt.ref == first.ref)
        return not receipt.duplicate and receipt

    return first, await eventually(stored_again)


async def test_an_id_that_names_two_jobs_is_refused_with_their_refs(rig):
    await rig.queue(dedupeWindow="1s")
    first, second = await twice_with_one_id(rig)
    with pytest.raises(Ambiguous, match=f"{first.ref}, {second.ref}"):
        await rig.cancel("order-1")
    async with Control(rig.store, "q") as control:
        with pytest.raises(Ambiguous, match="order-1"):
            await control.refs_of(["order-1"])
        assert await control.refs_of([second.ref]) == {second.ref}
    assert await rig.cancel(second.ref) == "waiting"
    assert [(job.ref, bytes(job.message)) for job in await rig.jobs()] == [(first.ref, b'"first"')]
    assert [record.ref for record in await rig.journal(job=second.ref)] == [second.ref]
    with pytest.raises(NotFound):
        await rig.cancel(second.ref)


async def test_two_jobs_with_one_id_have_two_idempotency_keys_and_a_restart_has_its_own(rig, receiver):
    await rig.queue(dedupeWindow="1s")
    await rig.flow(post(receiver), restart={"attempts": 1, "interval": "10ms"})
    receiver.answer("first", 503)
    await twice_with_one_id(rig)
    rig.worker()
    await rig.counts()
    first, again, second = (headers["Idempotency-Key"] for headers in receiver.headers)
    assert first == again != second


async def test_a_job_keeps_its_ref_and_key_through_delay_restart_death_and_redrive(rig, receiver):
    await rig.queue(workers=2, workersPerPod=2)
    await rig.flow(post(receiver), restart={"attempts": 1, "interval": "10ms"})
    receiver.answer(1, 503, 503, 503, 503)
    (receipt,) = await rig.publish(1, delay=0.1)
    rig.worker()
    await rig.counts(dead=1)
    assert await rig.redrive(lambda job: job.ref == receipt.ref) == 1
    await rig.until(lambda facts: facts.outcomes["Failed"] == 4 and facts.dead)
    assert await rig.cancel(receipt.ref) == "dead"
    assert [record.ref for record in await rig.journal(job=receipt.ref)] == [receipt.ref] * 5
    assert len({headers["Idempotency-Key"] for headers in receiver.headers}) == 1


async def test_a_request_that_is_sent_again_gets_the_same_refs(rig):
    await rig.queue()
    jobs = [NewJob(b"1"), NewJob(b"2")]
    first, again = [await rig.store.submit("q", jobs, once="request") for _ in range(2)]
    assert (
        [each.ref for each in first] == [each.ref for each in again] == [job.ref for job in await rig.jobs()]
    )


async def test_two_flows_of_a_queue_each_run_a_job_with_one_id(rig):
    await rig.queue()
    receipts = [(await rig.publish(1, id="event", flow=flow))[0] for flow in ("a", "b", None, "b", None)]
    assert [each.duplicate for each in receipts] == [False, False, False, True, True]
    assert [job.flow for job in await rig.jobs()] == ["a", "b", None]


async def test_a_publish_step_counts_the_duplicates_that_were_dropped(rig):
    await rig.queue()
    await rig.queue("next")
    await rig.flow({"publish": {"queue": "next", "id": "{{message}}"}})
    await rig.publish("a", "a", "b")
    rig.worker()
    await rig.counts()
    assert [record.steps[0].get("duplicates") for record in await rig.journal()] == [None, 1, None]
