import time
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace.steps.sql import kinds
from tests.support.databases import SERVERS
from tests.support.flows import run_flow
from tests.support.sql import only, problems, read, reading, write

TIMES = {"postgresql": ("timestamp", "timestamptz"), "sqlite": ("datetime", "timestamp")}


@pytest.fixture
def in_tokyo(monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


@pytest.mark.parametrize("count", [1, 60])
async def test_times_do_not_depend_on_any_machines_zone(db, in_tokyo, count):
    plain, zoned = TIMES.get(db.kind, ("datetime(6)", "timestamp(6) NULL"))
    db.run(
        f"CREATE TABLE t (plain {plain}, zoned {zoned}, day date, shifted {plain}, utc {zoned}, clock time)"
    )
    row = {
        "plain": "2027-03-28T02:30:00.000001",
        "day": "2027-01-31",
        "utc": "2027-01-31T00:30:00Z",
        "clock": "09:30:00",
    }
    offset = "2027-01-31T00:30:00+02:00"
    await write(db.url, [row | {"zoned": offset, "shifted": offset}] * count)
    shifted = "2027-01-30T22:30:00" + "Z" * (db.kind == "sqlite")
    assert await read(db.url) == [row | {"zoned": "2027-01-30T22:30:00Z", "shifted": shifted}] * count


async def test_csv_cells_become_their_columns_types(db):
    db.run("CREATE TABLE t (id integer, zip text, price decimal(8, 2), ok boolean, day date, rate float8)")
    cells = [
        ["007", "01067", "12.25", "true", "2027-01-31T00:00:00", "1e-1"],
        [" 8.0 ", "", "", "No", "", ""],
    ]
    names = ["id", "zip", "price", "ok", "day", "rate"]
    assert problems(await write(db.url, [dict(zip(names, row, strict=True)) for row in cells])) == []
    assert [list(row.values()) for row in await read(db.url, "SELECT * FROM t ORDER BY id")] == [
        [7, "01067", Decimal("12.25"), True, "2027-01-31", Decimal("0.1")],
        [8, "", None, False, None, None],
    ]


async def test_what_has_no_single_reading_is_refused_by_column(db):
    db.run("CREATE TABLE t (qty integer, price decimal(8, 2), day date, ok boolean)")
    refused = [
        ("qty", Decimal("1.5")),
        ("qty", "1_000"),
        ("qty", "1e999999"),
        ("qty", 10**30),
        ("price", "1.234,50"),
        ("price", {"a": 1}),
        ("day", "01/02/2027"),
        ("day", "2027-02-30"),
        ("day", "2027-01-31T10:00:00"),
        ("ok", "maybe"),
    ]
    for (name, _), problem in zip(
        refused, problems(await write(db.url, [dict([r]) for r in refused])), strict=True
    ):
        assert f"'{name}'" in problem or f"`{name}`" in problem
    assert db.rows("SELECT * FROM t") == []


@only(*SERVERS)
async def test_numbers_keep_every_digit(db):
    db.run("CREATE TABLE t (id bigint, amount decimal(40, 20))")
    row = {"id": 2**63 - 1, "amount": Decimal("12345678901234567890.12345678901234567890")}
    await write(db.url, [row])
    assert await read(db.url) == [row]


@only("postgresql")
@pytest.mark.parametrize("count", [1, 60])
async def test_the_types_of_postgresql_come_back_as_they_went(db, count):
    db.run(
        "CREATE TYPE mood AS ENUM ('glad')",
        "CREATE TABLE t (doc jsonb, word json, tags text[], grid int[], id uuid, raw bytea, span interval, "
        "net inet, mood mood, small real, round numeric)",
    )
    row = {
        "doc": {"a": [Decimal("1.10"), None, "\\"]},
        "word": "12",
        "tags": ['a "b"', "c\\d,", None, "", "NULL"],
        "grid": [[1, 2], [3, 4]],
        "id": "0b8e3f0e-54c1-4b0b-9c5e-6f5d8c7a2e11",
        "raw": "AP8=",
        "span": "P1M2DT3H",
        "net": "192.0.2.1",
        "mood": "glad",
        "small": Decimal("0.1"),
        "round": 10000,
    }
    assert problems(await write(db.url, [row] * count)) == []
    assert await read(db.url) == [row] * count


@only("mysql")
async def test_the_types_of_mysql_come_back_as_they_went(db):
    db.run(
        "CREATE TABLE t (doc json, raw blob, bits bit(9), span time(6), big bigint unsigned, size enum('s'))"
    )
    row = {
        "doc": {"a": [1]},
        "raw": "AP8=",
        "bits": 257,
        "span": "-100:00:01.500000",
        "big": 2**64 - 1,
        "size": "s",
    }
    assert problems(await write(db.url, [row])) == []
    assert await read(db.url) == [row]


@only("sqlite")
async def test_a_column_with_no_type_takes_each_value_as_it_is(db):
    db.run("CREATE TABLE t (v)")
    await write(
        db.url, [{"v": v} for v in [1, "1", "", Decimal("0.5"), Decimal("0.12345678901234567890"), [1]]]
    )
    assert db.rows("SELECT v FROM t") == [(1,), ("1",), ("",), (0.5,), ("0.12345678901234567890",), ("[1]",)]


@only("postgresql")
async def test_nan_and_infinity_are_null_in_json_and_themselves_in_a_table(db, tmp_path):
    db.run("CREATE TABLE t (f float8, n numeric)")
    query = "SELECT v::float8 AS f, v::numeric AS n FROM unnest(ARRAY['NaN', '-Infinity', '1.5']) AS v"
    outputs = [
        {"name": "file", "writeFile": {"path": f"{tmp_path}/out.jsonl"}},
        {"name": "table", "writeSql": {"url": db.url, "table": "t"}},
    ]
    assert (await run_flow(reading(db.url, query) + outputs)).failure is None
    lines = (tmp_path / "out.jsonl").read_text().split()
    assert lines == ['{"f":null,"n":null}'] * 2 + ['{"f":1.5,"n":1.5}']
    assert db.rows("SELECT f::text, n::text FROM t") == [(v, v) for v in ["NaN", "-Infinity", "1.5"]]


@only("postgresql")
async def test_times_that_only_postgresql_has_come_as_its_text(db):
    db.run("CREATE TABLE t (at timestamptz, day date, clock time)")
    rows = [
        {"at": "infinity", "day": "-infinity", "clock": "24:00:00"},
        {"at": "9999-12-31T23:59:59.999999Z", "day": "9999-12-31", "clock": "00:00:00"},
    ]
    assert problems(await write(db.url, rows)) == []
    assert await read(db.url) == rows
    query = "SELECT '0044-03-15 BC'::date AS day, ARRAY['2027-01-31 10:00Z'::timestamptz] AS times"
    assert await read(db.url, query) == [{"day": "0044-03-15 BC", "times": ["2027-01-31T10:00:00Z"]}]


@only("postgresql", "mysql")
@pytest.mark.parametrize("count", [1, 60])
async def test_empty_text_in_a_json_column_is_a_string(db, count):
    db.run("CREATE TABLE t (doc json)")
    await write(db.url, [{"doc": ""}] * count)
    assert await read(db.url) == [{"doc": ""}] * count


@only("postgresql")
@pytest.mark.parametrize(
    ("type", "good", "bad"),
    [
        ("code", "ABC", "ABCDEF"),
        ("nested", "ABC", "ABCDEF"),
        ("code[]", ["ABC"], ["ABCDEF"]),
        ("day", "2027-02-01", "01/02/2027"),
    ],
)
async def test_a_domain_neither_cuts_nor_guesses(db, type, good, bad):
    domains = ["code AS varchar(3)", "nested AS code", "day AS date"]
    db.run(*(f"CREATE DOMAIN {domain}" for domain in domains), f"CREATE TABLE t (v {type})")
    insert = {"url": db.url, "query": "INSERT INTO t VALUES (:v)", "parameters": {"v": "message"}}
    assert (await run_flow([{"name": "insert", "sql": insert}], good)).failure is None
    assert (await run_flow([{"name": "insert", "sql": insert}], bad)).failure
    assert len(problems(await write(db.url, [{"v": good}, {"v": bad}]))) == 1
    assert await read(db.url) == [{"v": good}] * 2


@only("sqlite")
@pytest.mark.parametrize(("operator", "ids"), [(">=", [2, 3, 4]), ("=", [2, 3]), ("<", [1])])
async def test_sqlite_compares_a_time_parameter_with_any_spelling(db, operator, ids):
    db.run(
        "CREATE TABLE t (id integer, at datetime)",
        "CREATE INDEX times ON t (at)",
        "INSERT INTO t VALUES (1, '2027-01-31T10:00:00+02:00'), (2, '2027-01-31 09:00:00'), "
        "(3, '2027-01-31T09:00:00Z'), (4, '2027-01-31 10:00:00')",
    )
    query = f"SELECT id FROM t WHERE at {operator} :at ORDER BY id"
    rows = await read(db.url, query, parameters={"at": "timestamp('2027-01-31T09:00:00Z')"})
    assert [row["id"] for row in rows] == ids


@settings(derandomize=True)
@given(
    st.lists(
        st.text("0123456789.-e\n ", max_size=5) | st.integers() | st.floats() | st.none(),
        min_size=1,
        max_size=3,
    )
)
@pytest.mark.parametrize("kind", [kinds.INTEGER, kinds.NUMBER, kinds.BOOLEAN])
def test_a_whole_column_converts_as_each_of_its_values_does(kind, values):
    converted, refusals = kind.column(values)
    for index, value in enumerate(values):
        try:
            alone = kind.value(value)
        except ValueError:
            assert index in refusals
        else:
            assert (converted[index] is None) == (alone is None)
            assert str(converted[index]) == str(alone) or Decimal(converted[index]) == alone


@pytest.mark.parametrize(
    ("db", "type", "good", "bad"),
    [
        ("sqlite", "decimal(30, 2)", "0.333333333333333333333", "12345678901234567.89"),
        ("sqlite", "numeric", "9223372036854775807", "9223372036854775809"),
        ("sqlite", "real", "Infinity", "NaN"),
        ("postgresql", '"char"', "r", "read"),
        ("postgresql", "time", "09:30:00Z", "09:30:00+02:00"),
        ("postgresql", "name", "n" * 63, "n" * 64),
        ("postgresql", "money", "1234.50", "1.234,50"),
        ("mysql", "enum('s', 'm')", "m", 2),
        ("mysql", "date", "0000-00-00", "2027-02-30"),
    ],
    indirect=["db"],
)
async def test_a_value_that_the_database_would_alter_is_refused(db, type, good, bad):
    db.run(f"CREATE TABLE t (v {type})")
    ran = await write(db.url, [{"v": good}, {"v": bad}])
    assert [each["message"] for each in ran.step("write")["badMessages"]] == [{"v": bad}]
