import pytest

from headrace.steps.sql.address import Address
from headrace.steps.sql.postgresql import Driver
from headrace.steps.sql.store import store
from tests.support.databases import SERVERS
from tests.support.flows import run_flow
from tests.support.sql import only, problems, write, writing

TABLE = "CREATE TABLE t (id integer PRIMARY KEY, name varchar(8), qty integer DEFAULT 7)"


def rows(count, name="a"):
    return [{"id": n, "name": name} for n in range(1, count + 1)]


@only("postgresql")
async def test_a_value_that_cannot_even_be_shown_fails_its_own_row_and_no_other(db):
    db.run("CREATE TABLE t (id integer PRIMARY KEY, doc jsonb)")
    messages = [{"id": n, "doc": {"text": "\ud800" if n == 1500 else "a"}} for n in range(3000)]
    session = await Driver.open(Address("postgresql", db.url))
    stored = await store(session, await session.describe("t"), None, messages)
    await session.close()
    assert (list(stored.problems), db.value("SELECT count(*) FROM t")) == ([1500], 2999)


@pytest.mark.parametrize("count", [3, 2500])
async def test_ignore_keeps_the_old_row_and_counts_the_new_one(db, count):
    db.run(TABLE, "INSERT INTO t VALUES (2, 'old', 1)")
    ran = await write(db.url, [*rows(count), {"id": 1, "name": "again"}])
    assert ran.step("write").items() >= {"out": count + 1, "errors": 0, "ignored": 2}.items()
    assert db.rows("SELECT * FROM t WHERE id < 3 ORDER BY id") == [(1, "a", 7), (2, "old", 1)]
    assert db.value("SELECT count(*) FROM t") == count


@pytest.mark.parametrize("count", [3, 200])
async def test_update_sets_the_fields_of_the_last_message_with_a_key(db, count):
    db.run(TABLE, "INSERT INTO t VALUES (2, 'old', 1)")
    again = [{"id": 1, "name": "second"}, {"id": "01", "name": "third"}, {"id": 3, "qty": None}]
    ran = await write(db.url, [*rows(count), *again], onConflict="Update")
    assert problems(ran) == []
    assert db.rows("SELECT * FROM t WHERE id < 4 ORDER BY id") == [
        (1, "third", 7),
        (2, "a", 1),
        (3, "a", None),
    ]


async def test_fail_makes_a_bad_message_of_a_known_key(db):
    db.run(TABLE, "INSERT INTO t VALUES (60, 'old', 1)")
    ran = await write(db.url, rows(100), onConflict="Fail")
    assert [bad["message"]["id"] for bad in ran.step("write")["badMessages"]] == [60]
    assert db.value("SELECT count(*) FROM t WHERE name = 'a'") == 99


@pytest.mark.parametrize("mode", ["Ignore", "Update"])
async def test_a_clash_on_another_unique_index_is_a_bad_message(db, mode):
    db.run(TABLE, "CREATE UNIQUE INDEX names ON t (name)", "INSERT INTO t VALUES (1, 'a', 1)")
    given = [
        {"id": 1, "name": "a", "qty": 1},
        {"id": 2, "name": "a", "qty": 2},
        {"id": 3, "name": "c", "qty": 3},
    ]
    [problem] = problems(await write(db.url, given, onConflict=mode))
    assert "name" in problem
    assert db.rows("SELECT * FROM t ORDER BY id") == [(1, "a", 1), (3, "c", 3)]


async def test_key_may_be_another_unique_index(db):
    db.run(TABLE, "CREATE UNIQUE INDEX names ON t (name)", "INSERT INTO t VALUES (1, 'a', 1)")
    await write(db.url, [{"id": 5, "name": "a", "qty": 2}], key=["name"], onConflict="Update")
    assert db.rows("SELECT * FROM t") == [(5, "a", 2)]


async def test_a_table_with_no_key_takes_every_row_but_no_update(db):
    db.run("CREATE TABLE t (id integer, name text)")
    await write(db.url, rows(2) * 2)
    assert db.value("SELECT count(*) FROM t") == 4
    assert "no primary key" in (await write(db.url, rows(1), onConflict="Update")).failure.summary


async def test_a_missing_table_or_key_fails_the_run(db):
    ran = await write(db.url, rows(1))
    assert (ran.failure.kind, ran.step("write")["errors"]) == ("Permanent", 0)
    assert "no table 't'" in ran.failure.summary
    db.run(TABLE)
    assert "unique index on (name)" in (await write(db.url, rows(1), key=["name"])).failure.summary


@only("postgresql")
async def test_one_nul_character_in_a_thousand_rows_fails_alone(db):
    db.run(TABLE)
    given = rows(1000)
    given[617]["name"] = "a\0b"
    flow = writing(db.url) | {"onError": {"policy": "Stop"}}
    flow["steps"].append(
        {"name": "bad", "from": ["write.errors"], "map": {"fields": {"why": "message.error"}}}
    )
    ran = await run_flow(flow, given)
    [bad] = ran.messages("bad")
    assert "column 'name'" in bad["why"]
    assert (ran.failure, db.value("SELECT count(*) FROM t")) == (None, 999)


@only(*SERVERS)
@pytest.mark.parametrize(("field", "value"), [("name", "far too long"), ("qty", 2**40)])
async def test_a_value_that_does_not_fit_is_refused_and_not_cut(db, field, value):
    db.run(TABLE)
    given = [row | {"qty": 1} for row in rows(80)]
    given[9][field] = value
    [problem] = problems(await write(db.url, given))
    assert f"column '{field}'" in problem
    assert db.rows("SELECT count(*), count(CASE WHEN id = 10 THEN 1 END) FROM t") == [(79, 0)]


async def test_each_constraint_fails_its_own_row(db):
    db.run(
        "CREATE TABLE parent (id integer PRIMARY KEY)",
        "INSERT INTO parent VALUES (1)",
        "CREATE TABLE t (id integer PRIMARY KEY, name text NOT NULL, qty integer, parent_id integer, "
        "CONSTRAINT qty_positive CHECK (qty > 0), FOREIGN KEY (parent_id) REFERENCES parent (id))",
    )
    given = [row | {"qty": 1, "parent_id": 1} for row in rows(60)]
    given[3]["name"], given[20]["qty"], given[40]["parent_id"] = None, 0, 2
    del given[50]["name"]
    null, check, foreign, absent = problems(await write(db.url, given))
    assert "name" in null and "qty_positive" in check and "name" in absent
    assert "foreign key" in foreign.lower()
    assert db.value("SELECT count(*) FROM t") == 56


async def test_a_message_that_is_no_row_says_why(db):
    db.run(TABLE)
    ran = await write(db.url, [{"id": 1, "nme": "x"}, [1], {}, {"ID": 2}, {"id": 3, "Id": 4}])
    unknown, not_object, empty, twice = problems(ran)
    assert "no column 'nme', only id, name, qty" in unknown
    assert "must be an object" in not_object and "no field" in empty and "two fields" in twice
    assert db.rows("SELECT id FROM t") == [(2,)]


@pytest.mark.parametrize("count", [1, 60])
async def test_names_and_values_stay_text(db, count):
    quote = "`" if db.url.startswith("mysql") else '"'
    db.run('CREATE TABLE "Odd %s; name" ("select" integer, "a %s:b" text)'.replace('"', quote))
    notes = ["'); DROP TABLE t; --", "tab\tline\nreturn\r", "\\N", "back\\slash", "%s 😀", "", None] * count
    given = [{"select": n, "a %s:b": note} for n, note in enumerate(notes)]
    assert (await write(db.url, given, table="Odd %s; name")).failure is None
    assert db.rows(f"SELECT * FROM {quote}Odd %s; name{quote} ORDER BY 1") == list(enumerate(notes))


async def test_a_generated_column_is_left_to_the_database(db):
    db.run("CREATE TABLE t (id integer PRIMARY KEY, twice integer GENERATED ALWAYS AS (id * 2) STORED)")
    await write(db.url, [{"id": 2, "twice": 0}])
    assert db.rows("SELECT * FROM t") == [(2, 4)]


@only("postgresql")
async def test_schemas_domains_and_deferred_constraints(db):
    db.run(
        "CREATE SCHEMA sales",
        "CREATE DOMAIN code AS varchar(3)",
        "CREATE TABLE sales.t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, code code, "
        "parent int REFERENCES sales.t DEFERRABLE INITIALLY DEFERRED)",
    )
    given = [{"id": 5, "code": "abc"}, {"id": 6, "code": "abcd"}, {"id": 7, "parent": 9}]
    too_long, orphan = problems(await write(db.url, given, table="sales.t"))
    assert "column 'code'" in too_long and "(parent)=(9)" in orphan
    assert db.rows("SELECT * FROM sales.t") == [(5, "abc", None)]


@only("mysql", "mariadb")
async def test_a_table_that_cannot_roll_back_gets_each_row_once(db):
    db.run("CREATE TABLE t (id integer, name varchar(2)) ENGINE = MyISAM")
    ran = await write(db.url, [*rows(3), {"id": 4, "name": "long"}, {"id": 5, "name": "a"}])
    assert (ran.failure, len(problems(ran))) == (None, 1)
    assert db.rows("SELECT id FROM t ORDER BY id") == [(1,), (2,), (3,), (5,)]


async def test_a_dry_run_shows_the_rows_and_reaches_no_database(tmp_path):
    ran = await run_flow(writing(f"sqlite:///{tmp_path}/none.db"), rows(1), dry_run=True)
    assert ran.step("write")["shown"] == [{"table": "t", "row": {"id": 1, "name": "a"}}]
    assert list(tmp_path.iterdir()) == []


async def test_an_update_that_lacks_a_required_column_says_what_to_do(db):
    db.run(
        "CREATE TABLE t (id integer PRIMARY KEY, name text, qty integer NOT NULL)",
        "INSERT INTO t VALUES (1, 'a', 1)",
    )
    [problem] = problems(await write(db.url, [{"id": 1, "name": "b"}], onConflict="Update"))
    assert "qty" in problem and "UPDATE in a `sql` step" in problem


@only("postgresql")
@pytest.mark.parametrize("place", [0, 2499])
@pytest.mark.parametrize("bad", ["\ud800", "\0"], ids=["surrogate", "nul"])
async def test_broken_text_in_a_long_copy_fails_only_its_row(db, place, bad):
    db.run("CREATE TABLE t (id integer PRIMARY KEY, note text)")
    rows = [{"id": n, "note": bad if n == place else "x" * 200} for n in range(2500)]
    ran = await write(db.url, rows)
    assert (ran.failure, ran.step("write")["errors"]) == (None, 1)
    assert db.value("SELECT count(*) FROM t") == 2499


@only("sqlite")
async def test_a_trigger_that_refuses_a_stored_row_leaves_nothing_of_it(db):
    db.run(
        TABLE,
        "INSERT INTO t VALUES (5, 'old', 1)",
        "CREATE TRIGGER x AFTER INSERT ON t WHEN new.id IN (1, 3, 4, 7) BEGIN SELECT RAISE(FAIL, 'no'); END",
    )
    ran = await write(db.url, rows(7))
    assert [bad["message"]["id"] for bad in ran.step("write")["badMessages"]] == [1, 3, 4, 7]
    assert (db.rows("SELECT id FROM t"), ran.step("write")["ignored"]) == ([(2,), (5,), (6,)], 1)


@only("postgresql")
async def test_one_chunk_of_many_batches_keeps_each_problem_with_its_row(db):
    db.run(TABLE)
    given = rows(3500)
    given[10]["id"], given[1500]["name"], given[2100]["qty"], given[3400]["id"] = "x", "far too long", 1, "y"
    session = await Driver.open(Address("postgresql", db.url))
    stored = await store(session, await session.describe("t"), None, given)
    await session.close()
    assert (sorted(stored.problems), stored.ignored) == ([10, 1500, 3400], 0)
    assert db.rows("SELECT count(*), min(qty) FROM t") == [(3497, 1)]
