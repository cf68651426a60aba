"""The checker can fail: each promise is broken on purpose, with real workers."""

import sys

import pytest

from hack.process import Process
from tests.chaos.checker import Backup, Fault, History, Purge, Sent, Visit, check
from tests.chaos.clocks import Clocks
from tests.chaos.traffic import Traffic
from tests.support.waiting import eventually


async def send_twice(rig, messages):
    await rig.publish(*messages, messages[-1])


async def send_one_late(rig, messages):
    await rig.publish(*messages[1:], messages[0])


async def cancel_one(rig, messages):
    receipts = await rig.publish(*messages)
    await rig.cancel(receipts[7].id)


async def damage_one(rig, messages):
    await rig.publish(*messages[1:], messages[0] | {"pad": "other"})


async def send(rig, messages):
    await rig.publish(*messages)


@pytest.mark.parametrize(
    ("queue", "workers", "sabotage", "broken"),
    [
        ("serial", 1, send, set()),
        ("parallel", 1, cancel_one, {"lost"}),
        ("parallel", 1, damage_one, {"lost"}),
        ("serial", 1, send_twice, {"unexcused_repeats"}),
        ("serial", 1, send_one_late, {"out_of_order"}),
        ("parallel", 4, send, {"over_the_cap"}),
    ],
)
async def test_the_checker_finds_a_broken_promise(rig, queue, workers, sabotage, broken):
    traffic = Traffic(seed=1)
    traffic.history.caps[queue] = [(0, 1)]
    await rig.queue(workers=workers, workersPerPod=workers)
    await rig.flow({"http": {"url": traffic.url, "retry": {"interval": "10ms"}}}, restart={"attempts": 0})
    async with traffic.receiving():
        await traffic.offer(queue, 100, lambda messages: sabotage(rig, messages))
        rig.worker()
        await rig.counts(dead=int(sabotage is damage_one))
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
    freeze = Fault("freeze_worker", began=0, ended=11, costs_a_lease=True, thawed=10)
    history = History(jobs[1:], set(jobs[1:]), visits, {"serial": [(0, 1)]}, [freeze])
    assert check(history).broken.keys() == (set() if in_order else {"out_of_order"})


JOBS = [Sent("serial", "all", number) for number in range(1, 6)]


def visits_of(numbers, start=0):
    """Ten seconds apart. A negative number is refused for good."""
    return [
        Visit(JOBS[abs(number) - 1], at, at + 1, number > 0, number < 0)
        for number, at in zip(numbers, range(start, 1000, 10), strict=False)
    ]


def broken_by(seen, **controls):
    return check(History(JOBS, set(JOBS), visits_of(seen), {"serial": [(0, 1)]}, **controls)).broken


@pytest.mark.parametrize(
    ("seen", "broken"), [([1, 2, 4, 5], set()), ([1, 2, 3, 4, 5], {"not_removed"}), ([1, 2, 4], {"lost"})]
)
def test_a_cancel_removes_its_job_and_no_other(seen, broken):
    assert broken_by(seen, cancels={JOBS[2]: 5}).keys() == broken


@pytest.mark.parametrize(
    ("seen", "count", "broken"),
    [
        ([1, 5], 3, set()),
        ([1, 2, 5], 2, set()),  # 2 was on its way to the receiver
        ([1], 4, {"lost"}),  # 5 came after the purge
        ([1, 5], 2, {"lost", "out_of_order"}),
        ([1, 2, 3, 4, 5], 3, {"not_removed"}),
    ],
)
def test_a_purge_removes_the_jobs_that_it_counts_and_no_later_one(seen, count, broken):
    purge = Purge("serial", began=4, ended=5, accepted=set(JOBS[:4]), offered=4, count=count)
    assert broken_by(seen, purges=[purge]).keys() == broken


@pytest.mark.parametrize(
    ("seen", "redrives", "broken"),
    [
        ([1, -2, 2, 3, 4, 5], [(15, 16)], set()),
        ([1, -2, 2, 3, 4, 5], [(5, 6)], {"unexcused_repeats"}),
        ([1, -2, 3, 2, 4, 5], [(25, 26)], {"out_of_order"}),
        ([1, 2, 2, 3, 4, 5], [(15, 16)], {"unexcused_repeats"}),
    ],
)
def test_a_blocked_job_holds_its_key_until_it_is_redriven(seen, redrives, broken):
    assert broken_by(seen, redrives=redrives).keys() == broken


@pytest.mark.parametrize(
    ("restored", "broken"),
    [
        ([3, 4], set()),
        ([2, 3, 4, 5], set()),  # 2 ended, and 5 came, while it was taken
        ([3], {"lost"}),
        ([4, 3], {"out_of_order"}),
        ([1, 2, 3, 4], {"unexcused_repeats"}),
        ([3, 3, 4], {"unexcused_repeats"}),
    ],
)
def test_a_restore_runs_what_was_unfinished_once_and_in_order(restored, broken):
    backup = Backup(began=5, ended=15, accepted=set(JOBS[:4]), visits=visits_of(restored, start=100))
    found = broken_by([1, 2, 3, 4, 5], backups=[backup])
    assert {promise for promise, _ in found.pop("bad_restores", ())} == broken
    assert not found


async def test_a_skewed_process_reads_the_wrong_time_and_a_jump_reaches_it(tmp_path):
    script = """
import time
from datetime import datetime
while True:
    print(time.time(), datetime.now().timestamp(), time.clock_gettime(time.CLOCK_REALTIME), flush=True)
    time.sleep(0.02)
"""
    clocks, log = Clocks(tmp_path), tmp_path / "clock.log"

    def shows_its_offset():
        *wrong, right = map(float, log.read_text().splitlines()[-1].split())
        return [each - right for each in wrong] == pytest.approx([clocks.offset_of(process)] * 2, abs=0.1)

    with Process([sys.executable, "-c", script], log, clocks.env, ready=log.read_text) as process:
        await eventually(shows_its_offset)
        before = clocks.offset_of(process)
        await clocks.jump(process)
        await eventually(shows_its_offset)
        assert clocks.offset_of(process) != before
