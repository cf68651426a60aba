from decimal import Decimal

import pytest

from hack.cluster import REPOSITORY
from hack.process import wait_for
from tests.support.databases import fresh_database
from tests.support.sql import run_directly, write_secrets

EXAMPLE = REPOSITORY / "examples/sensor-readings"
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


def test_the_parts_of_a_minute_add_up_and_a_bad_reading_is_logged(metrics, tmp_path):
    secrets = write_secrets(tmp_path, metrics=metrics)
    for batch in (READINGS[:2], READINGS[2:]):
        steps = run_directly(EXAMPLE, secrets, "--input", f"[{','.join(batch)}]")
    assert metrics.rows(QUERY) == MINUTES
    assert "n/a" in steps["unreadable"]["logs"][0]


def test_the_dry_run_needs_no_server():
    steps = run_directly(EXAMPLE, EXAMPLE / "secrets.yaml", "--dry-run", "--input", f"[{','.join(READINGS)}]")
    assert len(steps["store"]["shown"]) == len(MINUTES)


def test_deployed_it_consumes_published_readings(metrics, namespace, tmp_path):
    namespace.apply(write_secrets(tmp_path, metrics=metrics))
    namespace.apply(EXAMPLE / "flow.yaml")
    namespace.wait_ready("queue", "readings")
    namespace.headrace("publish", "readings", "-f", EXAMPLE / "readings.jsonl")
    wait_for(lambda: metrics.rows(QUERY) == MINUTES, "the minutes")
