"""What a run leaves behind: publishes, notices and its record."""

import json
import time

from headrace.broker.queue.intake import NewJob
from headrace.broker.queue.journal_search import Query
from tests.support.rig import post
from tests.support.waiting import eventually

PASS_ON = {"publish": {"queue": "next"}}


async def sent(rig):
    return [json.loads(bytes(job.message)) for job in await rig.jobs(queue="next")]


async def test_publishes_are_sent_only_when_the_run_succeeds(rig, receiver):
    await rig.queue()
    await rig.queue("next")
    await rig.flow(PASS_ON, post(receiver), restart={"attempts": 1, "interval": "100ms"})
    receiver.answer(1, 500)
    receiver.answer(2, 500, 500)
    await rig.publish(1, 2, 3)
    rig.worker()
    await rig.counts(dead=1)
    assert await sent(rig) == [1, 3]


async def test_a_full_target_neither_fails_the_run_nor_loses_order(rig):
    await rig.queue()
    await rig.queue("next", maxWaiting=2)
    await rig.flow({"split": {"items": "message"}}, PASS_ON)
    await rig.publish(list(range(2500)), [2500])
    rig.worker()
    assert (await rig.counts()).outcomes == {"Completed": 2}
    assert await sent(rig) == list(range(2501))


async def test_a_missing_target_fails_the_run_before_anything_is_sent(rig):
    await rig.queue()
    await rig.queue("next")
    await rig.flow(PASS_ON, {"publish": {"queue": "late"}}, restart={"attempts": 100, "interval": "200ms"})
    await rig.publish(1)
    rig.worker()
    await rig.until(lambda facts: facts.outcomes["Failed"])
    assert "no queue 'late'" in (await rig.journal())[0].error
    assert await sent(rig) == []
    await rig.queue("late")
    await rig.counts()
    assert await sent(rig) == [1]


async def test_a_number_keeps_every_digit(rig):
    await rig.queue()
    await rig.queue("next")
    await rig.flow(PASS_ON)
    message = b'{"id":123456789012345678901234567890,"price":1.10}'
    await rig.store.submit("q", [NewJob(message)])
    rig.worker()
    await rig.counts("next", waiting=1)
    assert bytes((await rig.jobs(queue="next"))[0].message) == message


async def test_a_missing_secret_stalls_its_own_flow_only(rig, receiver):
    await rig.queue()
    await rig.flow(post(receiver))
    await rig.flow({"http": {"connection": "shop"}}, name="shy", trigger={"manual": {}})
    await rig.publish(1, flow="shy")
    await rig.publish(2)
    rig.worker()
    await rig.counts(waiting=1)
    assert "'shop' is missing" in (await rig.jobs())[0].reason
    assert "'shop' is missing" in (await rig.store.stats()).flows["shy"].problem
    (secret := rig.folder / "secrets/shop").mkdir(parents=True)
    (secret / "url").write_text(receiver.url)
    assert await receiver.first(2) == [2, 1]


async def test_a_run_shows_its_steps_while_it_runs(rig, receiver):
    await rig.queue()
    await rig.flow({"split": {"items": "message"}}, post(receiver))
    cursor = await rig.store.journal.end(Query("q"))
    async with receiver.holding(2):
        await rig.publish([1, 2])
        rig.worker()

        async def live():
            flow = (await rig.store.stats()).flows["f"]
            return flow.running and flow.steps and flow.steps[0].emitted == 2

        await eventually(live)
    (found,) = (await rig.store.journal.follow(Query("q"), cursor, 60)).found
    assert found.final
    assert [(step["in"], step["out"]) for step in found.record.steps] == [(1, 2), (2, 2)]


async def test_failure_events_are_held_back_and_counted(rig):
    await rig.queue()
    await rig.flow(
        {"map": {"fields": {"n": "message.missing"}}}, notify=[{"when": ["Interrupted"], "event": {}}]
    )
    await rig.publish({}, {}, {})
    rig.worker()
    await rig.counts(dead=3)
    assert [(each.notice.phase, each.notice.count) for each in await rig.store.notices.after()] == [
        ("Interrupted", 1)
    ]


async def test_notifications_tell_of_publishes_that_failed(rig):
    await rig.queue()
    await rig.queue("alerts")
    channels = [{"event": {}}, {"publish": {"queue": "absent"}}, *[{"publish": {"queue": "alerts"}}] * 2]
    notify = [{"when": ["Interrupted"]} | channel for channel in channels]
    await rig.flow(PASS_ON, restart={"attempts": 0}, notify=notify)
    await rig.publish(1, id="j")
    rig.worker()
    await rig.counts(dead=1)

    notices = [each.notice for each in await rig.store.notices.after()]
    [text] = {notice.text for notice in notices}
    assert text.startswith("Job j failed on attempt 1: cannot publish: ")
    assert "'next'" in text
    assert [notice.error and "'absent'" in notice.error for notice in notices] == [None, True, None, None]
    assert len(await rig.jobs(queue="alerts")) == 2


async def test_a_trial_runs_past_a_paused_queue_and_publishes_nothing(rig):
    await rig.queue(paused=True)
    await rig.queue("next")
    await rig.flow({"map": {"fields": {"n": "message + params.add"}}}, PASS_ON, parameters={"add": 1})
    rig.worker()
    record = json.loads(await rig.store.test_run("f", 1, {"add": 2}, sample=10, dry_run=False, timeout=60))
    assert (record["outcome"], record["steps"][0]["messages"]) == ("Completed", [{"n": 3}])
    assert await sent(rig) == []
    assert await rig.journal() == []


async def test_a_job_in_an_unknown_format_is_dead_and_holds_up_nothing(rig, receiver):
    await rig.queue(workers=2, workersPerPod=2)
    await rig.flow(post(receiver), restart={"attempts": 3})
    await rig.store.queue("q").backlog.append("-.-", b'[99,"from a later release"]')
    await rig.publish(1)
    rig.worker()
    await rig.counts(dead=1)
    assert receiver.seen == [1]
    assert "format" in (await rig.jobs())[0].error
    assert await rig.redrive() == 1
    await rig.until(lambda facts: facts.outcomes["Failed"] == 2)


async def test_a_connections_rate_limit_is_shared_by_pods_and_queues(rig, receiver):
    (secret := rig.folder / "secrets/shop").mkdir(parents=True)
    (secret / "url").write_text(receiver.url)
    for queue in ("q", "other"):
        await rig.queue(queue)
        step = {"http": {"connection": "shop", "rateLimit": {"requests": 2, "per": "1s"}}}
        await rig.flow(step, name=queue, queue=queue)
        await rig.pods(1, queue)
    began = time.monotonic()
    for queue in ("q", "other"):
        await rig.publish(1, 2, 3, queue=queue)
    await receiver.first(6)
    assert receiver.times[5] - began >= 2.45


async def test_files_stay_in_the_pods_volumes_and_state_moves_with_each_run(rig):
    await rig.queue()
    (rig.folder / "a.csv").write_text("id,name\n1,x\n")
    read = {"readFile": {"path": f"{rig.folder}/*.csv", "onlyNew": True}}
    await rig.flow(
        read, {"writeFile": {"path": "{{params.to}}"}}, parameters={"to": f"{rig.folder}/out.jsonl"}
    )
    await rig.publish("outside", params={"to": f"{rig.folder.parent}/out.jsonl"})
    await rig.publish("first", "second")
    rig.worker()
    await rig.counts(dead=1)
    outside, first, second = await rig.journal()
    assert "outside the queue's volumes" in outside.error
    assert (first.steps[0]["out"], second.steps[0]["out"]) == (1, 0)
    assert json.loads((rig.folder / "out.jsonl").read_text()) == {"id": "1", "name": "x"}
