import json
from decimal import Decimal

import pytest

from hack.cluster import REPOSITORY
from tests.support.databases import fresh_database
from tests.support.sql import run_directly, write_secrets

EXAMPLE = REPOSITORY / "examples/database-sync"
COPIED = "SELECT id, country, region, status, total FROM orders ORDER BY id"
FIRST = [
    (1, "Germany", "Europe", "open", Decimal("19.90")),
    (2, "Japan", "Asia", "paid", Decimal("250.00")),
    (3, "BR", "Other", "open", Decimal("7.05")),
]
CHANGES = [
    "UPDATE orders SET status = 'paid', updated_at = now() WHERE id = 1",
    "INSERT INTO orders VALUES (4, 'JP', 'open', 1, now() - interval '2 minutes')",
]
LATER = [(1, "Germany", "Europe", "paid", Decimal("19.90")), *FIRST[1:], (4, "Japan", "Asia", "open", 1)]


@pytest.fixture
def databases(tmp_path):
    with fresh_database("postgresql") as shop, fresh_database("mysql") as reporting:
        shop.script(EXAMPLE / "shop.sql")
        reporting.script(EXAMPLE / "reporting.sql")
        yield shop, reporting, write_secrets(tmp_path, shop=shop, reporting=reporting)


def test_each_run_copies_what_is_new(databases, tmp_path):
    shop, reporting, secrets = databases

    def stored():
        return run_directly(EXAMPLE, secrets, "--state", tmp_path / "state.json")["store"]["out"]

    assert (stored(), reporting.rows(COPIED)) == (3, FIRST)
    assert stored() == 0
    shop.run(*CHANGES)
    assert (stored(), reporting.rows(COPIED)) == (2, LATER)


def test_deployed_it_keeps_its_cursor_until_that_is_reset(databases, namespace):
    shop, reporting, secrets = databases
    namespace.apply(secrets)
    namespace.apply(EXAMPLE / "flow.yaml")
    namespace.wait_ready("flow", "sync-orders")

    def stored_so_far():
        """Over all runs, as a tick may start one too."""
        namespace.headrace("start", "sync-orders", "--wait")
        runs = json.loads(namespace.headrace("journal", "--flow", "sync-orders", "-o", "json").stdout)
        return sum(run["steps"][-1]["out"] for run in runs)

    assert (stored_so_far(), reporting.rows(COPIED)) == (3, FIRST)
    shop.run(*CHANGES)
    assert (stored_so_far(), reporting.rows(COPIED)) == (5, LATER)
    namespace.headrace("state", "sync-orders", "--reset", "orders")
    assert stored_so_far() == 9
