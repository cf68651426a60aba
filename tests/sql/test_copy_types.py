"""Every type goes from table to table, and the server compares the two."""

import re
from itertools import cycle, islice

import pytest

from tests.sql import type_samples as samples
from tests.support.databases import POOLERS
from tests.support.flows import run_flow
from tests.support.sql import copy, only, read, reading, statement

# PostgreSQL takes few rows by INSERT, and many by COPY.
FEW, MANY = 20, 60
CATALOG = """
    SELECT typname, format_type(t.oid, NULL), typarray <> 0
    FROM pg_type t LEFT JOIN pg_class c ON c.oid = typrelid
    WHERE typtype <> 'p' AND typinput <> 'array_in'::regproc AND coalesce(relkind, 'c') = 'c'
      AND typnamespace <> 'information_schema'::regnamespace
"""


def fill(db, columns, count):
    """Makes `source`, whose columns cycle through NULL and the given SQL values, and an empty `target`."""
    declared = ", ".join(f"c{n} {type}" for n, type in enumerate(columns))
    assert max(map(len, columns.values())) < count
    cells = [range(count), *(islice(cycle(["NULL", *values]), count) for values in columns.values())]
    rows = ", ".join(f"({', '.join(map(str, row))})" for row in zip(*cells, strict=True))
    db.run(*(f"CREATE TABLE {name} (id integer PRIMARY KEY, {declared})" for name in ("source", "target")))
    db.run(f"INSERT INTO source VALUES {rows}")


def differences(db, columns, differ):
    """The types for which the server finds a cell of `target` missing or different."""
    counts = ", ".join(
        f"count(CASE WHEN b.id IS NULL OR {differ.format(f'a.c{n}', f'b.c{n}')} THEN 1 END)"
        for n in range(len(columns))
    )
    [found] = db.rows(f"SELECT {counts} FROM source a LEFT JOIN target b ON a.id = b.id")
    return [type for type, count in zip(columns, found, strict=True) if count]


def postgresql_columns(db):
    db.run(*samples.POSTGRESQL_SETUP)
    columns = {}
    for name, type, has_array in db.rows(CATALOG):
        if name not in samples.POSTGRESQL_INTERNAL:
            type = "bpchar" if name == "bpchar" else type
            values = columns[type] = [f"CAST($v${value}$v$ AS {type})" for value in samples.POSTGRESQL[name]]
            assert has_array
            whole = f"ARRAY[{', '.join(values)}, NULL]::{type}[]"
            nested = name in ("scores", "int2vector", "oidvector")  # ARRAY[] would flatten these.
            shapes = [whole, f"ARRAY[{whole}, {whole}]", f"array_fill({values[-1]}, ARRAY[2], ARRAY[0])"]
            text = f"""'{{"{samples.POSTGRESQL[name][1]}",NULL}}'""" if nested else None
            columns[f"{type}[]"] = ["'{}'", *([text] if nested else shapes)]
    return columns


@only("postgresql", *POOLERS)
@pytest.mark.parametrize("count", [FEW, MANY])
async def test_every_type_of_postgresql(db, count):
    columns = postgresql_columns(db)
    # A table with money in it is never written by COPY.
    columns = {
        type: values for type, values in columns.items() if count == FEW or not re.match("money|price", type)
    }
    name = db.value("SELECT current_database()")
    for setting in ["extra_float_digits = -3", "DateStyle = German", "bytea_output = escape"]:
        db.run(f"ALTER DATABASE {name} SET {setting}")
    fill(db, columns, count)
    await copy(db.url, "source", "target")
    assert differences(db, columns, "{}::text IS DISTINCT FROM {}::text") == []


@only("mysql", "mariadb")
async def test_every_type_of_mysql(db):
    columns = samples.MYSQL[db.kind]
    fill(db, columns, FEW)
    await copy(db.url, "source", "target")
    assert differences(db, columns, "NOT (CAST({0} AS BINARY) <=> CAST({1} AS BINARY))") == []
    floats = {type: values for type, values in columns.items() if type.startswith("float")}
    for type in floats:  # Their text has six digits.
        column = f"c{list(columns).index(type)}"
        assert not db.rows(f"SELECT id FROM source a JOIN target b USING (id) WHERE a.{column} <> b.{column}")


@only("mysql")
def test_the_samples_cover_the_types_that_mysql_lists(db):
    topics = db.rows(
        "SELECT lower(t.name) FROM mysql.help_topic t JOIN mysql.help_category c USING (help_category_id) "
        "WHERE c.name = 'Data Types'"
    )
    sampled = {re.split(r"\W", type)[0] for type in samples.MYSQL["mysql"]}
    aliases = {"auto_increment", "dec", "integer"}
    assert {name.split()[0] for (name,) in topics} - sampled == aliases


@only("sqlite")
async def test_every_type_of_sqlite(db):
    fill(db, samples.SQLITE, FEW)
    await copy(db.url, "source", "target")
    assert differences(db, samples.SQLITE, "({0}, typeof({0})) IS NOT ({1}, typeof({1}))") == []


@only("mysql", "mariadb")
async def test_a_float_has_the_digits_that_it_needs_and_keeps_the_order_of_rows(db):
    db.run(
        "CREATE TABLE t (id integer PRIMARY KEY, f float)", "INSERT INTO t VALUES (1, 52.520008), (2, 0.1)"
    )
    query = "SELECT f FROM t ORDER BY id DESC -- newest first"
    look_up = {"name": "find", "sql": {"url": db.url, "query": query, "into": "rows"}}
    ran = await run_flow([*reading(db.url, query), look_up])
    for rows in [ran.messages("read"), *(message["rows"] for message in ran.messages("find"))]:
        assert [str(row["f"]) for row in rows] == ["0.1", "52.520008"]


@pytest.mark.parametrize(
    ("db", "query"),
    [
        ("mysql", "CALL rows_of_source()"),
        ("mysql", "SELECT SQL_BUFFER_RESULT * FROM source"),
        ("mariadb", "SELECT SQL_BUFFER_RESULT * FROM source"),
        ("mariadb", "DELETE FROM source RETURNING *"),
    ],
    indirect=["db"],
)
async def test_a_statement_that_cannot_be_a_subquery_gives_the_same_values(db, query):
    fill(db, samples.MYSQL[db.kind], FEW)
    if "CALL" in query:
        db.run("CREATE PROCEDURE rows_of_source() BEGIN SELECT * FROM source; SELECT now(); END")
    expected = await read(db.url, "SELECT * FROM source")
    if "DELETE" not in query:
        assert await read(db.url, query) == expected
    ran = await run_flow(statement(query, url=db.url, into="rows"), {})
    assert ran.messages("run") == [{"rows": expected}]


@only("mysql")
@pytest.mark.parametrize("type", ["integer", "float"])
@pytest.mark.parametrize("query", ["SELECT take() AS n", "SELECT SQL_BUFFER_RESULT take() AS n"])
async def test_finding_out_the_columns_calls_no_function(db, type, query):
    db.run(
        "CREATE TABLE calls (n integer)",
        f"CREATE FUNCTION take() RETURNS {type} DETERMINISTIC BEGIN INSERT calls VALUES (1); RETURN 7; END",
    )
    ran = await run_flow(statement(query, url=db.url, into="rows"), {})
    assert (ran.messages("run"), db.value("SELECT count(*) FROM calls")) == ([{"rows": [{"n": 7}]}], 1)


@only("postgresql")
async def test_a_json_value_is_an_ordinary_one_in_other_steps_and_still_copied_exactly(db, tmp_path):
    db.run(
        "CREATE TABLE source (doc jsonb, replaced json)",
        "CREATE TABLE target (doc jsonb, replaced json, names text[])",
        """INSERT INTO source VALUES ('null', '{"a":  1}')""",
    )
    assert await read(db.url, "TABLE source") == [{"doc": None, "replaced": {"a": 1}}]
    fields = {"replaced": "[2]", "names": "message.map(name, name.upperAscii())"}
    files = [
        {"name": kind, "writeFile": {"path": f"{tmp_path}/out.{kind}"}} for kind in ("csv", "jsonl", "xlsx")
    ]
    code = {"name": "code", "python": {"source": "def run(message, context):\n    return message"}}
    aside = {"name": "aside", "from": ["xlsx"], "filter": {"when": "message.doc == null"}}
    await copy(db.url, "source", "target", {"name": "edit", "set": {"fields": fields}}, *files, code, aside)
    assert db.rows("SELECT doc::text, replaced::text, names FROM target") == [
        ("null", "[2]", ["DOC", "REPLACED"])
    ]
    assert (tmp_path / "out.csv").read_text().startswith("doc,replaced,names")
