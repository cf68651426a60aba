import json
import tracemalloc
from decimal import Decimal

import pytest
from pydantic import ValidationError

from headrace.engine.direct import DirectHost, direct_job
from headrace.spec.query import Query
from headrace.spec.steps.sql import ReadSql, RunSql
from tests.support.databases import KINDS, SERVERS
from tests.support.flows import plan_of, run_flow
from tests.support.sql import numbers, only, problems, read, reading
from tests.support.waiting import eventually


@pytest.fixture
def stock(db):
    db.run(
        "CREATE TABLE t (id integer PRIMARY KEY, sku text, price decimal(8, 2), day date)",
        "INSERT INTO t VALUES (1, 'a''b', 1.25, '2027-01-01'), (2, ':c%', 2.75, '2027-01-02')",
    )
    return db


def per_message(url, query, parameters, **settings):
    step = {"url": url, "query": query, "parameters": parameters} | settings
    steps = [{"name": "each", "split": {"items": "message"}}, {"name": "run", "sql": step}]
    return {"steps": steps, "onError": {"policy": "Ignore"}}


@pytest.mark.parametrize(
    ("text", "mysql", "names"),
    [
        ("SELECT :a::int, x[1:n], ':b', \":c\" /* :d */ -- :e\n, :a;", False, ("a", "a")),
        (r"SELECT '\', :a, E'\':b', $$ :c; $$, $f$ $$ :d $f$, x #> :e", False, ("a", "e")),
        ("SELECT '\\':a', `:b`, @x:=1, 1--:c # :d; e", True, ("c",)),
        ("CREATE TRIGGER x AFTER INSERT ON t BEGIN DELETE FROM u; END", False, ()),
    ],
)
def test_only_a_bare_name_is_a_parameter(text, mysql, names):
    query = Query.parse(text, mysql=mysql)
    assert query.names == names
    assert query.render(lambda name: f":{name}") == text.removesuffix(";")


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({"query": "SELECT :id"}, "add `id` to `parameters`"),
        ({"query": "SELECT 1; DROP TABLE t"}, "more than one statement"),
        ({"url": "oracle://db/x"}, "starts with postgresql://"),
    ],
)
def test_a_mistake_is_refused_with_no_database(settings, remedy):
    with pytest.raises(ValidationError, match=remedy):
        ReadSql.model_validate({"url": "sqlite:///x.db", "query": "SELECT 1"} | settings)


@pytest.mark.parametrize(
    ("settings", "doubt"),
    [
        ({"query": "SELECT ':id'", "parameters": {"id": "1"}}, "does not use the parameter `id`"),
        ({"query": "SELECT '{{message.id}}'"}, "not a template"),
        ({"lookBack": "1m"}, "does nothing"),
        ({"query": "SELECT id FROM t LIMIT 5", "cursor": ["id"]}, "LIMIT hides"),
    ],
)
def test_a_likely_mistake_is_warned_of(settings, doubt):
    [found] = ReadSql.model_validate({"url": "sqlite:///x.db", "query": "SELECT 1"} | settings).warnings()
    assert doubt in found


async def test_parameters_are_bound_whatever_they_hold(stock):
    query = "SELECT id FROM t WHERE sku = :sku OR sku LIKE ':x%' ORDER BY id; -- :none"
    assert await read(stock.url, query, parameters={"sku": '"a\'b"'}) == [{"id": 1}]
    assert await read(stock.url, query, parameters={"sku": '"\' OR 1 = 1 -- "'}) == []
    query = "SELECT id FROM t WHERE id >= :id AND day > :day AND price > :price LIMIT :most"
    parameters = {"id": "'1'", "day": "'2027-01-01'", "price": "decimal('1.5')", "most": "5"}
    assert await read(stock.url, query, parameters=parameters) == [{"id": 2}]


@only("postgresql")
async def test_a_list_is_an_array(stock):
    assert await read(stock.url, "SELECT id FROM t WHERE id = ANY(:ids)", parameters={"ids": "[2, 3]"}) == [
        {"id": 2}
    ]


async def test_read_sql_cannot_write(stock):
    assert (await run_flow(reading(stock.url, "DELETE FROM t"))).failure.kind == "Permanent"
    assert stock.value("SELECT count(*) FROM t") == 2


@pytest.mark.parametrize("query", ["SELECT * FROM absent", "SELEKT 1", "SELECT id FROM t a, t b"])
async def test_a_wrong_query_fails_the_run_and_makes_no_bad_message(stock, query):
    ran = await run_flow(per_message(stock.url, query, {}), [{}])
    assert (ran.failure.kind, problems(ran, "run")) == ("Permanent", [])


@only(*SERVERS)
async def test_two_columns_of_one_name_are_refused(stock):
    ran = await run_flow(reading(stock.url, "SELECT a.id, b.id FROM t a, t b"))
    assert "two columns named 'id'" in ran.failure.text


async def test_a_table_is_copied_within_its_own_database(db):
    db.run("CREATE TABLE t (n integer PRIMARY KEY)", f"CREATE TABLE source AS SELECT n FROM {numbers(3500)}")
    write = {"name": "write", "writeSql": {"url": db.url, "table": "t"}}
    assert (await run_flow([*reading(db.url, "SELECT n FROM source"), write], sample=0)).failure is None
    assert db.value("SELECT count(*) FROM t") == 3500


@only("postgresql", "mariadb")
async def test_a_slow_step_does_not_make_the_result_pile_up(db):
    query = f"SELECT repeat('x', 1000) AS text FROM {numbers(100_000)}"
    slow = [{"name": "lists", "batch": {"size": 1000}}, {"name": "slow", "wait": {"duration": "10ms"}}]
    await read(db.url, "SELECT 1")  # Loads the driver.
    tracemalloc.start()
    ran = await run_flow(reading(db.url, query) + slow, sample=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert ran.step("read")["out"] == 100_000
    assert peak < 40_000_000  # The whole result would take 130 MB.


async def test_a_look_up_adds_its_rows_to_the_message(stock):
    flow = per_message(stock.url, "SELECT price FROM t WHERE id = :id", {"id": "message.id"}, into="found")
    ran = await run_flow(flow, [{"id": 2}, {"id": 9}, {}, 4])
    assert ran.messages("run") == [{"id": 2, "found": [{"price": Decimal("2.75")}]}, {"id": 9, "found": []}]
    assert ran.step("run")["errors"] == 2


async def test_a_look_up_has_a_limit(db):
    ran = await run_flow(per_message(db.url, f"SELECT n FROM {numbers(10_001)}", {}, into="all"), [{}])
    assert "at most 10,000 rows" in problems(ran, "run")[0]


async def test_a_statement_fails_only_for_the_message_that_is_refused(stock):
    query = "INSERT INTO t (id, sku) VALUES (:id, :sku)"
    flow = per_message(stock.url, query, {"id": "message", "sku": "{'n': message}"})
    ran = await run_flow(flow, [3, 1, "x", 4])
    assert ran.messages("run") == [3, 4]
    assert stock.rows("SELECT sku FROM t WHERE id > 2 ORDER BY id") == [('{"n":3}',), ('{"n":4}',)]


async def test_a_dry_run_looks_up_but_only_shows_a_statement(stock):
    flow = per_message(stock.url, "SELECT sku FROM t WHERE id = :id", {"id": "message.id"}, into="found")
    flow["steps"].append(
        {"name": "drop", "sql": {"url": stock.url, "query": "DELETE FROM t", "into": "gone"}}
    )
    ran = await run_flow(flow, [{"id": 2}], dry_run=True)
    assert ran.messages("drop") == [{"id": 2, "found": [{"sku": ":c%"}], "gone": []}]
    assert ran.step("drop")["shown"] == [{"query": "DELETE FROM t", "parameters": {}}]
    assert stock.value("SELECT count(*) FROM t") == 2


@only("postgresql")
async def test_a_dry_run_does_not_let_a_function_write(db):
    db.run("CREATE SEQUENCE s")
    ran = await run_flow(per_message(db.url, "SELECT nextval('s')", {}, into="next"), [{}], dry_run=True)
    assert (ran.failure, len(ran.step("run")["shown"]), db.value("SELECT nextval('s')")) == (None, 1, 1)


async def test_the_timeout_ends_a_long_statement_on_the_server_too(db):
    query, running = {
        "postgresql": ("SELECT pg_sleep(200)", "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"),
        "sqlite": (
            "WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n FROM r) SELECT count(*) FROM r",
            None,
        ),
    }.get(
        db.kind,
        ("DO benchmark(1e11, 1 + 1)", "SELECT 1 FROM information_schema.processlist WHERE info LIKE 'DO %'"),
    )
    ran = await run_flow(per_message(db.url, query, {}) | {"timeout": "300ms"}, [{}])
    assert "timeout" in ran.failure.text
    await eventually(lambda: not (running and db.rows(running)), "the statement to end")


async def test_a_parameter_may_be_optional(stock):
    query = "SELECT id FROM t WHERE :id IS NULL OR id = :id"
    assert await read(stock.url, query, parameters={"id": "2"}) == [{"id": 2}]
    assert len(await read(stock.url, query, parameters={"id": "null"})) == 2


@only("postgresql")
async def test_a_query_whose_rows_are_not_wanted_still_runs_to_its_end(db):
    db.run("CREATE SEQUENCE s")
    await run_flow(per_message(db.url, "SELECT nextval('s') FROM generate_series(1, 20000)", {}), [{}])
    assert db.value("SELECT last_value FROM s") == 20_000


@only("sqlite")
async def test_look_ups_keep_their_order_across_slices(db, monkeypatch):
    monkeypatch.setattr("headrace.steps.sql.run._SLICE_SECONDS", 0)
    flow = per_message(db.url, "SELECT :n * 2 AS twice", {"n": "message.n"}, into="found")
    ran = await run_flow(flow, [{"n": 1}, "bad", {"n": 2}, {"n": 3}])
    assert ran.messages("run") == [{"n": n, "found": [{"twice": n * 2}]} for n in (1, 2, 3)]
    assert ran.step("run")["errors"] == 1


@only("sqlite")
async def test_a_look_up_that_fails_the_run_hides_no_earlier_bad_message(db):
    flow = per_message(db.url, "SELECT json(:text)", {"text": "message.text"}, into="found")
    ran = await run_flow(flow, ["bad", {"text": "{"}])
    assert ("malformed JSON" in ran.failure.text, ran.step("run")["errors"]) == (True, 1)


@only("sqlite")
async def test_the_timeout_ends_a_slice_of_look_ups(db):
    endless = "WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n FROM r) SELECT count(*) FROM r"
    ran = await run_flow(per_message(db.url, endless, {}, into="n") | {"timeout": "300ms"}, [{}, {}])
    assert "timeout" in ran.failure.text


@only("sqlite")
async def test_no_statement_runs_after_the_bad_message_that_ends_the_run(stock):
    query = "INSERT INTO t (id) VALUES (:id) RETURNING id"
    steps = per_message(stock.url, query, {"id": "message.id"}, into="new")["steps"]
    assert (await run_flow(steps, [{"id": 3}, {"id": 1}, {"id": 4}])).failure
    assert stock.value("SELECT max(id) FROM t") == 3


@only(*KINDS, "pgbouncer-transaction")
@pytest.mark.parametrize(
    ("condition", "cases"),
    [
        ("id IN (:v)", [([2, 9], [2]), ([1, 2], [1, 2]), ([], []), (1, [1]), ([None, "1"], [1])]),
        ("id NOT IN ( /* any */ :v )", [([2], [1]), ([], [1, 2]), (list(range(2, 20_000)), [1])]),
        ("sku in (:v)", [(["a'b", "') OR ('1"], [1]), ([":c%"], [2])]),
        ("day IN (:v) OR :v IS NULL", [(["2027-01-02"], [2]), (None, [1, 2])]),
        ("id IN (9, :v, :v)", [([1, 2], [1, 2]), (2, [2])]),
    ],
)
async def test_in_takes_a_list(stock, condition, cases):
    query = f"SELECT id FROM t WHERE {condition} ORDER BY id"
    flow = per_message(stock.url, query, {"v": "message.v"}, into="found")
    ran = await run_flow(flow, [{"v": value} for value, _ in cases])
    assert [[row["id"] for row in each["found"]] for each in ran.messages("run")] == [ids for _, ids in cases]
    with_cursor = await read(stock.url, query, parameters={"v": json.dumps(cases[0][0])}, cursor=["id"])
    assert [row["id"] for row in with_cursor] == cases[0][1]


@pytest.mark.parametrize(("items", "value"), [(":v", [[1, 2]]), ("1, :v", [])])
async def test_a_list_that_in_cannot_take_is_a_bad_message(stock, items, value):
    flow = per_message(stock.url, f"SELECT id FROM t WHERE id IN ({items})", {"v": "message.v"}, into="found")
    assert "parameter :v" in problems(await run_flow(flow, [{"v": value}]), "run")[0]


@pytest.mark.parametrize("db", SERVERS, indirect=True)
@pytest.mark.parametrize("condition", ["id = :v", "id IN (:v)", "price > :v"])
async def test_text_that_only_starts_like_a_number_matches_no_row(stock, condition):
    query = f"SELECT id FROM t WHERE {condition}"
    flow = per_message(stock.url, query, {"v": "message.v"}, into="found")
    ran = await run_flow(flow, [{"v": "2x"}, {"v": "1,2"}, {"v": "2"}])
    assert ran.messages("run") == [{"v": "2", "found": [{"id": 2}]}]
    assert all("parameter :v" in problem for problem in problems(ran, "run"))
    ran = await run_flow(reading(stock.url, query, parameters={"v": "'2x'"}))
    assert ("parameter :v" in ran.failure.text, ran.messages("read")) == (True, [])


@pytest.mark.parametrize(
    "query",
    [
        *["BEGIN", "/* go */ begin immediate;", "START TRANSACTION", "COMMIT", "END", "ROLLBACK", "ABORT"],
        *["SAVEPOINT a", "RELEASE a", "XA START 'a'", "PREPARE TRANSACTION 'a'", "LOCK TABLES t WRITE"],
        *["SET autocommit = 0", "SET @@foreign_key_checks = 0", "SET search_path = shop", "USE shop"],
    ],
)
def test_a_statement_that_is_meant_for_later_steps_is_refused(query):
    with pytest.raises(ValidationError, match="cannot be a step"):
        RunSql.model_validate({"connection": "db", "query": query})


@pytest.mark.parametrize(
    "query", ["SET GLOBAL max_connections = 9", "START REPLICA", "UPDATE t SET begin = 1"]
)
def test_a_statement_that_only_looks_like_one_is_not(query):
    assert RunSql.model_validate({"connection": "db", "query": query}).query == query


@only("mysql")
async def test_a_procedure_that_leaves_a_transaction_open_fails_the_run(stock):
    stock.run("CREATE PROCEDURE careless() BEGIN START TRANSACTION; DELETE FROM t; END")
    ran = await run_flow(per_message(stock.url, "CALL careless()", {}), [{}])
    assert ("left a transaction open" in ran.failure.text, stock.value("SELECT count(*) FROM t")) == (True, 2)


@only("mysql", "mariadb")
async def test_zero_dates_can_be_filtered(db):
    db.run(
        "CREATE TABLE t (id integer, day date)", "INSERT INTO t VALUES (1, '0000-00-00'), (2, '2027-01-31')"
    )
    query = "SELECT * FROM t WHERE day = '0000-00-00' AND day = :day"
    assert await read(db.url, query, parameters={"day": "'0000-00-00'"}) == [{"id": 1, "day": "0000-00-00"}]


@only("postgresql", "mariadb")
async def test_a_look_up_follows_a_change_of_its_table(db):
    db.run(
        "CREATE TABLE t (id integer)", "INSERT INTO t VALUES (1)", "CREATE TABLE copy (id integer, f float4)"
    )
    find = {
        "url": db.url,
        "query": "SELECT * FROM t WHERE id = :id",
        "parameters": {"id": "1"},
        "into": "rows",
    }
    store = [
        {"name": "each", "split": {"items": "message.rows"}},
        {"name": "w", "writeSql": {"url": db.url, "table": "copy"}},
    ]
    plan = plan_of([{"name": "find", "sql": find}, *store])
    for change in ["ALTER TABLE t ADD f float4 DEFAULT 52.520008", "DELETE FROM copy WHERE f IS NULL"]:
        assert (await plan.run(direct_job(plan, {}), DirectHost({}, {}, None))).failure is None
        db.run(change)
    await plan.close()
    assert db.value("SELECT count(*) FROM t JOIN copy USING (id, f)") == 1


@only("postgresql")
async def test_a_nul_in_a_parameter_is_refused_and_cuts_nothing(stock):
    flow = per_message(stock.url, "DELETE FROM t WHERE sku = :sku", {"sku": "message"})
    assert len(problems(await run_flow(flow, ["a'b\0c"]), "run")) == 1
    assert stock.value("SELECT count(*) FROM t") == 2
