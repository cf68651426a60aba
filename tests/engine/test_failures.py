"""Bad messages, outages, other failures and timeouts."""

import asyncio
import time

import pytest

from headrace import Transient
from headrace.engine.direct import DirectHost, direct_job
from headrace.language.json import dumps
from headrace.spec.runs import FailureKind
from tests.support.flows import plan_of, run_flow

DIVIDE = [
    {"name": "in", "values": {"items": [1, 0, 2, 0, 3]}},
    {"name": "divide", "map": {"fields": {"n": "6 / message"}}},
    {"name": "send", "publish": {"queue": "next"}},
]


@pytest.mark.parametrize(
    ("policy", "errors", "published"),
    [
        ({}, 1, 0),
        ({"policy": "Threshold", "threshold": 2}, 2, 0),
        ({"policy": "Threshold", "threshold": 3}, 2, 3),
        ({"policy": "Ignore"}, 2, 3),
    ],
)
async def test_on_error_decides_and_a_failed_run_publishes_nothing(policy, errors, published):
    ran = await run_flow({"steps": DIVIDE, "onError": policy})
    assert (ran.step("divide")["errors"], len(ran.published)) == (errors, published)
    assert ran.step("divide")["state"] == ("Done" if published else "Failed")


async def test_routed_errors_are_handled():
    ran = await run_flow([*DIVIDE, {"name": "bad", "from": ["divide.errors"], "log": {}}])
    assert ran.failure is None
    first, _ = ran.messages("bad")
    assert "zero" in first.pop("error")
    assert first == {"message": 0, "status": None, "step": "divide"}


async def test_the_journal_gets_file_line_and_data_and_the_status_does_not(tmp_path):
    (tmp_path / "in.csv").write_text("n,m\n1,1\nprivate,2\n")
    read = {"name": "read", "readFile": {"path": str(tmp_path / "in.csv")}}
    failure = (await run_flow([read, {"name": "shape", "map": {"fields": {"n": "int(message.n)"}}}])).failure
    assert all(part in failure.text for part in ["step 'shape'", "in.csv, line 3", "private", "shape.errors"])
    assert failure.summary == "step 'shape': a bad message; the journal has it"


async def test_the_record_is_bounded_whatever_the_messages():
    steps = [{"name": f"s{n}", "from": ["in"], "log": {"text": "{{message.x}}"}} for n in range(20)]
    source = {"name": "in", "values": {"items": [{"x": "é" * 5000}, {"y": "\x01" * 5000}] * 20}}
    plan = plan_of({"onError": {"policy": "Ignore"}, "steps": [source, *steps]})
    result = await plan.run(direct_job(plan), DirectHost())
    assert len(dumps(result.details)) < 256 * 1024
    assert (len(result.details["s0"]["badMessages"]), result.steps[1].errors) == (10, 20)


@pytest.mark.parametrize(
    ("retry", "error", "calls"),
    [
        ({"attempts": 2, "interval": "1ms"}, Transient("down"), 3),
        ({"attempts": 0}, Transient("down"), 1),
        (None, Transient("down", maybe_done=True), 1),
        ({"attempts": 1, "interval": "1ms"}, Transient("down", maybe_done=True), 2),
        (None, Transient("down", retry_after=86_400), 1),
    ],
)
async def test_an_outage_is_tried_again_in_place_and_is_never_a_bad_message(scripted, retry, error, calls):
    made = []

    async def call():
        made.append(1)
        raise error

    async def read(context):
        yield await context.retry(call)

    ran = await run_flow({"steps": [scripted(read, retry=retry)], "onError": {"policy": "Ignore"}})
    assert (len(made), ran.failure.kind, ran.step("it")["errors"]) == (calls, FailureKind.TRANSIENT, 0)


async def test_a_retry_never_comes_before_retry_after(scripted):
    times = []

    async def call():
        times.append(time.monotonic())
        if len(times) == 1:
            raise Transient("busy", retry_after=0.1)
        return ["ok"]

    async def read(context):
        yield await context.retry(call)

    assert (await run_flow([scripted(read, retry={"interval": "1ms"})])).messages("it") == ["ok"]
    assert times[1] - times[0] >= 0.099


@pytest.mark.parametrize("fails", [False, True])
async def test_state_and_commits_need_the_whole_run_to_succeed_and_cleanup_does_not(scripted, fails):
    happened, state = [], {"it": 1}

    async def read(context):
        async def rename():
            happened.append("rename")

        async def upload():
            happened.append("upload")
            context.on_success(rename)

        context.save_state(await context.load_state() + 1)
        context.on_success(upload)
        context.cleanup.callback(happened.append, "cleanup")
        yield [0 if fails else 1]

    await run_flow([scripted(read), *DIVIDE[1:]], state=state)
    assert (happened, state) == (
        (["cleanup"], {"it": 1}) if fails else (["upload", "rename", "cleanup"], {"it": 2})
    )


async def test_an_unexpected_error_fails_the_run_and_stays_out_of_the_status(scripted):
    async def read(context):
        yield [1]
        raise TimeoutError("private")

    failure = (await run_flow([scripted(read), {"name": "pause", "wait": {"duration": "1ms"}}])).failure
    assert (failure.kind, failure.text) == (FailureKind.PERMANENT, "step 'it': TimeoutError: private")
    assert "private" not in failure.summary


@pytest.mark.parametrize("order", ["Serial", "Parallel"])
async def test_a_timeout_names_the_step_that_was_waiting(scripted, order):
    async def read(context):
        while True:
            yield [1]

    steps = [scripted(read), {"name": "pause", "wait": {"duration": "1h"}}, DIVIDE[0]]
    ran = await run_flow({"timeout": "300ms", "inputOrder": order, "steps": steps})
    assert ran.failure.summary == "step 'pause': the run passed its timeout of 300ms; raise `timeout`"


async def test_each_run_of_a_flow_gets_its_whole_timeout_whatever_becomes_of_the_others():
    plan = plan_of({"timeout": "200ms", "steps": [{"name": "pause", "wait": {"duration": "1h"}}]})

    async def run_after(seconds):
        await asyncio.sleep(seconds)
        began = time.monotonic()
        result = await plan.run(direct_job(plan), DirectHost())
        return "timeout" in result.failure.text and time.monotonic() - began >= 0.2

    cancelled, *others = (asyncio.create_task(run_after(seconds)) for seconds in (0, 0.05, 0.1, 0.1, 0.5))
    await asyncio.sleep(0.01)
    cancelled.cancel()
    assert await asyncio.gather(*others) == [True] * 4
    assert not any(task.cancelling() for task in others)


async def test_a_timeout_ends_steps_that_never_wait():
    many = {"values": {"items": list(range(1000))}}
    steps = [{"name": f"s{n}", "from": [f"s{n - 1}" if n else "job"], **many} for n in range(5)]
    ran = await run_flow({"timeout": "100ms", "steps": steps}, sample=0)
    assert "timeout" in ran.failure.text


async def test_a_failure_in_one_parallel_branch_stops_the_others():
    steps = [{"name": "pause", "wait": {"duration": "30m"}}, *DIVIDE]
    ran = await run_flow({"inputOrder": "Parallel", "steps": steps})
    assert ran.failure.text.startswith("step 'divide'")


async def test_counts_are_live_a_slow_step_holds_its_reader_back_and_a_cancel_cleans_up(scripted):
    cleaned = []

    async def read(context):
        context.cleanup.callback(cleaned.append, True)
        while True:
            chunks.append(1)
            yield [1] * 1000

    chunks = []
    plan = plan_of([scripted(read), {"name": "pause", "wait": {"duration": "30m"}}, DIVIDE[2]])
    counts = plan.new_counts()
    task = asyncio.create_task(plan.run(direct_job(plan), DirectHost(), counts=counts))
    for _ in range(1000):
        await asyncio.sleep(0)
    assert [count.state for count in counts] == ["Running", "Running", "Pending"]
    assert counts[1].taken == 1000
    assert len(chunks) < 20
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert cleaned


async def test_parameters_that_no_longer_fit_fail_the_run():
    ran = await run_flow(DIVIDE, params={"gone": 1})
    assert "no parameter 'gone'" in ran.failure.text


async def test_a_large_outbox_keeps_its_order_and_can_be_read_twice():
    items = [f"{n:01000}" for n in range(5000)]
    ran = await run_flow([{"name": "in", "values": {"items": items}}, DIVIDE[2]], sample=0)
    assert [job.message for job in ran.published] == [dumps(item) for item in items]
    assert len(ran.published) == 5000
