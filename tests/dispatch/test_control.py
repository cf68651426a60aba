"""Pausing, purging, cancelling and redriving, with workers at work."""

import pytest

from hack.nats import Nats
from headrace.broker.cluster.rpc import Run
from headrace.broker.errors import NotFound, Unavailable
from headrace.broker.layout import lane_in
from headrace.broker.queue.events import Attempt, Evicted, Fate, Invited, Started
from headrace.broker.queue.intake import NewJob
from headrace.broker.queue.journal import JournalWriter, begin_term
from headrace.broker.queue.journal_search import Query
from headrace.broker.tasks import beside
from headrace.spec.runs import Failure, FailureKind, JobState, Outcome
from tests.support.rig import Rig, post
from tests.support.waiting import eventually

BLOCK = {"attempts": 0, "exhausted": "Block"}


@pytest.mark.parametrize(("stop", "reason"), [({"paused": True}, "paused"), ({"active": False}, "inactive")])
async def test_a_stopped_queue_finishes_what_runs_and_starts_nothing(rig, receiver, stop, reason):
    await rig.queue()
    await rig.flow(post(receiver))
    async with receiver.holding(1):
        await rig.publish(1, 2, 3)
        rig.worker()
        await receiver.first(1)
        await rig.queue(**stop)
    facts = await rig.counts(waiting=2)
    assert (receiver.seen, facts.startable) == ([1], False)
    assert {job.reason for job in await rig.jobs()} == {f"the queue is {reason}"}
    await rig.queue()
    assert await receiver.first(3) == [1, 2, 3]


async def test_a_purge_spares_a_running_job_even_if_its_worker_then_dies(rig, receiver):
    await rig.queue()
    await rig.flow(post(receiver))
    async with receiver.holding(2):
        await rig.publish(*range(1, 2001))
        await rig.publish("later", delay=3600)
        worker = rig.worker(pod="same")
        await receiver.first(2)
        assert await rig.purge() == 1999
        await rig.publish("after")
        await rig.counts(running=1, waiting=1)
        assert [job.state for job in await rig.jobs()] == ["running", "waiting"]
        worker.kill()
    rig.worker(pod="same")
    await rig.counts()
    assert receiver.seen == [1, 2, 2, "after"]


async def test_a_purge_takes_only_the_states_named(rig, receiver):
    await rig.queue(workers=2, workersPerPod=2)
    await rig.flow(post(receiver), restart=BLOCK)
    receiver.answer(1, 422)
    await rig.publish(1, 2, 3, key="k")
    await rig.publish(4, delay=3600)
    worker = rig.worker()
    await rig.counts(blocked=1, waiting=2, delayed=1)
    worker.stop()
    assert await rig.purge(JobState.WAITING) == 2
    await rig.counts(blocked=1, delayed=1)
    assert await rig.purge(JobState.BLOCKED) == 1
    await rig.counts(delayed=1)


async def test_a_purge_spares_a_job_that_was_blocked_after_the_last_checkpoint(rig):
    await rig.queue()
    await rig.publish(1, 2, 3)
    storage, job = rig.store.queue("q"), (await rig.jobs())[0]
    lane, failure = lane_in(job.stored.subject), Failure(FailureKind.PERMANENT, "no", "no")
    journal = JournalWriter(storage, term=await begin_term(storage))
    async with beside(journal.keep_writing()):
        journal.add(Invited("lost"))
        journal.add(Started("lost", [Run("f", lane, [job.stored]).describe(0)]))
        journal.add(
            Attempt(
                job.id, "f", 1, Outcome.FAILED, 0, 0, 0, [], [job.birth], lane, Fate.BLOCK, failure=failure
            )
        )
        journal.add(Evicted("lost"))
        await journal.flush()
    assert [job.state for job in await rig.jobs()] == ["blocked", "waiting", "waiting"]
    purged = await rig.purge()
    assert (purged, [job.state for job in await rig.jobs()]) == (2, ["blocked"])
    await rig.counts(blocked=1)


async def test_block_holds_a_serial_queue_until_redrive_or_cancel(rig, receiver):
    await rig.queue()
    await rig.flow(post(receiver), restart=BLOCK)
    receiver.answer(1, 422, 422)
    blocked, *_ = await rig.publish(1, 2, 3)
    rig.worker()
    await rig.counts(blocked=1, waiting=2)
    assert [job.state for job in await rig.jobs()] == ["blocked", "waiting", "waiting"]
    assert await rig.redrive() == 1
    await rig.until(lambda facts: facts.outcomes["Failed"] == 2)
    assert receiver.seen == [1, 1]
    assert await rig.cancel(blocked.id) == "blocked"
    await rig.counts()
    assert receiver.seen == [1, 1, 2, 3]


async def shows_progress(rig, job):
    """A pod's lease reports it a moment after the journal has the start."""
    _, flows = await rig.store.queue_stats("q")
    return flows["f"].running and flows["f"].running.job == job


async def test_cancel_takes_a_job_in_any_state(rig, receiver):
    await rig.queue()
    await rig.flow(post(receiver))
    receiver.answer("dead", 422)
    async with receiver.holding("running"):
        for name in ("dead", "running", "waiting", "spared"):
            await rig.publish(name, id=name)
        await rig.publish("delayed", id="delayed", delay=3600)
        await rig.pods(2)
        await rig.counts(dead=1, running=1, waiting=2, delayed=1)
        await eventually(lambda: shows_progress(rig, "running"))
        alone, _ = await rig.store.queue_stats("q")
        assert (alone.dead, alone.running, alone.waiting, alone.delayed) == (1, 1, 2, 1)
        for state in ("waiting", "delayed", "dead", "running"):
            assert await rig.cancel(state) == state
        await rig.counts()
    assert receiver.seen == ["dead", "running", "spared"]
    cancelled = await rig.journal(outcome="Cancelled")
    assert [record.job for record in cancelled] == ["waiting", "delayed", "dead", "running"]
    with pytest.raises(NotFound, match="'spared'"):
        await rig.cancel("spared")


async def test_cancelling_one_job_of_a_running_batch_ends_no_other(rig, receiver):
    async def ends_of(receipt):
        page = await rig.store.journal.search(Query(job=receipt.ref))
        return [match.record.outcome for match in page.found if match.final]

    await rig.queue()
    await rig.flow(post(receiver), trigger={"consume": {"batch": {"size": 3, "wait": "10ms"}}})
    receipts = await rig.publish(1, 2, 3)
    async with receiver.holding([1, 2, 3]):
        rig.worker()
        await receiver.first(1)
        assert await rig.cancel(receipts[1].ref) == "running"
    await rig.counts()
    assert receiver.seen == [[1, 2, 3], [1, 3]]
    assert [await ends_of(each) for each in receipts] == [["Completed"], ["Cancelled"], ["Completed"]]


async def test_an_edit_of_batch_gives_no_run_the_input_of_the_other_version(rig, receiver):
    async def run_as(shape, **consume):
        await rig.flow(
            {"http": {"url": receiver.url, "headers": {"Shape": shape}}}, trigger={"consume": consume}
        )
        await eventually(lambda: receiver.headers and receiver.headers[-1]["Shape"] == shape)

    await rig.queue(workers=8, workersPerPod=8)
    await rig.publish(*range(20_000))
    receiver.delay = 0.002
    rig.worker()
    for _ in range(5):
        await run_as("int")
        await run_as("list", batch={"size": 2})
    shapes = zip(receiver.headers, receiver.seen, strict=True)
    assert {(headers["Shape"], type(body).__name__) for headers, body in shapes} == {
        ("int", "int"),
        ("list", "list"),
    }


async def test_redrive_queues_the_chosen_dead_jobs_once_even_if_they_die_again(rig):
    await rig.queue(workers=50, workersPerPod=50)
    await rig.flow({"map": {"fields": {"n": "message.missing"}}})
    await rig.publish(*({"n": number} for number in range(1200)))
    rig.worker()
    await rig.counts(dead=1200)
    assert await rig.redrive() == 1200
    await rig.until(lambda facts: facts.outcomes["Failed"] == 2400)
    await rig.counts(dead=1200)
    await rig.flow({"map": {"fields": {"n": "message.n"}}})
    await rig.queue(workers=50, workersPerPod=50, group="in force after the edit")
    assert await rig.redrive(lambda job: bytes(job.message) == b'{"n": 7}') == 1
    await rig.until(lambda facts: facts.outcomes["Completed"] == 1 and facts.dead == 1199)
    oldest, *_ = await rig.jobs(JobState.DEAD)
    assert await rig.redrive(lambda job: job.id != oldest.id) == 1198
    assert [job.id for job in await rig.jobs(JobState.DEAD)] == [oldest.id]


async def test_redrive_moves_an_error_queues_messages_in_order(rig, receiver):
    await rig.queue()
    await rig.queue("main")
    await rig.flow(post(receiver), queue="main")
    await rig.publish(*range(5), key="k")
    await rig.pods(1)
    assert await rig.redrive(to="main") == 5
    await rig.counts()
    rig.worker("main")
    assert await receiver.first(5) == list(range(5))


async def test_a_purge_is_the_way_out_of_a_store_that_takes_no_more_writes(tmp_path):
    with Nats(tmp_path, disk="8MB") as nats:
        async with Rig(nats, tmp_path) as rig:
            await rig.queue()
            for size in (100_000, 1):
                with pytest.raises(Unavailable):
                    for _ in range(10_000):
                        await rig.publish("x" * size)
            assert await rig.purge() > 70
            await rig.publish(1)
            await rig.counts(waiting=1)


async def test_no_job_starts_ahead_of_its_blocked_one_while_a_move_takes_many_pages(rig):
    await rig.queue(workers=50, workersPerPod=50)
    await rig.queue("target")
    await rig.flow({"map": {"fields": {"n": "message.n"}}}, restart=BLOCK)
    jobs = [NewJob(message, key=str(key)) for message in (b"{}", b'{"n": 1}') for key in range(1200)]
    await rig.store.submit("q", jobs)
    rig.worker()
    await rig.counts(blocked=1200, waiting=1200)
    assert await rig.redrive(to="target") == 2400
    await rig.publish({"n": 1}, key="0")
    await rig.until(lambda facts: facts.outcomes["Completed"])
    assert (await rig.counts()).outcomes == {"Failed": 1200, "Completed": 1}
