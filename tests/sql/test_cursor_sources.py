"""A position serves only the source that it was made on."""

import pytest

from headrace.steps.sql.position import Position
from tests.support.databases import PASSWORD, SERVERS, USER, fresh_database
from tests.support.flows import run_flow
from tests.support.sql import only, read, reading

BY_ID = {"cursor": ["id"], "lookBack": "0s"}


def create(db, **tables):
    for name, ids in tables.items():
        db.run(f"CREATE TABLE {name} (id integer, shop integer, note text)")
        db.run(*(f"INSERT INTO {name} VALUES ({id}, {id // 100}, 'a')" for id in ids))


async def ids(url, query, state, **settings):
    return [row["id"] for row in await read(url, query, state, **BY_ID | settings)]


async def test_another_table_or_database_is_read_from_its_start(db):
    create(db, staging=[900, 1000], orders=[1, 2])
    state = {}
    assert await ids(db.url, "SELECT id FROM staging", state) == [900, 1000]
    ran = await run_flow(reading(db.url, "SELECT id FROM orders", **BY_ID), state=state)
    assert ran.messages("read") == [{"id": 1}, {"id": 2}]
    assert "reading all rows" in str(ran.step("read")["logs"])
    with fresh_database(db.kind) as other:
        create(other, staging=[3])
        assert await ids(other.url, "SELECT id FROM staging", state) == [3]
    assert await ids(db.url, "SELECT id FROM staging", state) == []


@only("postgresql", "pgbouncer-transaction")
async def test_another_schema_is_another_source(db):
    db.run("CREATE SCHEMA east", "CREATE SCHEMA west")
    create(db, **{"east.t": [9], "west.t": [1]})
    state = {}
    assert await ids(f"{db.url}?search_path=east", "SELECT id FROM t", state) == [9]
    assert await ids(f"{db.url}?search_path=west", "SELECT id FROM t", state) == [1]


@only(*SERVERS)
async def test_a_new_login_keeps_the_position(db):
    create(db, t=[1])
    state = {}
    secret = {"url": db.url.replace(f"{USER}:{PASSWORD}@", ""), "username": USER, "password": PASSWORD}
    await ids(db.url, "SELECT id FROM t", state)
    flow = [{"name": "read", "readSql": {"connection": "db", "query": "SELECT id FROM t"} | BY_ID}]
    ran = await run_flow(flow, state=state, secrets={"db": secret})
    assert (ran.failure, ran.messages("read")) == (None, [])


@only("sqlite")
@pytest.mark.parametrize("shop", ["params.shop", "job.input", "now() > timestamp(0) ? params.shop : -1"])
async def test_each_value_of_a_parameter_has_its_own_position(db, shop):
    create(db, t=[1, 101, 102])
    steps = reading(db.url, "SELECT id FROM t WHERE shop = :shop", parameters={"shop": shop}, **BY_ID)
    state = {}

    async def run(shop):
        ran = await run_flow(
            {"parameters": {"shop": 0}, "steps": steps}, shop, params={"shop": shop}, state=state
        )
        return [row["id"] for row in ran.messages("read")]

    assert [await run(1), await run(0)] == [[101, 102], [1]]
    db.run("INSERT INTO t VALUES (2, 0, '')")
    assert [await run(1), await run(0)] == [[], [2]]


@only("sqlite")
async def test_a_parameter_that_follows_the_clock_keeps_the_position(db):
    create(db, t=[1])
    state, query = {}, "SELECT id FROM t WHERE :since IS NOT NULL"
    settings = {"parameters": {"since": "now() - duration('1h')"}}
    assert [await ids(db.url, query, state, **settings) for _ in range(2)] == [[1], []]


@only("sqlite")
@pytest.mark.parametrize(
    ("edited", "emitted"),
    [
        ("SELECT id, shop, coalesce(note, '') AS note FROM t WHERE shop < 5", []),
        ("SELECT * FROM t WHERE shop < 5", []),
        ("select id, shop -- all\n  from T where shop<5;", []),
        ("SELECT id, shop, note IS DISTINCT FROM 'a' AS other FROM t WHERE shop < 5", []),
        ("SELECT id, shop FROM t WHERE shop < 6", [1, 101]),
        ("SELECT shop AS id, shop FROM t WHERE shop < 5", [0, 1]),
    ],
)
async def test_only_an_edit_that_changes_the_rows_starts_over(db, edited, emitted):
    create(db, t=[1, 101])
    state = {}
    await ids(db.url, "SELECT id, shop FROM t WHERE shop < 5", state, cursor=["id", "shop"])
    assert await ids(db.url, edited, state, cursor=["id", "shop"]) == emitted
    db.run("INSERT INTO t VALUES (300, 300, '')", "UPDATE t SET shop = 3 WHERE id = 300")
    assert len(await ids(db.url, edited, state, cursor=["id", "shop"])) == 1


async def test_a_position_of_version_0_1_0_goes_on_and_is_then_bound_to_its_source(db):
    db.run(f"CREATE TABLE t (id integer, at {'timestamp' if db.kind == 'postgresql' else 'datetime'})")
    db.run("INSERT INTO t VALUES (1, '2021-01-01T09:00:00'), (2, '2021-01-01T10:00:00')")
    state = {
        "read": {
            "columns": ["at"],
            "after": "2021-01-01T10:00:00.000",
            "floor": "2021-01-01T09:55:00",
            "time": True,
            "seen": "+eNWNkuUdLQ=",
        }
    }
    db.run("INSERT INTO t VALUES (3, '2021-01-01T09:58:00'), (4, '2021-01-01T11:00:00')")
    assert await ids(db.url, "SELECT * FROM t", state, cursor=["at"], lookBack="5m") == [3, 4]
    assert await ids(db.url, "SELECT * FROM t WHERE id < 3", state, cursor=["at"]) == [1, 2]


@only("mysql")
@pytest.mark.parametrize(
    ("type", "old", "new", "emitted"),
    [("enum('new', 'paid', 'closed')", "paid", "closed", [1, 2]), ("time", "09:00:00", "10:00:00", [2])],
)
async def test_a_position_of_version_0_1_0_starts_over_only_on_an_enum(db, type, old, new, emitted):
    db.run(f"CREATE TABLE t (id integer, at {type})", f"INSERT INTO t VALUES (1, '{old}'), (2, '{new}')")
    state = {"read": {"columns": ["at"], "after": old, "floor": old}}
    assert [await ids(db.url, "SELECT * FROM t", state, cursor=["at"]) for _ in range(2)] == [emitted, []]


def test_the_positions_of_other_sources_are_bounded_and_the_oldest_go_first():
    others = [{"source": str(n), "after": n, "seen": "A" * 800_000} for n in range(1, 5)]
    position = Position.load({"source": "0", "after": 0, "others": others}, ["id"], "3")
    assert (position.after, [each.source for each in position.others]) == (3, ["0", "1", "2"])
