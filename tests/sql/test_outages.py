import asyncio
from contextlib import closing

import pytest
import uvloop

from hack.process import free_port
from headrace.steps.core.errors import Transient
from headrace.steps.sql.address import Address
from headrace.steps.sql.postgresql import Driver
from tests.support.databases import SERVERS, Database, Server
from tests.support.flows import run_flow
from tests.support.relay import relay_to
from tests.support.sql import numbers, only, read, reading, write

QUICK = {"attempts": 2, "interval": "10ms"}
ROWS = [{"id": n} for n in range(2500)]


@pytest.fixture
async def relay(db):
    db.run("CREATE TABLE t (id integer PRIMARY KEY)")
    async with relay_to(db.url) as relay:
        relay.url += "?ssl-mode=DISABLED" * (db.kind == "mysql")  # The relay must read what passes.
        yield relay


async def test_a_database_that_stops_halfway_fails_the_run_and_no_row(tmp_path):
    source = tmp_path / "source.db"
    with closing(Database("sqlite", f"sqlite:///{source}")) as origin:
        origin.run(f"CREATE TABLE t AS SELECT n AS id FROM {numbers(3000)}")
    server, state = Server("postgresql", tmp_path), {}
    with server, server.database() as db:
        db.run(
            "CREATE FUNCTION hang_at(id int) RETURNS bool RETURN id <> 1500 OR pg_sleep(200) IS NULL",
            "CREATE TABLE t (id int PRIMARY KEY CONSTRAINT hang CHECK (hang_at(id)))",
        )
        flow = [
            *reading(origin.url, cursor=["id"]),
            {"name": "write", "writeSql": {"url": db.url, "table": "t", "retry": QUICK}},
            {"name": "bad", "from": ["write.errors"], "log": {"text": "{{message.error}}"}},
        ]
        running = asyncio.create_task(run_flow(flow, state=state, sample=0))
        while not db.value("SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"):
            assert not running.done()
            await asyncio.sleep(0.02)
        server.process.kill()
        ran = await running
        assert (ran.failure.kind, ran.step("bad")["in"], ran.step("write")["out"], state) == (
            "Transient",
            0,
            1000,
            {},
        )

        server.process.start()
        db.reconnect()
        db.run("ALTER TABLE t DROP CONSTRAINT hang")
        ran = await run_flow(flow, state=state, sample=0)
        assert (ran.failure, ran.step("write")["ignored"], db.value("SELECT count(*) FROM t")) == (
            None,
            1000,
            3000,
        )


@only(*SERVERS)
async def test_a_write_that_was_cut_off_is_tried_again_in_place(db, relay):
    relay.lose_answer_to(b"BEGIN", skip=1)
    ran = await write(relay.url, ROWS, onConflict="Fail")
    assert (ran.failure, ran.step("write")["errors"], relay.connections) == (None, 0, 2)
    assert db.value("SELECT count(*) FROM t") == len(ROWS)


@only("postgresql")
def test_a_server_that_hangs_up_while_rows_wait_to_be_sent_is_an_outage(db):
    """The rows are more than a socket holds, and the event loop is the one that workers use."""
    db.run("CREATE TABLE t (note text CHECK (pg_terminate_backend(pg_backend_pid())))")

    async def send():
        session = await Driver.open(Address("postgresql", db.url))
        table = await session.describe("t")
        await session.load(table, table.rows([{"note": "x" * 20_000}] * 3000, {}), None)

    with pytest.raises(Transient):
        uvloop.run(asyncio.wait_for(send(), 120))


@only(*SERVERS)
@pytest.mark.parametrize("retry", [None, QUICK])
async def test_a_commit_with_no_answer_never_makes_its_own_rows_conflicts(db, relay, retry):
    relay.lose_answer_to(b"COMMIT\0" if db.kind == "postgresql" else b"\3COMMIT", skip=1)
    ran = await write(relay.url, ROWS, onConflict="Fail", retry=retry)
    assert (ran.failure.kind, ran.step("write")["errors"]) == ("Transient", 0)


@only("postgresql")
async def test_a_commit_with_no_answer_is_repeated_where_keys_make_that_harmless(db, relay):
    relay.lose_answer_to(b"COMMIT\0")
    assert (await write(relay.url, ROWS)).failure is None
    assert (db.value("SELECT count(*) FROM t"), relay.connections) == (len(ROWS), 2)


@only("mariadb")
@pytest.mark.parametrize(("retry", "times"), [(None, 1), (QUICK, 2)])
async def test_a_statement_with_no_answer_is_repeated_only_where_retry_is_written(db, relay, retry, times):
    db.run("INSERT INTO t VALUES (0)")
    relay.lose_answer_to(b"UPDATE t")
    ran = await run_flow(
        [{"name": "add", "sql": {"url": relay.url, "query": "UPDATE t SET id = id + 1", "retry": retry}}]
    )
    assert (db.value("SELECT id FROM t"), ran.failure is None) == (times, retry is not None)


@only(*SERVERS)
async def test_a_read_is_tried_again_until_its_first_row(db, relay):
    db.run("INSERT INTO t VALUES (1)")
    relay.lose_answer_to(b"SELECT * FROM t")
    assert (await read(relay.url, retry=QUICK), relay.connections) == ([{"id": 1}], 2)


@only("postgresql")
async def test_a_read_that_was_cut_off_after_that_repeats_no_row(db, relay):
    db.run(f"INSERT INTO t SELECT n FROM {numbers(2500)}")
    relay.lose_answer_to(b"COMMIT")
    ran = await run_flow(reading(relay.url, retry=QUICK), sample=0)
    assert (ran.failure.kind, ran.step("read")["out"]) == ("Transient", 2500)


@pytest.mark.parametrize("scheme", ["postgresql", "mysql"])
async def test_no_server_is_an_outage(scheme):
    ran = await write(f"{scheme}://me@127.0.0.1:{free_port()}/db", ROWS, retry=QUICK)
    assert (ran.failure.kind, ran.step("write")["errors"]) == ("Transient", 0)


@only("postgresql")
async def test_a_lock_that_is_not_given_in_time_is_an_outage(db):
    db.run("CREATE TABLE t (id integer)", "BEGIN", "LOCK TABLE t")
    ran = await write(f"{db.url}?lock_timeout=20ms", ROWS, retry=QUICK)
    assert (ran.failure.kind, ran.step("write")["errors"]) == ("Transient", 0)
