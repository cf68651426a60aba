"""Promises 1 to 4 and 9 while things break."""

import asyncio
import os
import signal

from headrace.broker.cluster.lease import LEASE_SECONDS, living_pods
from headrace.spec.runs import JobState
from tests.support.relay import Relay
from tests.support.rig import post
from tests.support.waiting import eventually


def python(body):
    return {
        "python": {
            "source": f"import os, signal, time\ndef run(message, context):\n    {body}\n    return message"
        }
    }


async def test_a_serial_queue_keeps_order_when_its_dispatcher_is_killed(rig, receiver):
    await rig.queue()
    await rig.flow(post(receiver))
    async with receiver.holding(2):
        (leader,) = await rig.pods(1)
        await rig.pods(1)
        await rig.publish(1, 2, 3)
        await receiver.first(2)
        await eventually(lambda: reported_running(rig, b"2"))
        leader.kill()
    await rig.until(lambda facts: facts.outcomes["Completed"] == 3)
    assert receiver.seen == [1, 2, 2, 3]
    outcomes = [(record.attempt, record.outcome) for record in await rig.journal()]
    assert outcomes == [(1, "Completed"), (1, "Failed"), (1, "Completed"), (1, "Completed")]


async def reported_running(rig, message):
    return [bytes(job.message) for job in await rig.jobs(JobState.RUNNING)] == [message]


async def test_a_job_outlasts_the_dispatcher_that_started_it(rig, receiver):
    await rig.queue(workers=2)
    await rig.flow(post(receiver))
    async with receiver.holding(1, 2):
        (leader,) = await rig.pods(1)
        await rig.pods(1)
        await rig.publish(1, 2, 3)
        await rig.counts(running=2, waiting=1)
        leader.kill()
        rig.worker(pod=leader.env["HEADRACE_POD"])
        await receiver.first(3)
    await rig.counts()
    assert sorted(receiver.seen) == [1, 1, 2, 3]
    assert receiver.most_open == 2


async def test_a_worker_that_is_cut_off_stops_its_job_before_another_starts_it(rig, receiver):
    await rig.queue()
    await rig.flow({"http": {"url": receiver.url, "timeout": "5m"}})
    async with Relay(rig.nats.ports[0]) as relay:
        async with receiver.holding(1):
            rig.worker(nats_url=f"nats://127.0.0.1:{relay.port}")
            await rig.publish(1, 2)
            await receiver.first(1)
            (second,) = await rig.pods(1)
            with relay.silent():
                await receiver.first(2)
        await rig.counts()
        second.stop()
        await rig.publish(3)
        assert await receiver.first(4) == [1, 1, 2, 3]
    assert receiver.most_open == 1


async def test_a_rollout_lets_a_job_finish_under_its_old_spec(rig, receiver):
    await rig.queue()
    await rig.flow(post(receiver), {"http": {"url": receiver.url, "body": "old"}})
    async with receiver.holding(1):
        (old,) = await rig.pods(1)
        await rig.publish(1, 2)
        await receiver.first(1)
        await rig.flow(post(receiver), {"http": {"url": receiver.url, "body": "new"}})
        await rig.pods(1)
        old.terminate()
        await eventually(lambda: draining(rig))
    assert await receiver.first(4) == [1, "old", 2, "new"]
    await eventually(lambda: old.exit_code is not None)
    assert old.exit_code == 0
    assert (await rig.counts()).outcomes == {"Completed": 2}


async def draining(rig):
    return any(pod.draining for pod in (await living_pods(rig.store.queue("q"))).values())


async def test_python_that_spins_keeps_its_lease_and_ends_at_the_timeout(rig, receiver):
    await rig.queue(workers=2)
    await rig.flow(
        post(receiver), python("while True: pass"), timeout=f"{LEASE_SECONDS + 5:g}s", restart={"attempts": 0}
    )
    await rig.pods(2)
    await rig.publish(1)
    await rig.counts(dead=1)
    (record,) = await rig.journal()
    assert (receiver.seen, record.attempt) == ([1], 1)
    assert "timeout" in record.error


async def test_a_job_whose_python_keeps_dying_is_dead_and_its_neighbours_are_not(rig):
    await rig.queue(workers=3, workersPerPod=3)
    await rig.flow(python("os._exit(1) if message == 2 else time.sleep(0.3)"))
    await rig.publish(1, 2, 3)
    rig.worker()
    facts = await rig.counts(dead=1)
    (dead,) = await rig.jobs()
    assert (bytes(dead.message), facts.outcomes["Completed"]) == (b"2", 2)
    assert len(await rig.journal(job=dead.id)) == 5


async def test_a_job_that_kills_its_whole_pod_is_dead_and_its_neighbours_are_not(rig):
    await rig.queue(workers=3, workersPerPod=3)
    kill = "os.kill(int(open(os.environ['HEADRACE_SECRETS_DIR'] + '.pid').read()), signal.SIGKILL)"
    await rig.flow(python(f"time.sleep(0.6); message == 2 and {kill}; time.sleep(0.3)"))
    await rig.publish(1, 2, 3)

    async def kubelet():
        while True:
            worker = rig.worker(pod="same")
            (rig.folder / "secrets.pid").write_text(str(worker.pid))
            await eventually(lambda worker=worker: worker.exit_code is not None, timeout=600)

    restarts = asyncio.create_task(kubelet())
    await rig.until(lambda facts: facts.dead == 1 and facts.outcomes["Completed"] == 2)
    restarts.cancel()
    (dead,) = await rig.jobs()
    assert bytes(dead.message) == b"2"
    assert len(rig.workers) in (6, 7)  # The first death may come before the journal lists the job.
    assert "died under it 5 times" in dead.error


async def test_ids_and_finished_jobs_survive_a_killed_server(lone_rig, receiver):
    rig = lone_rig
    for queue in ("q", "second"):
        await rig.queue(queue)
    await rig.flow(post(receiver))
    rig.worker()
    duplicates = [(await rig.publish(1, id="a"))[0].duplicate for _ in range(2)]
    await rig.until(lambda facts: facts.outcomes["Completed"])
    async with receiver.holding(2):
        await rig.publish(2, 3)
        await receiver.first(2)
        rig.nats.kill()
    await asyncio.to_thread(rig.nats.start)
    await eventually(lambda: rig.connection.nats.is_connected)
    duplicates += [(await rig.publish(1, id="a", queue=queue))[0].duplicate for queue in ("q", "second")]
    assert duplicates == [False, True, True, False]
    await rig.counts()
    assert receiver.seen == [1, 2, 3]


async def test_a_worker_exits_when_told_to_even_with_nats_down(lone_rig):
    await lone_rig.queue()
    (worker,) = await lone_rig.pods(1)
    lone_rig.nats.kill()
    os.kill(worker.pid, signal.SIGTERM)
    await eventually(lambda: worker.exit_code is not None)
    assert worker.exit_code == 0


async def test_cancel_ends_the_loop_of_a_job_that_keeps_dying(rig, receiver):
    await rig.queue()
    await rig.flow(post(receiver), python("message == 1 and (time.sleep(2), os._exit(1))"))
    dying, _ = await rig.publish(1, 2)
    rig.worker()
    await rig.until(lambda facts: facts.outcomes["Failed"])
    await rig.cancel(dying.id)
    assert (await rig.counts()).outcomes["Completed"] == 1
    assert receiver.seen[-1] == 2
    assert receiver.seen.count(1) < 5


async def test_cancel_stops_python_that_spins(rig, receiver):
    await rig.queue()
    await rig.flow(post(receiver), python("while message == 1: pass"))
    spinning, _ = await rig.publish(1, 2)
    rig.worker()
    await rig.counts(running=1, waiting=1)
    assert await rig.cancel(spinning.id) == "running"
    assert (await rig.counts()).outcomes == {"Cancelled": 1, "Completed": 1}
