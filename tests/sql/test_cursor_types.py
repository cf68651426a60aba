"""Whatever its type, a cursor emits over several runs what one full read gives: each row once."""

import pytest

from tests.support.databases import KINDS
from tests.support.sql import only, read

NUMBERS = ["-5", "0", "7", "100"]
FLOATS = ["0.1", "52.520008", "52.520012", "52.52002"]
DAYS = ["'1999-12-31'", "'2021-01-01'", "'2021-03-01'", "'2021-11-30'"]
TIMES = [
    "'2001-01-01 00:00:00'",
    "'2021-01-01 10:00:00.000001'",
    "'2021-01-01 10:00:00.5'",
    "'2021-06-01 09:00:00'",
]
CLOCKS = ["'00:00:00'", "'09:00:00.5'", "'10:00:00'", "'23:59:59'"]
UUIDS = [f"'0{digit}000000-0000-7000-8000-000000000000'" for digit in "19af"]
BYTES = ["01", "34", "d0", "f8"]  # Their base64 sorts in another order.
ZERO_TIME = "'0000-00-00 00:00:00'"
ENDLESS = ["'infinity'", "'-infinity'", "'0044-03-15 BC'", "'12345-01-01'", "'0001-01-01'"]

# A type, values that grow, and values that may come at any time.
EVERYWHERE = [
    ("bigint", [*NUMBERS, 2**63 - 1], []),
    ("decimal(12, 6)", FLOATS, []),
    ("double precision", FLOATS, []),
    ("varchar(9)", ["''", "'A-1'", "'A-2'", "'B'"], []),
    ("varchar(30)", TIMES, ["''"]),
]
POSTGRESQL = [
    ("real", FLOATS, ["'NaN'", "'Infinity'"]),
    ("numeric", FLOATS, ["'NaN'", "'Infinity'"]),
    ("money", NUMBERS, []),
    ("date", DAYS, ENDLESS),
    ("timestamp", TIMES, ENDLESS),
    ("timestamptz", TIMES, ENDLESS),
    ("time", CLOCKS, []),
    ("interval", CLOCKS, []),
    ("uuid", UUIDS, []),
    ("bytea", [f"'\\x{each}'" for each in BYTES], []),
    ("pg_lsn", ["'0/9'", "'0/10'", "'A/0'", "'10/0'"], []),
    ("xid8", ["'9'", "'10'", "'18446744073709551615'"], []),
]
MYSQL = [
    ("bigint unsigned", [0, 2**63, 2**64 - 2, 2**64 - 1], []),
    ("float", FLOATS, []),
    ("date", DAYS, ["'0000-00-00'"]),
    ("datetime(6)", TIMES, [ZERO_TIME]),
    ("datetime", [TIMES[0], "'2021-00-00 00:00:00'", "'2021-02-00 00:00:00'", TIMES[-1]], [ZERO_TIME]),
    ("timestamp(6) NULL", TIMES, [ZERO_TIME]),
    ("varchar(30)", TIMES, [ZERO_TIME]),
    ("time(6)", ["'-01:00:00'", *CLOCKS, "'100:00:00'"], []),
    ("year", [1999, 2000, 2021], []),
    ("bit(8)", [1, 9, 10, 200], []),
    ("binary(1)", [f"x'{each}'" for each in BYTES], []),
    ("enum('new', 'paid', 'closed')", ["'new'", "'paid'", "'closed'"], []),
]
SQLITE = [
    ("real", FLOATS, ["9e999"]),
    ("date", DAYS, ["'0000-00-00'"]),
    ("datetime", TIMES, [ZERO_TIME, "'0001-01-01T00:00:00Z'"]),
    ("blob", [f"x'{each}'" for each in BYTES], []),
]
CASES = [
    *((kind, *case) for kind in KINDS for case in EVERYWHERE),
    *(("postgresql", *case) for case in POSTGRESQL),
    ("pgbouncer-transaction", "timestamptz", TIMES, ENDLESS),
    ("pgbouncer-session", "bigint", NUMBERS, []),
    *((kind, *case) for kind in ("mysql", "mariadb") for case in MYSQL),
    *(("sqlite", *case) for case in SQLITE),
]


@pytest.mark.parametrize(("db", "type", "growing", "unordered"), CASES, indirect=["db"])
async def test_each_row_arrives_once_in_the_first_run_after_it_is_stored(db, type, growing, unordered):
    db.run(f"CREATE TABLE t (id integer, at {type})")
    state, emitted, anytime = {}, [], ["NULL", *unordered]
    for values in [anytime, *([value, value, *anytime] for value in growing), [growing[-1]], []]:
        db.run(*(f"INSERT INTO t VALUES ({len(emitted) + n}, {value})" for n, value in enumerate(values)))
        emitted += await read(db.url, state=state, cursor=["at"], lookBack="0s")
        assert sorted(row["id"] for row in emitted) == [
            id for (id,) in db.rows("SELECT id FROM t ORDER BY id")
        ]
    assert sorted(emitted, key=lambda row: row["id"]) == await read(db.url, "SELECT * FROM t ORDER BY id")


@only("mysql")
@pytest.mark.parametrize("type", ["date", "datetime", "timestamp NULL"])
async def test_zero_dates_are_found_on_a_server_that_forbids_new_ones(db, type):
    db.run(f"CREATE TABLE t (id integer, at {type}, KEY (at))", "SET GLOBAL sql_mode = 'TRADITIONAL'")
    state = {}
    try:
        for id, value in enumerate([ZERO_TIME, ZERO_TIME, DAYS[1], ZERO_TIME, DAYS[2], ZERO_TIME]):
            db.run(f"INSERT INTO t VALUES ({id}, {value})")
            assert [row["id"] for row in await read(db.url, state=state, cursor=["at"])] == [id]
    finally:
        db.run("SET GLOBAL sql_mode = ''")
