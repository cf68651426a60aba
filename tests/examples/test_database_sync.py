import json
from decimal import Decimal

import pytest

from hack.process import wait_for
from tests.support.databases import fresh_database
from tests.support.examples import EXAMPLES, deployed, direct

EXAMPLE = EXAMPLES / "database-sync"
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
def databases():
    with fresh_database("postgresql") as shop, fresh_database("mysql") as reporting:
        shop.script(EXAMPLE / "shop.sql")
        reporting.script(EXAMPLE / "reporting.sql")
        yield shop, reporting, {"shop": {"url": shop.url}, "reporting": {"url": reporting.url}}


def test_each_run_copies_what_is_new(databases, tmp_path):
    shop, reporting, secrets = databases
    run = direct(EXAMPLE.name, secrets, tmp_path)

    def stored():
        return run()["steps"][-1]["out"]

    assert (stored(), reporting.rows(COPIED)) == (3, FIRST)
    assert stored() == 0
    shop.run(*CHANGES)
    assert (stored(), reporting.rows(COPIED)) == (2, LATER)


def test_deployed_it_keeps_its_cursor_until_that_is_reset(databases, namespace):
    shop, reporting, secrets = databases
    run = deployed(EXAMPLE.name, secrets, namespace)

    def stored_so_far():
        """Over all runs, as a tick may start one too."""
        run()
        records = json.loads(namespace.headrace("journal", "--flow", "sync-orders", "-o", "json").stdout)
        return sum(record["steps"][-1]["out"] for record in records)

    assert (stored_so_far(), reporting.rows(COPIED)) == (3, FIRST)
    shop.run(*CHANGES)
    assert (stored_so_far(), reporting.rows(COPIED)) == (5, LATER)
    reset = ("state", "sync-orders", "--reset", "orders")  # Refused while a run still shows as under way.
    wait_for(lambda: namespace.headrace(*reset, check=False).returncode == 0, "the reset")
    assert stored_so_far() == 9
