"""Wiring: every graph gives what a naive reading of it gives, in any input order."""

import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace.engine.direct import DirectHost, direct_job
from headrace.language.json import loads
from headrace.steps.core.chunk import Chunk, Origins, merge
from tests.support.flows import plan_of, run_flow


def values(name, items, **more):
    return {"name": name, "values": {"items": items}, **more}


def relay(name, *sources):
    return {"name": name, "from": list(sources), "filter": {"when": "true"}}


async def test_a_step_takes_from_above_and_an_input_from_the_job():
    ran = await run_flow([values("a", [1, 2]), values("b", [3]), {"name": "c", "batch": {"size": 9}}])
    assert ran.messages("c") == [[3]]


async def test_an_input_with_from_runs_once_per_message():
    ran = await run_flow([values("a", [1, 2]), values("b", ["x"], **{"from": ["a"]})])
    assert ran.messages("b") == ["x", "x"]


@pytest.mark.parametrize(
    ("order", "arrived"), [("Serial", ["slow", "quick"]), ("Parallel", ["quick", "slow"])]
)
async def test_inputs_run_as_listed_or_at_once(order, arrived):
    steps = [
        values("a", ["slow"]),
        {"name": "pause", "wait": {"duration": "200ms"}},
        values("b", ["quick"]),
        relay("all", "pause", "b"),
    ]
    assert (await run_flow({"inputOrder": order, "steps": steps})).messages("all") == arrived


async def test_the_right_of_a_join_is_read_first_even_if_listed_last():
    join = {"name": "j", "from": ["l", "r"], "join": {"left": "message.k", "right": "message.k"}}
    ran = await run_flow([values("l", [{"k": 1}]), values("r", [{"k": 2}]), join, relay("all", "l", "r")])
    assert ran.messages("all") == [{"k": 2}, {"k": 1}]


@pytest.mark.parametrize("order", ["Serial", "Parallel"])
async def test_a_diamond_whose_right_ends_last_keeps_all_of_its_left_in_order(order):
    size = 12_000
    steps = [
        values("rows", [{"n": n} for n in range(size)]),
        {"name": "total", "aggregate": {"fields": {"count": {"count": "message"}}}},
        {"name": "j", "from": ["rows", "total"], "join": {"left": "1", "right": "1"}},
        values("other", [1]),
    ]
    ran = await run_flow({"inputOrder": order, "steps": steps}, sample=size)
    assert ran.messages("j") == [{"n": n, "count": size} for n in range(size)]


async def test_origins_follow_a_row_through_filters_errors_and_splits(tmp_path):
    file = tmp_path / "rows.csv"
    file.write_text("n,m\n" + "".join(f"{'x' if n == 40 else n},0\n" for n in range(2, 50)))
    ran = await run_flow(
        [
            {"name": "read", "readFile": {"path": str(file)}},
            {"name": "odd", "filter": {"when": "int(message.n) % 2 == 1"}},
            {"name": "twice", "from": ["odd.else"], "split": {"items": "[message.n, message.n]"}},
            {"name": "same", "filter": {"when": "int(message) == origin.line"}},
            {"name": "bad", "from": ["odd.errors"], "log": {"text": "{{origin.line}}"}},
        ]
    )
    assert ran.step("same")["in"] == ran.step("same")["out"] == 46
    assert ran.step("bad")["logs"] == ["40"]


# Each kind of step, and what it should emit by port. Messages are {"n": number}; zero is bad for the filter.
KINDS = [
    (
        {"filter": {"when": "6 / message.n > 2"}},
        lambda ns: {"": [n for n in ns if 0 < n < 3], ".else": [n for n in ns if n >= 3]},
    ),
    ({"map": {"fields": {"n": "(message.n + 1) % 5"}}}, lambda ns: {"": [(n + 1) % 5 for n in ns]}),
    ({"split": {"items": "[message, message]"}}, lambda ns: {"": ns * 2}),
    ({"dedupe": {"key": "message.n"}}, lambda ns: {"": list(set(ns))}),
    ({"wait": {"duration": "0s"}}, lambda ns: {"": ns}),
    ({"aggregate": {"fields": {"n": {"max": "message.n"}}}}, lambda ns: {"": [max(ns)] if ns else []}),
]


@st.composite
def graphs(draw):
    steps, carried = [], {"job": [1]}
    for index in range(draw(st.integers(1, 7))):
        name, shape = f"s{index}", draw(st.sampled_from(["input", "join", "step", "step"]))
        source = st.sampled_from(sorted(carried))
        if shape == "input":
            carried[name] = draw(st.lists(st.integers(0, 4), max_size=20))
            steps.append(values(name, [{"n": n} for n in carried[name]]))
        elif shape == "join":
            left, right = draw(source), draw(source)
            carried[name] = [n for n in carried[left] for other in carried[right] if n == other]
            steps.append(
                {"name": name, "from": [left, right], "join": {"left": "message.n", "right": "message.n"}}
            )
        else:
            sources = draw(st.lists(source, min_size=1, max_size=3, unique=True))
            step, model = draw(st.sampled_from(KINDS))
            ports = model([n for each in sources for n in carried[each]])
            carried |= {name + port: ns for port, ns in ports.items()}
            steps.append({"name": name, "from": sources, **step})
        if len(carried[name]) > 100:
            break
    return steps, carried


@settings(max_examples=120, derandomize=True, deadline=None)
@given(graphs(), st.sampled_from(["Serial", "Parallel"]))
def test_any_graph_ends_and_gives_each_step_the_right_messages(graph, order):
    steps, carried = graph
    flow = {"inputOrder": order, "onError": {"policy": "Ignore"}, "timeout": "1m", "steps": steps}
    ran = asyncio.run(run_flow(flow, {"n": 1}))
    assert ran.failure is None
    for name in (step["name"] for step in steps):
        assert sorted(message["n"] for message in ran.messages(name)) == sorted(carried[name])


@pytest.mark.parametrize("message", [{"n": 1}, {"n": 9}, {"n": 0}, {"n": 2}, None])
async def test_the_quick_path_gives_what_the_full_one_does(message):
    plan = plan_of(
        [
            {"name": "small", "filter": {"when": "6 / message.n > 2"}},
            {"name": "shape", "map": {"fields": {"m": "1 / (message.n - 2)", "job": "job.id"}}},
            {"name": "send", "publish": {"queue": "small"}},
            {"name": "large", "from": ["small.else"], "log": {}},
            {"name": "bad", "from": ["small.errors"], "publish": {"queue": "bad"}},
        ]
    )
    job, host = direct_job(plan, message), DirectHost()
    quick, full = plan.run_now(job, host), await plan.run(job, host)
    assert plan.immediate
    assert (quick.failure, quick.steps, quick.details) == (full.failure, full.steps, full.details)
    assert list(quick.outbox or ()) == list(full.outbox or ())


@pytest.mark.parametrize(
    "step", [{"wait": {"duration": "1s"}}, {"split": {"items": "message"}}, {"batch": {"size": 1}}]
)
def test_a_step_that_waits_multiplies_or_holds_is_not_immediate(step):
    assert not plan_of([{"name": "it", **step}]).immediate


@pytest.mark.parametrize("step", [{"wait": {"duration": "0s"}}, {"log": {}}, {"batch": {"size": 1}}])
async def test_the_longest_flow_runs(step):
    ran = await run_flow([{"name": f"s{n}", **step} for n in range(200)], loads("[" * 90 + "]" * 90))
    assert (ran.failure, ran.step("s199")["out"]) == (None, 1)


@pytest.mark.parametrize(
    "parts", [[range(2, 4), range(4, 7)], [range(2, 4), range(5, 7)], [range(0), range(3, 5), [9]]]
)
def test_merged_chunks_keep_the_line_of_each_message(parts):
    (merged,) = merge([Chunk(list(lines), Origins("a.csv", lines)) for lines in parts])
    assert list(merged.origins.lines) == merged.messages == [line for lines in parts for line in lines]
