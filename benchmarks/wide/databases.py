"""The three SQL steps on each database, beside its driver."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import date, datetime
from decimal import Decimal
from functools import partial
from typing import Any

from benchmarks.wide.case import Case, Steps, Task, chain
from benchmarks.wide.drivers import Driver, MySQL, PostgreSQL, SQLite, Tuples
from benchmarks.wide.rows import WRITE, Row, batched, orders, read, take_output, write
from benchmarks.wide.shapes import SHAPES, Shape, shaped
from tests.support.databases import Database, fresh_database

_TABLE = "CREATE TABLE orders (id bigint PRIMARY KEY, customer text, status text, qty integer)"
_COLUMNS = ("id", "customer", "status", "qty")
_ALL = "SELECT * FROM orders ORDER BY id"
_ONE = "SELECT customer, qty FROM orders WHERE id = "
_REFUSING = _TABLE.replace("qty integer", "qty integer CHECK (qty > 1)")  # about one order in twenty
_PARSERS: dict[str, Callable[[str], Any]] = {
    "decimal(20, 4)": Decimal,
    "timestamp(6)": datetime.fromisoformat,
    "date": date.fromisoformat,
}


@contextmanager
def _table(kind: str, count: int = 0, create: str = _TABLE) -> Iterator[Database]:
    with fresh_database(kind) as database:
        _fill(database, count, create)
        yield database


def _fill(database: Database, count: int, create: str) -> None:
    """Makes the table, with so many orders in it."""
    database.run(create)
    for batch in batched(_tuples(count), 5000):
        database.run(f"INSERT INTO orders VALUES {', '.join(map(repr, batch))}")


def _take_rows(database: Database, count: int = 0, create: str = _TABLE) -> list[tuple[Any, ...]]:
    rows = database.rows(_ALL)
    database.run("DROP TABLE orders")
    _fill(database, count, create)
    return rows


def _tuples(count: int) -> Tuples:
    return ((row["id"], row["customer"], row["status"], row["qty"]) for row in read(orders(count)))


def _storing(database: Database, count: int, **settings: str) -> Steps:
    return chain(
        readFile={"path": str(orders(count))},
        map={"fields": {name: f"message.{name}" for name in _COLUMNS}},
        writeSql={"url": database.url, "table": "orders", **settings},
    )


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

    with _table(kind) as database:
        yield Task(_storing(database, count), plain, partial(_take_rows, database))


@contextmanager
def _upserting(kind: str, driver: Driver, count: int) -> Iterator[Task]:
    """Half of the rows are there already."""

    async def plain() -> None:
        async with driver.connect(database.url):
            await driver.upsert(_tuples(count))

    with _table(kind, count // 2) as database:
        steps = _storing(database, count, onConflict="Update")
        yield Task(steps, plain, partial(_take_rows, database, count // 2))


@contextmanager
def _sifting(kind: str, driver: Driver, count: int) -> Iterator[Task]:
    async def plain() -> None:
        async with driver.connect(database.url):
            await driver.insert_the_good(_tuples(count))

    with _table(kind, create=_REFUSING) as database:
        aside = {"name": "refused", "from": ["writesql.errors"], "filter": {"when": "false"}}
        yield Task(
            [*_storing(database, count), aside], plain, partial(_take_rows, database, create=_REFUSING)
        )


@contextmanager
def _writing_shape(kind: str, driver: Driver, shape: Shape, count: int) -> Iterator[Task]:
    def parsed(row: Row) -> tuple[Any, ...]:
        for name, parse in parsers.items():
            row[name] = row[name] and parse(row[name])
        return tuple(row.values())

    async def plain() -> None:
        async with driver.connect(database.url):
            await driver.insert(map(parsed, read(source)))

    # asyncpg takes no text for a number or a time.
    parsers = {
        name: _PARSERS[type] for name, type in shape.columns if type in _PARSERS and kind == "postgresql"
    }
    source = shaped(shape, count)
    create = f"CREATE TABLE orders (id bigint PRIMARY KEY, {', '.join(map(' '.join, shape.columns))})"
    if kind == "mysql":  # Its `timestamp` would read the plain code's times in the server's zone.
        create = create.replace("timestamp", "datetime")
    with _table(kind, create=create) as database:
        steps = chain(readFile={"path": str(source)}, writeSql={"url": database.url, "table": "orders"})
        yield Task(steps, plain, partial(_take_rows, database, create=create))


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
    ("postgresql", "asyncpg", PostgreSQL()),
    ("mysql", "asyncmy", MySQL()),
    ("mariadb", "asyncmy", MySQL()),
    ("sqlite", "sqlite3", SQLite()),
]
_STEPS = [
    ("read", 10_000, _reading),
    ("write", 10_000, _writing),
    ("upsert", 10_000, _upserting),
    ("bad-rows", 1_000, _sifting),
    ("look-up", 500, _looking_up),
]

CASES = [
    Case(f"{verb}-{kind}", library, large, partial(prepare, kind, driver))
    for kind, library, driver in _DRIVERS
    for verb, large, prepare in _STEPS
] + [
    Case(f"write-{kind}-{shape.name}", library, shape.large, partial(_writing_shape, kind, driver, shape))
    for kind, library, driver in _DRIVERS[:2]
    for shape in SHAPES
]
