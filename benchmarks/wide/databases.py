"""The three SQL steps on each database, beside its driver used plainly: in bulk, and in one transaction."""

import sqlite3
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, closing, contextmanager
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import asyncmy
import asyncpg

from benchmarks.wide.case import Case, Task, chain
from benchmarks.wide.rows import WRITE, Row, batched, orders, read, take_output, write
from tests.support.databases import Database, fresh_database

_TABLE = "CREATE TABLE orders (id bigint PRIMARY KEY, customer text, status text, qty integer)"
_COLUMNS = ("id", "customer", "status", "qty")
_ALL = "SELECT * FROM orders ORDER BY id"
_ONE = "SELECT customer, qty FROM orders WHERE id = "


class _PostgreSQL:
    mark = "$1"

    @asynccontextmanager
    async def connect(self, url: str) -> AsyncIterator[None]:
        self._connection = await asyncpg.connect(url)
        yield
        await self._connection.close()

    async def select(self, query: str, *values: Any) -> Iterable[Row]:
        return map(dict, await self._connection.fetch(query, *values))

    async def insert(self, rows: Iterable[tuple[Any, ...]]) -> None:
        await self._connection.copy_records_to_table("orders", records=rows)


class _MySQL:
    mark = "%s"

    @asynccontextmanager
    async def connect(self, url: str) -> AsyncIterator[None]:
        at = urlsplit(url)
        login = {"user": at.username, "password": at.password, "allow_public_key_retrieval": True}
        connection = await asyncmy.connect(host=at.hostname, port=at.port, database=at.path[1:], **login)
        async with connection.cursor(asyncmy.cursors.DictCursor) as self._cursor:
            yield
        await connection.commit()
        await connection.ensure_closed()

    async def select(self, query: str, *values: Any) -> Iterable[Row]:
        await self._cursor.execute(query, values)
        return await self._cursor.fetchall()

    async def insert(self, rows: Iterable[tuple[Any, ...]]) -> None:
        for batch in batched(rows, 5000):
            await self._cursor.executemany("INSERT INTO orders VALUES (%s, %s, %s, %s)", batch)


class _SQLite:
    mark = "?"

    @asynccontextmanager
    async def connect(self, url: str) -> AsyncIterator[None]:
        with closing(sqlite3.connect(urlsplit(url).path[1:])) as self._connection, self._connection:
            self._connection.row_factory = sqlite3.Row
            yield

    async def select(self, query: str, *values: Any) -> Iterable[Row]:
        return map(dict, self._connection.execute(query, values))

    async def insert(self, rows: Iterable[tuple[Any, ...]]) -> None:
        self._connection.executemany("INSERT INTO orders VALUES (?, ?, ?, ?)", rows)


Driver = _PostgreSQL | _MySQL | _SQLite


@contextmanager
def _table(kind: str, count: int = 0) -> Iterator[Database]:
    """With so many orders in it."""
    with fresh_database(kind) as database:
        database.run(_TABLE)
        for batch in batched(_tuples(count), 5000):
            database.run(f"INSERT INTO orders VALUES {', '.join(map(repr, batch))}")
        yield database


def _tuples(count: int) -> Iterator[tuple[Any, ...]]:
    return ((row["id"], row["customer"], row["status"], row["qty"]) for row in read(orders(count)))


@contextmanager
def _reading(kind: str, driver: Driver, count: int) -> Iterator[Task]:
    async def plain() -> None:
        async with driver.connect(database.url):
            write(await driver.select(_ALL))

    with _table(kind, count) as database:
        yield Task(chain(readSql={"url": database.url, "query": _ALL}, writeFile=WRITE), plain, take_output)


@contextmanager
def _writing(kind: str, driver: Driver, count: int) -> Iterator[Task]:
    async def plain() -> None:
        async with driver.connect(database.url):
            await driver.insert(_tuples(count))

    def collect() -> list[tuple[Any, ...]]:
        rows = database.rows(_ALL)
        database.run("DROP TABLE orders", _TABLE)
        return rows

    with _table(kind) as database:
        steps = chain(
            readFile={"path": str(orders(count))},
            map={"fields": {name: f"message.{name}" for name in _COLUMNS}},
            writeSql={"url": database.url, "table": "orders"},
        )
        yield Task(steps, plain, collect)


@contextmanager
def _looking_up(kind: str, driver: Driver, count: int) -> Iterator[Task]:
    async def plain() -> None:
        async with driver.connect(database.url):
            query, rows = _ONE + driver.mark, read(orders(count))
            write([row | {"found": list(await driver.select(query, row["id"]))} for row in rows])

    with _table(kind, count) as database:
        sql = {
            "url": database.url,
            "query": f"{_ONE}:id",
            "parameters": {"id": "message.id"},
            "into": "found",
        }
        yield Task(chain(readFile={"path": str(orders(count))}, sql=sql, writeFile=WRITE), plain, take_output)


_DRIVERS: list[tuple[str, str, Driver]] = [
    ("postgresql", "asyncpg", _PostgreSQL()),
    ("mysql", "asyncmy", _MySQL()),
    ("mariadb", "asyncmy", _MySQL()),
    ("sqlite", "sqlite3", _SQLite()),
]
_STEPS = [("read", 10_000, _reading), ("write", 10_000, _writing), ("look-up", 500, _looking_up)]

CASES = [
    Case(f"{verb}-{kind}", library, large, partial(prepare, kind, driver))
    for kind, library, driver in _DRIVERS
    for verb, large, prepare in _STEPS
]
