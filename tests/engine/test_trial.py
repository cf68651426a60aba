"""How much a test shows."""

from headrace.engine import try_flow
from headrace.engine.direct import DirectHost, direct_job
from headrace.language.json import dumps
from tests.support.flows import plan_of


async def test_a_sample_of_large_messages_stops_short_and_says_so():
    items = [letter * 1_000_000 for letter in "abcdefghij"] + ["small"]
    plan = plan_of(
        [
            {"name": "in", "values": {"items": items}},
            {"name": "it", "map": {"fields": {"n": "size(message)"}}},
        ]
    )
    record = await try_flow(plan, direct_job(plan), DirectHost(), sample=100, dry_run=False)
    large, small = record.steps
    assert len(dumps(record)) < 6 << 20
    assert (large["out"], large["messages"]) == (11, items[:3])
    assert "stops short" in large["note"]
    assert (len(small["messages"]), "note" in small) == (11, False)
