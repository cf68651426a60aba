"""Real libraries meet real failures, and their errors are sorted into outages and the rest."""

import asyncio
import sqlite3
import urllib.request
from contextlib import closing
from urllib.parse import urlsplit

import aiohttp
import asyncmy
import asyncpg
import httpx
import pytest
import requests
import urllib3
from aiohttp import web

from hack.process import free_port
from headrace import BadMessage
from headrace.steps.python.outages import is_misconfiguration, is_outage, retry_after
from tests.support.certificates import loopback_tls
from tests.support.databases import fresh_database


async def get_with_aiohttp(url, timeout):
    async with aiohttp.request("GET", url, timeout=aiohttp.ClientTimeout(timeout)) as reply:
        reply.raise_for_status()
        await reply.read()


def get_with_urllib(url, timeout):
    with urllib.request.urlopen(url, timeout=timeout) as reply:
        reply.read()


CLIENTS = {
    "requests": lambda url, timeout: requests.get(url, timeout=timeout).raise_for_status(),
    "httpx": lambda url, timeout: httpx.get(url, timeout=timeout).raise_for_status(),
    "aiohttp": lambda url, timeout: asyncio.run(get_with_aiohttp(url, timeout)),
    "urllib": get_with_urllib,
    "urllib3": lambda url, timeout: urllib3.request(
        "GET", url, timeout=timeout, retries=urllib3.Retry(0, status_forcelist=[502])
    ),
}


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")


async def error_of(awaitable):
    (outcome,) = await asyncio.gather(awaitable, return_exceptions=True)
    assert isinstance(outcome, Exception)
    return outcome


def get(client, url, timeout=10):
    return error_of(asyncio.to_thread(CLIENTS[client], url, timeout))


async def hang(request):
    await asyncio.Event().wait()


async def hang_up(request):
    request.transport.abort()
    return web.Response()


async def break_off(request):
    request.transport.write(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf")
    request.transport.close()
    return web.Response()


@pytest.mark.parametrize("client", CLIENTS)
async def test_a_server_that_is_down_is_an_outage(site, client):
    assert is_outage(await get(client, f"http://127.0.0.1:{free_port()}"))
    for failure in (hang, hang_up, break_off, 502):
        site.on("/", failure, failure)
        assert is_outage(await get(client, site.url, 0.1 if failure is hang else 10)), failure


@pytest.mark.parametrize("client", ["requests", "httpx", "aiohttp", "urllib"])
async def test_the_status_says_whether_it_is_an_outage(site, client):
    site.on("/", web.Response(status=429, headers={"Retry-After": "7"}), 404, 401)
    errors = [await get(client, site.url) for _ in range(3)]
    assert [is_outage(error) for error in errors] == [True, False, False]
    assert [is_misconfiguration(error) for error in errors] == [False, False, True]
    assert retry_after(errors[0]) == 7


@pytest.mark.parametrize("client", CLIENTS)
async def test_an_untrusted_certificate_or_a_malformed_address_is_no_outage(start_site, tmp_path, client):
    site = await start_site(loopback_tls(tmp_path)[0])
    error = await get(client, site.url)
    assert (is_outage(error), is_misconfiguration(error)) == (False, True)
    assert not is_outage(await get(client, "nonsense://"))


async def connect(address):
    url = urlsplit(address)
    if url.scheme != "mysql":
        connection = await asyncpg.connect(address)
        await connection.execute("SET deadlock_timeout = '20ms'")
        return connection.execute, connection.close
    connection = await asyncmy.connect(
        host=url.hostname, port=url.port, user=url.username, password=url.password, database=url.path[1:]
    )
    return connection.cursor().execute, connection.ensure_closed


@pytest.mark.parametrize("kind", ["postgresql", "mariadb"])
async def test_a_deadlock_is_an_outage_and_a_duplicate_key_is_not(kind):
    with fresh_database(kind) as database:
        database.run("CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1), (2)")
        (first, close_first), (second, close_second) = [await connect(database.url) for _ in range(2)]
        assert not is_outage(await error_of(first("INSERT INTO t VALUES (1)")))
        for number, execute in enumerate([first, second], 1):
            await execute("BEGIN")
            await execute(f"DELETE FROM t WHERE id = {number}")
        crossed = first("DELETE FROM t WHERE id = 2"), second("DELETE FROM t WHERE id = 1")
        outcomes = await asyncio.gather(*crossed, return_exceptions=True)
        await asyncio.gather(close_first(), close_second())
    assert [is_outage(outcome) for outcome in outcomes if isinstance(outcome, Exception)] == [True]
    assert is_outage(
        await error_of(connect(f"{urlsplit(database.url).scheme}://u:p@127.0.0.1:{free_port()}/d"))
    )


def test_a_locked_sqlite_database_is_an_outage(tmp_path):
    with (
        closing(sqlite3.connect(tmp_path / "db")) as one,
        closing(sqlite3.connect(tmp_path / "db", timeout=0)) as other,
    ):
        with pytest.raises(sqlite3.OperationalError) as mistake:
            other.execute("SELECT * FROM nothing_here")
        one.execute("BEGIN EXCLUSIVE")
        with pytest.raises(sqlite3.OperationalError) as locked:
            other.execute("BEGIN EXCLUSIVE")
    assert (is_outage(locked.value), is_outage(mistake.value)) == (True, False)


def test_a_wrapped_outage_counts_unless_the_code_calls_it_a_bad_message():
    wrapped, bad, unrelated = RuntimeError(), BadMessage("no"), KeyError()
    wrapped.__cause__ = bad.__cause__ = unrelated.__context__ = ConnectionResetError()
    errors = [wrapped, ExceptionGroup("tasks", [wrapped]), bad, unrelated]
    assert list(map(is_outage, errors)) == [True, True, False, False]
