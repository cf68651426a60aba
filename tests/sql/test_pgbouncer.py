import asyncio
from contextlib import closing

import pytest

from headrace.engine.direct import DirectHost, direct_job
from tests.support.databases import POOLERS, Database
from tests.support.flows import plan_of, run_flow
from tests.support.sql import only, problems, read, statement, write
from tests.support.waiting import eventually

pytestmark = only(*POOLERS)
SETTINGS = "SELECT current_setting('IntervalStyle') AS style, current_setting('search_path') AS path"


async def test_many_runs_at_once_write_and_look_up(db):
    """Three steps want 30 connections, and PgBouncer has 20. In session mode idle ones must close."""
    db.run("CREATE TABLE t (id integer PRIMARY KEY, at timestamptz)")
    look_up = statement(
        "SELECT at FROM t WHERE id = :id", url=db.url, parameters={"id": "message.id"}, into="found"
    )
    check = {"name": "check", "filter": {"when": "message.found[0].at == '2027-01-31T09:30:00Z'"}}
    tally = {"name": "tally", "sql": {"url": db.url, "query": "INSERT INTO checked DEFAULT VALUES"}}
    db.run("CREATE TABLE checked ()")
    plan = plan_of([{"name": "write", "writeSql": {"url": db.url, "table": "t"}}, *look_up, check, tally])
    jobs = [direct_job(plan, {"id": n, "at": "2027-01-31T09:30:00"}) for n in range(100)]
    for wave in (jobs[:3], jobs[3:]):
        results = await asyncio.gather(*(plan.run(job, DirectHost({}, {}, None)) for job in wave))
        assert [result.failure for result in results if result.failure] == []
    await plan.close()
    assert db.value("SELECT count(*) FROM checked") == 100


async def test_the_settings_hold_in_every_step_and_reach_no_other_client(db):
    db.run("CREATE SCHEMA shop", "CREATE TABLE shop.t (id integer CHECK (id > 0))")
    url, ours = f"{db.url}?search_path=shop", [{"style": "iso_8601", "path": "shop"}]
    assert len(problems(await write(url, [{"id": 1}, {"id": 0}]))) == 1
    assert await read(url, SETTINGS) == ours
    assert (await run_flow(statement(SETTINGS, url=url, into="rows"), {})).messages("run") == [{"rows": ours}]
    with closing(Database("postgresql", db.url)) as other:
        assert other.rows(SETTINGS) == [("postgres", '"$user", public')]


@pytest.mark.parametrize("query", ["VACUUM t", "CREATE INDEX CONCURRENTLY ON t (id)", "CALL commits()"])
async def test_a_statement_that_allows_no_transaction_runs(db, query):
    db.run(
        "CREATE TABLE t (id integer)", "CREATE PROCEDURE commits() LANGUAGE plpgsql AS 'BEGIN COMMIT; END'"
    )
    assert (await run_flow(statement(query, url=db.url))).failure is None


async def test_the_timeout_ends_a_statement_on_the_server_too(db):
    ran = await run_flow({"steps": statement("SELECT pg_sleep(200)", url=db.url), "timeout": "1s"})
    assert "timeout" in ran.failure.text
    running = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    await eventually(lambda: not db.rows(running), "the statement to end")
