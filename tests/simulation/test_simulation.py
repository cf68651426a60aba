import subprocess
import sys
from pathlib import Path

import pytest

from tests.simulation.faults import FAULTS


def simulate(*arguments):
    command = [sys.executable, "-m", "tests.simulation", "--processes", "1", *arguments]
    return subprocess.run(
        command, cwd=Path(__file__).parents[2], timeout=200, capture_output=True, text=True, check=False
    )


def test_a_few_seeds_keep_every_promise():
    result = simulate("--seeds", "12")
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_that_is_patched_in_is_found_and_its_seed_repeats_it(fault):
    found = simulate("--seeds", "100", "--fault", fault).stderr
    assert found.startswith("seed "), found
    seed = found.removeprefix("seed ").partition(":")[0]
    assert simulate("--first", seed, "--seeds", "1", "--fault", fault).stderr == found
