import asyncio
import subprocess
import sys
from contextlib import asynccontextmanager

import msgspec
import pytest

from headrace.engine.direct import DirectHost, direct_job
from headrace.steps.sql.pool import MOST_SESSIONS
from tests.support.databases import PASSWORD, SERVERS, USER, fresh_database
from tests.support.flows import plan_of, run_flow
from tests.support.relay import relay_to
from tests.support.sql import only, reading, statement


@asynccontextmanager
async def lasting_plan(flow):
    plan = plan_of(flow)
    yield plan
    await plan.close()


@only(*SERVERS)
async def test_a_secret_gives_the_server_and_the_login_and_the_step_the_database(db):
    base, _, name = db.url.replace(f"{USER}:{PASSWORD}@", "").rpartition("/")
    secret = {"uri": base, "username": USER, "password": PASSWORD + "\n"}
    ran = await run_flow(
        statement("CREATE TABLE t (id int)", connection="db", url=name), secrets={"db": secret}
    )
    assert (ran.failure, db.rows("SELECT * FROM t")) == (None, [])


async def test_a_changed_secret_applies_to_the_next_run(db):
    secrets = {"db": {"url": db.url}}
    host = DirectHost(secrets, {}, None)
    async with lasting_plan(statement("CREATE TABLE t (id int)", connection="db")) as plan:
        assert (await plan.run(direct_job(plan), host)).failure is None
        with fresh_database(db.kind) as other:
            secrets["db"] = {"url": other.url}
            assert (await plan.run(direct_job(plan), host)).failure is None
            assert other.rows("SELECT * FROM t") == []


@only("postgresql", "mariadb")
async def test_many_runs_share_a_few_connections(db):
    async with relay_to(db.url) as relay, lasting_plan(statement("SELECT 1", url=relay.url)) as plan:
        host = DirectHost({}, {}, None)
        results = await asyncio.gather(*(plan.run(direct_job(plan), host) for _ in range(50)))
    assert {result.failure for result in results} == {None}
    assert relay.connections <= MOST_SESSIONS


@only("postgresql", "mysql")
@pytest.mark.parametrize("password", ["wrong-word", "wrong/word", "wrong#word", "1234/wrong-word"])
async def test_a_refused_login_fails_the_run_and_shows_no_credentials(db, password):
    secrets = {"db": {"url": db.url.replace(PASSWORD, password)}}
    ran = await run_flow(statement("SELECT 1", connection="db"), secrets=secrets)
    assert ran.failure.kind == "Permanent" and "password" in ran.failure.summary
    output = msgspec.json.encode([ran.record, ran.failure]).decode()
    assert "wrong" not in output and USER not in output


async def test_sqlite_stays_on_the_queues_volumes(tmp_path):
    volume = tmp_path / "volume"
    volume.mkdir()
    (volume / "link").symlink_to(tmp_path)
    for path in ["../out.db", "link/out.db", "%2E%2E/out.db"]:
        ran = await run_flow(
            statement("CREATE TABLE t (id)", url=f"sqlite:///{volume}/{path}"), roots=[volume]
        )
        assert "outside the queue's volumes" in ran.failure.text
    for query in [f"ATTACH '{tmp_path}/out.db' AS other", f"VACUUM INTO '{tmp_path}/out.db'"]:
        ran = await run_flow(statement(query, url=f"sqlite:///{volume}/in.db"), roots=[volume])
        assert "authoriz" in ran.failure.text
    assert (
        await run_flow(statement("VACUUM", url=f"sqlite:///{volume}/in.db"), roots=[volume])
    ).failure is None
    assert list(tmp_path.iterdir()) == [volume]


async def test_reading_makes_no_sqlite_file(tmp_path):
    ran = await run_flow(reading(f"sqlite:///{tmp_path}/typo.db"))
    assert "there is no" in ran.failure.text
    assert list(tmp_path.iterdir()) == []


def test_a_driver_is_loaded_only_when_it_is_used(tmp_path):
    flow = statement("SELECT 1", url=f"sqlite:///{tmp_path}/a.db")
    script = (
        "import asyncio, sys; from tests.support.flows import run_flow;"
        f"asyncio.run(run_flow({flow})); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"sqlite3", "psycopg", "asyncmy"}.intersection(loaded) == {"sqlite3"}
