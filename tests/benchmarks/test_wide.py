"""The wide cases still run, and notice a flow that gives another result than its baseline."""

import time
from contextlib import contextmanager

import pytest

from benchmarks.wide import databases, files, network, places, transforms
from benchmarks.wide.case import Case, Task, chain, measure
from benchmarks.wide.rows import WRITE, take_output, write
from benchmarks.workload import Miscount

CASES = [*files.CASES, *places.CASES, *transforms.CASES, *network.CASES]
CASES += [case for case in databases.CASES if case.baseline == "sqlite3"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_flow_and_its_baseline_agree(case, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert min(measure(case, 12, 1, time.perf_counter)) > 0


def test_different_results_are_refused(tmp_path, monkeypatch):
    async def plain():
        write([1, 3])

    @contextmanager
    def prepare(count):
        yield Task(chain(values={"items": [1, 2]}, writeFile=WRITE), plain, take_output)

    monkeypatch.chdir(tmp_path)
    with pytest.raises(Miscount, match="different results"):
        measure(Case("wrong", "json", 2, prepare), 2, 1, time.perf_counter)
