"""The checker can fail: each promise is broken on purpose, with real workers."""

import pytest

from tests.chaos.checker import Fault, History, Sent, Visit, check
from tests.chaos.traffic import Traffic


async def send_twice(rig, messages):
    await rig.publish(*messages, messages[-1])


async def send_one_late(rig, messages):
    await rig.publish(*messages[1:], messages[0])


async def cancel_one(rig, messages):
    receipts = await rig.publish(*messages)
    await rig.cancel(receipts[7].id)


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


@pytest.mark.parametrize(
    ("seen", "in_order"),
    [
        ([1, 2, 3, 1, 4], True),  # what the frozen process still had to send
        ([1, -2, 2, 3, 4], True),  # negative: answered with 503
        ([1, -2, 3, 2, 4], False),
        ([1, 3, 2, 4], False),
    ],
)
def test_a_thaw_excuses_only_a_repeat(seen, in_order):
    jobs = [Sent("serial", "all", number) for number in range(5)]
    visits = [Visit(jobs[abs(n)], 10 + at / 10, 10.01 + at / 10, n > 0) for at, n in enumerate(seen)]
    freeze = Fault("freeze_worker", began=0, ended=11, costs_a_seat=True, thawed=10)
    history = History(jobs[1:], set(jobs[1:]), visits, {"serial": [(0, 1)]}, [freeze])
    assert check(history).broken.keys() == (set() if in_order else {"out_of_order"})
