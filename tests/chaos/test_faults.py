"""A short run of the fault test. `make chaos` is the long one."""

import pytest

from tests.chaos.checker import check
from tests.chaos.faults import KINDS
from tests.chaos.ordeal import endure

# Keys are blocked through all the other faults.
IN_TURN = sorted(KINDS, key=lambda kind: {"refuse_jobs": -1, "redrive": 1}.get(kind, 0))


@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    ("servers", "kinds"),
    [(1, IN_TURN), (3, ["kill_nats", "kill_worker", "cut_connections", "kill_nats"])],
    ids=["one server", "three servers"],
)
async def test_no_job_is_lost_reordered_or_over_the_cap_and_few_repeat(servers, kinds):
    history = await endure(kinds, servers, seed=1, jobs=1000, disk="40MB")
    assert check(history).broken == {}
