"""No shape of backlog, and no neighbour, stops a queue or costs it a job."""

import contextlib
import os
import signal

import pytest

from headrace.broker.cluster.lease import living_pods
from headrace.broker.errors import Full
from headrace.broker.formats import QueueEntry
from headrace.broker.nats.tail import Tail
from headrace.broker.queue.intake import NewJob
from tests.support.rig import post
from tests.support.waiting import eventually

MANUAL = {"manual": {}}
BLOCK = {"attempts": 0, "exhausted": "Block"}
NEEDS_N = {"map": {"fields": {"n": "message.n"}}}


async def stores(rig, count):
    return await rig.stored_jobs() == count


async def test_finished_jobs_leave_the_disk_between_those_of_blocked_keys(rig):
    await rig.queue(workers=10, workersPerPod=10)
    await rig.flow(NEEDS_N, restart=BLOCK)
    blocked, healthy = (
        [NewJob(message, key=key) for key in keys] for message, keys in ((b"{}", "abc"), (b'{"n": 1}', "xyz"))
    )
    await rig.store.submit("q", [job for pair in zip(blocked, healthy, strict=True) for job in pair] * 10_000)
    rig.worker()
    assert (await rig.counts(blocked=3, waiting=29_997)).outcomes == {"Failed": 3, "Completed": 30_000}
    await eventually(lambda: stores(rig, 30_000))
    assert await rig.purge("waiting") == 29_997
    await eventually(lambda: stores(rig, 3))


async def test_a_keyed_queue_of_large_jobs_drains_after_outages(rig, receiver):
    await rig.queue(workers=4, workersPerPod=4)
    await rig.flow(NEEDS_N, post(receiver), restart={"attempts": 3, "interval": "500ms"})
    for number in range(12):
        receiver.answer({"n": number}, 503)
    for number in range(72):
        await rig.publish({"n": number, "pad": "x" * 1_000_000}, key=str(min(number, 11)))
    rig.worker()
    assert (await rig.counts()).outcomes == {"Failed": 12, "Completed": 72}
    assert [each["n"] for each in receiver.seen if each["n"] >= 11] == [11, *range(11, 72)]


async def test_healthy_jobs_run_beside_a_long_job_and_one_that_kills_its_process(rig, receiver):
    await rig.queue(workers=10, workersPerPod=10)
    source = (
        "import os\ndef run(message, context):\n    return os._exit(1) if message == 'kills' else message"
    )
    await rig.flow({"python": {"source": source}}, post(receiver))
    async with receiver.holding("long"):
        await rig.publish("long")
        rig.worker()
        await receiver.first(1)
        await rig.publish("kills", *range(20))
        assert (await rig.counts(running=1, dead=1)).outcomes["Completed"] == 20


async def test_the_jobs_of_an_inactive_flow_refuse_no_other_flows_senders(rig):
    await rig.queue(maxWaiting=3)
    await rig.flow(NEEDS_N)
    await rig.flow(NEEDS_N, name="idle", trigger=MANUAL, active=False)
    await rig.publish(1, 2, 3, flow="idle")
    await rig.publish(1, 2)
    await rig.publish(3, flow="f")
    for flow in ("idle", "f", None):
        with pytest.raises(Full):
            await rig.publish(4, flow=flow)


async def test_blocked_jobs_do_not_count_against_max_waiting(rig):
    await rig.queue(workers=2, workersPerPod=2, maxWaiting=2)
    await rig.flow(NEEDS_N, restart=BLOCK)
    rig.worker()
    for blocked in (2, 4):
        await rig.publish({}, {})
        await rig.counts(blocked=blocked)


async def test_a_flow_with_state_does_not_overlap_itself_when_it_moves_to_another_queue(rig, receiver):
    (rig.folder / "a.jsonl").write_text('"invoice"\n')
    steps = {"readFile": {"path": f"{rig.folder}/*.jsonl", "onlyNew": True}}, post(receiver)
    await rig.queue()
    await rig.queue("other")
    await rig.flow(*steps, trigger=MANUAL)
    rig.worker(), rig.worker("other")
    async with receiver.holding("invoice"):
        await rig.publish({}, flow="f")
        await receiver.first(1)
        assert await rig.store.is_running("f")
        await rig.flow(*steps, trigger=MANUAL, queue="other")
        await rig.publish({}, flow="f", queue="other")
        await rig.counts("other", running=1)
    assert (await rig.counts("other")).outcomes == {"Completed": 1}
    assert receiver.seen == ["invoice"]
    assert not await rig.store.is_running("f")


async def test_a_pod_that_outlives_its_queue_removes_no_job_of_the_next_of_that_name(rig, receiver):
    await rig.queue(workers=2, workersPerPod=2)
    await rig.flow(post(receiver))
    async with receiver.holding(0):
        await rig.publish(*range(300))
        old = rig.worker()
        await receiver.first(300)
        os.kill(old.pid, signal.SIGSTOP)
    await rig.store.remove_queue("q", delete_data=True)
    await rig.queue(workers=2, workersPerPod=2, paused=True)
    await rig.publish(*range(1000, 1300))
    os.kill(old.pid, signal.SIGCONT)
    await rig.until(lambda facts: facts.pods)
    await rig.queue(workers=2, workersPerPod=2)
    await rig.counts()
    assert sorted(receiver.seen[300:]) == list(range(1000, 1300))


async def test_a_pod_runs_nothing_under_a_queue_field_that_it_does_not_know_and_says_why(rig, receiver):
    await rig.queue()
    await rig.flow(post(receiver))
    (worker,) = await rig.pods(1)
    await eventually(rig.ready_file(worker).exists)
    storage = rig.store.queue("q")
    await storage.kv.put("queue.q", QueueEntry("q", 100, {"fromTheFuture": True}))
    await eventually(lambda: not rig.ready_file(worker).exists())
    await storage.backlog.append("-.-", b'[1,"id",0,1]')
    assert "fromTheFuture" in await eventually(lambda: problem_of_pod(storage))
    assert (worker.exit_code, receiver.seen) == (None, [])
    await rig.queue()
    assert await receiver.first(1) == [1]


async def problem_of_pod(storage):
    return next(pod.problem for pod in (await living_pods(storage)).values())


async def test_the_state_of_a_namespace_can_be_followed_by_thousands_of_pods(rig):
    async with contextlib.AsyncExitStack() as tails:
        for _ in range(2100):
            await tails.enter_async_context(Tail(rig.store.storage.kv.stream, ["nothing"]))
        assert (await rig.store.storage.kv.stream.info())["state"]["consumer_count"] > 2100


async def test_an_edit_that_is_in_force_holds_for_the_next_job(rig, receiver):
    await rig.queue(workers=3)
    await rig.pods(3)
    for edit in range(10):
        await rig.flow({"http": {"url": receiver.url, "body": str(edit)}})
        await eventually(lambda: in_force(rig))
        await rig.publish(1, 2, 3)
        assert (await receiver.first(3 * edit + 3))[-3:] == [str(edit)] * 3


async def in_force(rig):
    return (await rig.store.stats()).in_force


async def test_the_other_pods_go_on_through_an_edit_and_a_cancel_while_one_is_lost(rig, receiver):
    await rig.queue(workers=3)
    await rig.flow(post(receiver))
    (dispatcher,) = await rig.pods(1)
    await rig.pods(2)
    async with receiver.holding("a", "b", "c"):
        await rig.publish("a", "b", "c")
        await rig.counts(running=3)
        os.kill(dispatcher.pid, signal.SIGKILL)
    (later,) = await rig.publish("later", delay=3600)
    await rig.queue(workers=3, group="edited")
    assert await rig.cancel(later.ref) == "delayed"
    await rig.publish(*range(50))
    await receiver.first(53)
    leases = await rig.store.storage.kv.read_stale("live.q.lease.*")
    assert len(leases) == 3, "all this was done before the lost pod's lease expired"
