"""Queries are written to workbooks, and openpyxl reads them."""

from datetime import date, datetime, time, timedelta

import openpyxl
import pytest

from tests.support.databases import fresh_database
from tests.support.flows import run_flow
from tests.support.sql import only, reading

DAY, AT = datetime(2027, 1, 31), datetime(2027, 1, 31, 9, 30, 15)


def fill(db):
    moment = "timestamp" if db.kind == "postgresql" else "datetime"
    db.run(
        f"CREATE TABLE t (id int, due_day date, at {moment}, clock time, note varchar(20))",
        "INSERT INTO t VALUES (1, '2027-01-31', '2027-01-31 09:30:15', '09:30:00', '2027-01-31')",
        "INSERT INTO t VALUES (2, NULL, NULL, NULL, 'none')",
    )


async def exported(folder, steps):
    ran = await run_flow([*steps, {"name": "write", "writeFile": {"path": f"{folder}/out.xlsx"}}])
    assert ran.failure is None, ran.failure.text
    names, *rows = openpyxl.load_workbook(folder / "out.xlsx").active.values
    return [dict(zip(names, row, strict=True)) for row in rows]


@pytest.mark.parametrize("settings", [{}, {"cursor": ["id"]}], ids=["all", "cursor"])
async def test_dates_and_times_become_date_cells_and_text_stays_text(db, tmp_path, settings):
    fill(db)
    assert await exported(tmp_path, reading(db.url, **settings)) == [
        {"id": 1, "due_day": DAY, "at": AT, "clock": time(9, 30), "note": "2027-01-31"},
        {"id": 2, "due_day": None, "at": None, "clock": None, "note": "none"},
    ]


@only("sqlite")
@pytest.mark.parametrize(
    ("steps", "cell"),
    [
        ([{"map": {"fields": {"x": "message.due_day"}}}], DAY),
        ([{"map": {"fields": {"x": "message.id > 0 ? message['at'] : null"}}}], AT),
        ([{"map": {"fields": {"x": "default(message.?at.orValue(null), 'never')"}}}], AT),
        ([{"map": {"fields": {"x": "formatTime(message.at, '%Y-%m-%d')"}}}], "2027-01-31"),
        ([{"map": {"fields": {"x": "string(message.due_day)"}}}], "2027-01-31"),
        (
            [{"set": {"fields": {"at": "message.note"}}}, {"map": {"fields": {"x": "message.at"}}}],
            "2027-01-31",
        ),
        ([{"filter": {"when": "true"}}, {"set": {"fields": {"x": "message.at"}, "remove": ["at"]}}], AT),
        ([{"aggregate": {"fields": {"x": {"max": "message.at"}}}}], AT),
        ([{"aggregate": {"groupBy": {"x": "message.due_day"}, "fields": {"n": {"count": "message"}}}}], DAY),
        (
            [
                {"batch": {"size": 9}},
                {"split": {"items": "message"}},
                {"set": {"fields": {"x": "message.at"}}},
            ],
            AT,
        ),
        (
            [
                {
                    "from": ["read", "read"],
                    "join": {"left": "message.id", "right": "message.id", "into": "a"},
                },
                {"flatten": {}},
                {"map": {"fields": {"x": "message.a_due_day"}}},
            ],
            DAY,
        ),
    ],
)
async def test_a_time_is_followed_until_a_step_makes_text_of_it(db, tmp_path, steps, cell):
    fill(db)
    named = [{"name": f"step-{number}"} | step for number, step in enumerate(steps)]
    assert (await exported(tmp_path, [*reading(db.url, "SELECT * FROM t WHERE id = 1"), *named]))[0][
        "x"
    ] == cell


async def test_a_time_that_was_looked_up_is_a_date_cell(db, tmp_path):
    fill(db)
    look_up = {"url": db.url, "query": "SELECT at FROM t WHERE id = :id", "parameters": {"id": "message.id"}}
    steps = [
        {"name": "ids", "values": {"items": [{"id": 1}, {"id": 2}]}},
        {"name": "look", "sql": look_up | {"into": "found"}},
        {"name": "shape", "map": {"fields": {"id": "message.id", "x": "message.found[0].at"}}},
    ]
    assert [row["x"] for row in await exported(tmp_path, steps)] == [AT, None]


@only("postgresql")
async def test_a_time_that_no_sheet_holds_stays_text(db, tmp_path):
    query = (
        "SELECT 'infinity'::date AS a, '1899-12-31'::date AS b, '2027-01-31 10:30:15+01'::timestamptz AS c"
    )
    assert await exported(tmp_path, reading(db.url, query)) == [{"a": "infinity", "b": "1899-12-31", "c": AT}]


@only("mysql", "mariadb")
async def test_a_sheet_goes_through_mysql_and_comes_back(db, tmp_path):
    book, span = openpyxl.Workbook(), timedelta(hours=32, minutes=15)
    book.active.append(["due_day", "span"])
    book.active.append([date(2027, 1, 31), span])
    book.save(tmp_path / "in.xlsx")
    db.run("CREATE TABLE t (due_day date, span time)")
    load = [
        {"name": "read", "readFile": {"path": f"{tmp_path}/in.xlsx"}},
        {"name": "store", "writeSql": {"url": db.url, "table": "t"}},
    ]
    assert await exported(tmp_path, load) == [{"due_day": DAY, "span": span}]
    assert await exported(tmp_path, reading(db.url)) == [{"due_day": DAY, "span": span}]


@only("postgresql", "mysql", "sqlite")
async def test_json_from_sqlite_is_not_quoted_again(db):
    documents = ["null", "true", '"a"', '"[1]"', "7", "[1]"]
    with fresh_database("sqlite") as source:
        for each in source, db:
            each.run("CREATE TABLE t (id int, doc json)")
        source.run(*(f"INSERT INTO t VALUES ({n}, '{doc}')" for n, doc in enumerate(documents)))
        await run_flow([*reading(source.url), {"name": "write", "writeSql": {"url": db.url, "table": "t"}}])
    assert [str(doc) for [doc] in db.rows("SELECT doc FROM t ORDER BY id")] == documents
