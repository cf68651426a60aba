"""Costly messages neither hold the event loop nor outlast `timeout`."""

import asyncio
import itertools
import time

import pytest

from headrace.engine.direct import DirectHost, direct_job
from headrace.language import cost
from tests.support.flows import plan_of, run_flow

LOOP = "message.items.exists(x, message.items.exists(y, y < 0))"
SECTIONS = "{{#message.items}}{{#message.items}}{{/message.items}}{{/message.items}}x"
ROWS = {"name": "rows", "split": {"items": "message"}}
EMPTY = {"name": "empty", "from": ["job"], "values": {"items": [{"items": []}]}}
STEPS = {
    "map": [{"map": {"fields": {"found": LOOP}}}],
    "aggregate": [{"aggregate": {"fields": {"count": {"count": LOOP}}}}],
    "log": [{"log": {"text": SECTIONS}}],
    "publish": [{"publish": {"queue": "next", "key": SECTIONS}}],
    "writeFile": [{"writeFile": {"path": SECTIONS + ".jsonl"}}],
    "join LEFT": [EMPTY, {"from": ["rows", "empty"], "join": {"left": LOOP, "right": LOOP}}],
    "join RIGHT": [EMPTY, {"from": ["empty", "rows"], "join": {"left": LOOP, "right": LOOP}}],
}


def flow_of(kind, **spec):
    return {"steps": [ROWS, *({"name": "costly"} | step for step in STEPS[kind])]} | spec


def rows(cheap, costly, items=500):
    return [{"items": []}] * cheap + [{"items": [1] * items}] * costly


async def longest_hold(work):
    """Gives the result of `work`, and the most CPU time that passed between two turns of the loop."""
    task, times = asyncio.ensure_future(work), [time.thread_time()]
    while not task.done():
        await asyncio.sleep(0)
        times.append(time.thread_time())
    return task.result(), max(after - before for before, after in itertools.pairwise(times))


@pytest.mark.parametrize("kind", STEPS)
async def test_a_run_times_out_when_costly_rows_follow_cheap_ones(kind):
    flow = flow_of(kind, timeout="200ms")
    ran, held = await longest_hold(run_flow(flow, rows(272, 700), sample=0, dry_run=True))
    assert "passed its timeout" in ran.failure.summary
    assert held < 1


@pytest.mark.parametrize("kind", ["map", "log", "publish", "writeFile", "join LEFT"])
async def test_each_postponed_row_is_handled_once(kind):
    ran = await run_flow(flow_of(kind), rows(272, 8) + rows(20, 0), dry_run=True)
    assert (ran.failure, len(ran.messages("costly"))) == (None, 300)


async def test_a_run_whose_last_row_passes_the_timeout_does_not_complete():
    plan = plan_of({"timeout": "10ms", "steps": [{"name": "costly", "filter": {"when": LOOP}}]})
    job = direct_job(plan, {"items": [1] * 900})
    assert "passed its timeout" in (await plan.run(job, DirectHost())).failure.summary
    assert plan.immediate
    assert "passed its timeout" in plan.run_now(job, DirectHost()).failure.summary
    assert not plan.immediate


async def test_the_loop_gets_a_turn_between_the_costly_messages_of_several_runs(monkeypatch):
    monkeypatch.setattr(cost, "MAX_SECONDS", 0.25)
    plan = plan_of([{"name": "strip", "map": {"fields": {"text": "regexReplace(message, '<[^>]*>|<', '')"}}}])
    runs = [plan.run(direct_job(plan, "<" * 500_000), DirectHost()) for _ in range(4)]
    results, held = await longest_hold(asyncio.gather(*runs))
    assert ["time limit" in result.failure.text for result in results] == [True] * 4
    assert held < 0.75


@pytest.mark.parametrize(
    ("message", "words"),
    [
        ({f"k{n}": 1 for n in range(20_000)} | {"items": [1] * 200_000}, "time limit"),
        ({"k" * 500_000: {f"k{n}": 1 for n in range(100)}}, "name would be longer"),
    ],
    ids=["many rows", "long names"],
)
async def test_flatten_refuses_a_message_that_would_grow_quadratically(monkeypatch, message, words):
    monkeypatch.setattr(cost, "MAX_SECONDS", 0.02)
    ran = await run_flow([{"name": "flat", "flatten": {"explode": "items"}}], message)
    assert words in ran.failure.text
