import re
from decimal import Decimal

import pytest

from hack.process import wait_for
from tests.support.databases import fresh_database
from tests.support.examples import EXAMPLES, deployed, run_test_command

EXAMPLE = EXAMPLES / "sensor-readings"
READINGS = (EXAMPLE / "readings.jsonl").read_text().splitlines()
QUERY = (
    "SELECT sensor, to_char(minute AT TIME ZONE 'UTC', 'HH24:MI'), readings, mean FROM minutes ORDER BY 1, 2"
)
MINUTES = [("cellar", "09:00", 2, Decimal("11.8")), ("cellar", "09:01", 1, 12), ("roof", "09:00", 1, -2.25)]


@pytest.fixture
def metrics():
    with fresh_database("postgresql") as database:
        database.script(EXAMPLE / "schema.sql")
        yield database


def try_batch(readings, secrets, *options):
    arguments = ["-f", "flow.yaml", "-f", secrets, "--input", f"[{','.join(readings)}]", *options]
    return {step["name"]: step for step in run_test_command(*arguments, cwd=EXAMPLE)["steps"]}


def test_the_parts_of_a_minute_add_up_and_a_bad_reading_is_logged(metrics, tmp_path):
    secrets = tmp_path / "secrets.yaml"
    secrets.write_text(re.sub(r"postgresql://\S+", metrics.url, (EXAMPLE / "secrets.yaml").read_text()))
    try_batch(READINGS[:2], secrets)
    assert "n/a" in try_batch(READINGS[2:], secrets)["unreadable"]["logs"][0]
    assert metrics.rows(QUERY) == MINUTES


def test_the_dry_run_needs_no_server():
    assert len(try_batch(READINGS, "secrets.yaml", "--dry-run")["store"]["shown"]) == len(MINUTES)


def test_deployed_it_consumes_published_readings(metrics, namespace):
    deployed(EXAMPLE.name, {"metrics": {"url": metrics.url}}, namespace)
    namespace.headrace("publish", "readings", "-f", EXAMPLE / "readings.jsonl")
    wait_for(lambda: metrics.rows(QUERY) == MINUTES, "the minutes")
