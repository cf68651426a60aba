"""Headrace's side of the benchmarks at a tiny size, so that they keep working. It needs no peer."""

import pytest

from benchmarks import bare_gateway, data_flows, kinds, routes, strain
from benchmarks.cases import CASES
from benchmarks.workload import Miscount
from tests.support.gateway import new_team, running_gateway

BY_NAME = {case.name: case for case in CASES}


@pytest.mark.parametrize("name", ["drain-100", "latency", "csv-to-jsonl"])
def test_a_case_gives_a_figure(name, tmp_path):
    (folder := tmp_path / "run").mkdir()
    assert BY_NAME[name].ours.measure(folder, 100) > 0


def test_a_contender_that_leaves_out_rows_gets_no_figure(tmp_path):
    (folder := tmp_path / "run").mkdir()
    (tmp_path / "orders-100.csv").write_text("id,customer,status,qty,price\n1,a,paid,1,1\n")
    with pytest.raises(Miscount, match="lines: 1, not 75"):
        data_flows.script_to_jsonl(folder, 100)


def test_a_ratio_above_one_always_means_better():
    assert BY_NAME["enqueue"].ratio(ours=4, theirs=2) == BY_NAME["latency"].ratio(ours=2, theirs=4) == 2


@pytest.mark.parametrize("worker", [kinds.headrace, kinds.plain])
async def test_a_kind_of_queue_gives_a_figure(worker, lone_rig):
    assert await worker(lone_rig, kinds.Kind(keys=3, forward=True), 20) > 0


@pytest.mark.parametrize(
    ("span", "gap"), [((1, 3), 1), ((4, 5), 4), ((6, 8), 4), ((8, 20), 12), ((-5, 2), 5)]
)
def test_a_gap_in_starts_counts_whole_and_also_if_no_start_ends_it(span, gap):
    assert strain._gap([0, 1, 2, 3, 3.5, 7.5, 8], *span) == gap


async def test_every_route_of_the_gateway_is_timed(tmp_path, monkeypatch):
    monkeypatch.setattr(routes, "SECONDS_PER_CASE", 0)
    times = {}
    with running_gateway(tmp_path) as gateway:
        async with new_team(gateway) as team:
            await routes.measure(team, tmp_path, 100, "", times)
    assert {title.partition(",")[0] for title in times} == bare_gateway.routes().keys()
