"""Headrace's side of the benchmarks at a tiny size, so that they keep working. It needs no peer."""

import pytest

from benchmarks import data_flows
from benchmarks.cases import CASES
from benchmarks.workload import Miscount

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
