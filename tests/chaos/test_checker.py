"""The checker can fail: each promise is broken on purpose, with real workers."""

import pytest

from tests.chaos.checker import check
from tests.chaos.traffic import Traffic


async def send_twice(rig, messages):
    await rig.publish(*messages, messages[-1])


async def send_one_late(rig, messages):
    await rig.publish(*messages[1:], messages[0])


async def cancel_one(rig, messages):
    receipts = await rig.publish(*messages)
    await rig.store.queue("q").cancel(receipts[7].id)


async def send(rig, messages):
    await rig.publish(*messages)


@pytest.mark.parametrize(
    ("queue", "workers", "sabotage", "broken"),
    [
        ("serial", 1, send, set()),
        ("parallel", 1, cancel_one, {"lost"}),
        ("serial", 1, send_twice, {"unexcused_repeats"}),
        ("serial", 1, send_one_late, {"out_of_order"}),
        ("parallel", 4, send, {"over_the_cap"}),
    ],
)
async def test_the_checker_finds_a_broken_promise(rig, queue, workers, sabotage, broken):
    traffic = Traffic(seed=1)
    traffic.history.caps[queue] = [(0, 1)]
    await rig.queue(workers=workers, workersPerPod=workers)
    await rig.flow({"http": {"url": traffic.url, "retry": {"interval": "10ms"}}})
    async with traffic.receiving():
        await traffic.offer(queue, 100, lambda messages: sabotage(rig, messages))
        rig.worker()
        await rig.counts()
    assert check(traffic.history).broken.keys() == broken
