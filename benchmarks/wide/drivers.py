"""Each database's driver, used plainly on the table `orders`: in bulk, and in one transaction."""

import sqlite3
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, closing, suppress
from typing import Any
from urllib.parse import urlsplit

import asyncmy
import asyncpg

from benchmarks.wide.rows import Row, batched

Tuples = Iterable[tuple[Any, ...]]

_UPDATE = (
    "ON CONFLICT (id) DO UPDATE SET "
    "customer = excluded.customer, status = excluded.status, qty = excluded.qty"
)


class PostgreSQL:
    mark = "$1"

    @asynccontextmanager
    async def connect(self, url: str) -> AsyncIterator[None]:
        self._connection = await asyncpg.connect(url)
        yield
        await self._connection.close()

    async def select(self, query: str, *values: Any) -> Iterable[Row]:
        return map(dict, await self._connection.fetch(query, *values))

    async def insert(self, rows: Tuples) -> None:
        await self._connection.copy_records_to_table("orders", records=rows)

    async def upsert(self, rows: Tuples) -> None:
        await self._connection.executemany(f"INSERT INTO orders VALUES ($1, $2, $3, $4) {_UPDATE}", rows)

    async def insert_the_good(self, rows: Tuples) -> None:
        """Commits each row, as a refusal would end a transaction. The server does not sync."""
        for row in rows:
            with suppress(asyncpg.CheckViolationError):
                await self._connection.execute("INSERT INTO orders VALUES ($1, $2, $3, $4)", *row)


class MySQL:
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

    async def insert(self, rows: Tuples, end: str = "") -> None:
        for batch in batched(rows, 5000):
            marks = ", ".join(["%s"] * len(batch[0]))
            await self._cursor.executemany(f"INSERT INTO orders VALUES ({marks}) {end}", batch)

    async def upsert(self, rows: Tuples) -> None:
        changes = "customer = VALUES(customer), status = VALUES(status), qty = VALUES(qty)"
        await self.insert(rows, f"ON DUPLICATE KEY UPDATE {changes}")

    async def insert_the_good(self, rows: Tuples) -> None:
        for row in rows:
            with suppress(asyncmy.OperationalError):
                await self._cursor.execute("INSERT INTO orders VALUES (%s, %s, %s, %s)", row)


class SQLite:
    mark = "?"

    @asynccontextmanager
    async def connect(self, url: str) -> AsyncIterator[None]:
        with closing(sqlite3.connect(urlsplit(url).path[1:])) as self._connection, self._connection:
            self._connection.row_factory = sqlite3.Row
            yield

    async def select(self, query: str, *values: Any) -> Iterable[Row]:
        return map(dict, self._connection.execute(query, values))

    async def insert(self, rows: Tuples, end: str = "") -> None:
        self._connection.executemany(f"INSERT INTO orders VALUES (?, ?, ?, ?) {end}", rows)

    async def upsert(self, rows: Tuples) -> None:
        await self.insert(rows, _UPDATE)

    async def insert_the_good(self, rows: Tuples) -> None:
        for row in rows:
            with suppress(sqlite3.IntegrityError):
                self._connection.execute("INSERT INTO orders VALUES (?, ?, ?, ?)", row)


Driver = PostgreSQL | MySQL | SQLite
