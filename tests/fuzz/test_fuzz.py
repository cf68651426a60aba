import pytest

from tests.fuzz.cases import run_case

CASES = {
    "expression": 600,
    "template": 1000,
    "json_document": 500,
    "csv_table": 500,
    "workbook": 200,
    "manifest": 60,
}


@pytest.mark.parametrize("target", CASES)
def test_damaged_input_is_accepted_or_refused_with_no_crash_or_hang(target):
    assert {run_case(target, 0, number) for number in range(CASES[target])} == {True, False}
