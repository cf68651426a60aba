"""What each of the pure steps does."""

from decimal import Decimal

import pytest

from headrace.language.json import loads
from tests.support.flows import run_flow


async def through(items, **step):
    flow = {"steps": [{"name": "in", "values": {"items": items}}, {"name": "it", **step}]}
    return await run_flow(flow | {"onError": {"policy": "Ignore"}})


def bad(ran):
    return [each["error"] for each in ran.step("it")["badMessages"]]


@pytest.mark.parametrize(
    ("step", "items", "emitted"),
    [
        ({"filter": {"when": "message > 1"}}, [1, 2, 3], [2, 3]),
        ({"map": {"fields": {"a": "message.b", "b": "message.a"}}}, [{"a": 1, "b": 2}], [{"a": 2, "b": 1}]),
        (
            {"set": {"fields": {"b": "message.a"}, "remove": ["a", "z"]}},
            [{"a": 1, "c": 3}],
            [{"b": 1, "c": 3}],
        ),
        ({"flatten": {}}, [{"a": {"b": {"c": 1}, "e": {}}, "d": [1]}], [{"a_b_c": 1, "a_e": None, "d": [1]}]),
        (
            {"flatten": {"separator": "/", "explode": "o.lines"}},
            [{"id": 1, "o": {"lines": [{"sku": {"n": 1}}, 2]}}, {"id": 2, "o": {"lines": []}}],
            [{"id": 1, "o/lines/sku/n": 1}, {"id": 1, "o/lines": 2}, {"id": 2}],
        ),
        ({"split": {"items": "message"}}, [[1, 2], [], [3]], [1, 2, 3]),
        ({"batch": {"size": 2}}, [1, 2, 3, 4, 5], [[1, 2], [3, 4], [5]]),
        ({"batch": {"size": 2}}, [], []),
        (
            {"dedupe": {"key": "message"}},
            [1, "1", True, 1.0, [1], [1], {"a": 1}],
            [1, "1", True, [1], {"a": 1}],
        ),
        ({"aggregate": {"fields": {"n": {"count": "message"}}}}, [7, None, 8], [{"n": 2}]),
        ({"aggregate": {"fields": {"n": {"count": "message"}}}}, [], []),
        ({"wait": {"duration": "1ms"}}, [1, 2], [1, 2]),
    ],
)
async def test_step_emits(step, items, emitted):
    ran = await through(items, **step)
    assert (ran.messages("it"), bad(ran)) == (emitted, [])


@pytest.mark.parametrize(
    ("step", "good", "wrong", "cause"),
    [
        ({"filter": {"when": "message.a"}}, {"a": True}, {"a": 1}, "bool"),
        ({"map": {"fields": {"x": "message.net"}}}, {"net": 1}, {}, "net"),
        ({"set": {"remove": ["a"]}}, {}, [1], "not an object"),
        ({"flatten": {}}, {}, {"a": {"b": 1}, "a_b": 2}, "'a_b'"),
        ({"flatten": {"explode": "lines"}}, {"lines": None}, {"line": []}, "no list 'lines'"),
        ({"split": {"items": "message"}}, [1], "ab", "must give a list"),
        ({"aggregate": {"fields": {"s": {"sum": "message"}}}}, 1, "2", "decimal()"),
        ({"log": {"text": "{{message.id}}"}}, {"id": 1}, {}, "message.id"),
        ({"publish": {"queue": "q", "id": "{{message}}"}}, 1, None, "`id` has 0 characters"),
        ({"publish": {"queue": "q"}}, 1, "x" * 2**20, "1 MiB"),
    ],
    ids=lambda value: str(value)[:20],
)
async def test_a_bad_message_fails_alone_and_names_the_cause(step, good, wrong, cause):
    ran = await through([wrong, good], **step)
    [error] = bad(ran)
    assert cause in error
    assert (ran.step("it")["out"], ran.step("it")["errors"]) == (1, 1)


async def test_aggregate_has_every_figure_and_a_bad_message_is_in_none():
    functions = ["count", "collect", "min", "max", "sum", "avg"]
    step = {"groupBy": {"g": "message[0]"}, "fields": {name: {name: "message[1]"} for name in functions}}
    ran = await through([["a", 2], ["b", None], ["a", "x"], ["a", 1]], aggregate=step)
    assert ran.messages("it") == [
        {"g": "a", "count": 2, "collect": [2, 1], "min": 1, "max": 2, "sum": 3, "avg": Decimal("1.5")},
        {"g": "b", "count": 0, "collect": [None], "min": None, "max": None, "sum": 0, "avg": None},
    ]


async def test_aggregate_adds_decimals_exactly():
    ran = await through(["0.10"] * 3, aggregate={"fields": {"total": {"sum": "decimal(message)"}}})
    assert str(ran.messages("it")[0]["total"]) == "0.30"


@pytest.mark.parametrize(
    ("join", "rows"),
    [
        ({}, [{"k": 1, "v": "own", "n": 1}, {"k": 1, "v": "own", "n": 2}]),
        (
            {"type": "Left"},
            [{"k": 1, "v": "own", "n": 1}, {"k": 1, "v": "own", "n": 2}, {"k": 2}, {"k": None}],
        ),
        (
            {"type": "Left", "into": "r"},
            [
                {"k": 1, "v": "own", "r": {"k": 1, "n": 1, "v": "other"}},
                {"k": 1, "v": "own", "r": {"k": 1, "n": 2}},
                {"k": 2, "r": None},
                {"k": None, "r": None},
            ],
        ),
    ],
)
async def test_join_pairs_each_match_and_null_matches_nothing(join, rows):
    ran = await run_flow(
        [
            {"name": "l", "values": {"items": [{"k": 1, "v": "own"}, {"k": 2}, {"k": None}]}},
            {
                "name": "r",
                "values": {"items": [{"k": 1, "n": 1, "v": "other"}, {"k": 1, "n": 2}, {"k": None}]},
            },
            {"name": "it", "from": ["l", "r"], "join": {"left": "message.k", "right": "message.k", **join}},
        ]
    )
    assert ran.messages("it") == rows


@pytest.mark.parametrize(
    "step",
    [
        {"dedupe": {"key": "message"}},
        {"aggregate": {"groupBy": {"g": "message"}}},
        {"aggregate": {"fields": {"all": {"collect": "message"}}}},
        {"from": ["job", "in"], "join": {"left": "message", "right": "message", "into": "r"}},
    ],
)
@pytest.mark.parametrize(
    "items", [list(range(15_000)), [{"a": [letter * 400_000]} for letter in "abc"]], ids=["many", "large"]
)
async def test_a_step_that_holds_too_much_fails_the_run_by_name(step, items):
    assert (await through(items, **step)).failure is None
    small = {key: value if key == "from" else value | {"maxMemory": "1Mi"} for key, value in step.items()}
    summary = (await through(items, **small)).failure.summary
    assert summary.startswith("step 'it': ")
    assert "more than 1Mi; raise `maxMemory`" in summary


async def test_aggregate_names_the_field_that_a_message_does_not_fit():
    ran = await through([1, "2"], aggregate={"fields": {"total": {"sum": "message"}}})
    assert bad(ran)[0].startswith("field 'total': '2' is not a number")


@pytest.mark.parametrize(("right", "lines"), [("message", 0), ("string(message)", 1), ("null", 0)])
async def test_join_says_when_text_meets_numbers(right, lines):
    join = {"left": "1", "right": right, "into": "r"}
    steps = [{"name": "in", "values": {"items": [1]}}, {"name": "it", "from": ["job", "in"], "join": join}]
    assert len((await run_flow(steps, {})).step("it")["logs"]) == lines


async def test_publish_keeps_types_and_passes_its_message_on():
    message = {"zip": "0042", "n": 3, "no": False, "none": None, "list": ["x"]}
    body = {name: f"{{{{message.{name}}}}}" for name in message} | {"literal": "2.10"}
    publish = {
        "flow": "next",
        "message": body,
        "delay": "1m30s",
        "key": "k{{message.n}}",
        "id": "{{message.n}}",
    }
    ran = await through([message], publish=publish)
    [job] = ran.published
    assert loads(job.message) == message | {"literal": "2.10"}
    assert (job.queue, job.flow, job.delay, job.key, job.id) == (None, "next", 90, "k3", "3")
    assert ran.messages("it") == [message]


async def test_publish_refuses_what_the_receiver_could_not_read():
    step = {"name": "it", "publish": {"queue": "q", "message": ["{{message}}"]}}
    ran = await run_flow([step], loads("[" * 100 + "]" * 100))
    assert "nested more than 100" in ran.failure.text
