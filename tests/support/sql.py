"""Flows of one SQL step, for tests that use the fixture `db`."""

from typing import Any

import pytest

from tests.support.flows import Ran, run_flow


def writing(url: str, **settings: Any) -> dict[str, Any]:
    """Writes the job's list to the table `t`, and goes on past bad messages."""
    return {
        "steps": [
            {"name": "rows", "split": {"items": "message"}},
            {"name": "write", "writeSql": {"url": url, "table": "t"} | settings},
        ],
        "onError": {"policy": "Ignore"},
    }


async def write(url: str, rows: list[Any], **settings: Any) -> Ran:
    return await run_flow(writing(url, **settings), rows, sample=0)


def problems(ran: Ran, step: str = "write") -> list[str]:
    return [bad["error"] for bad in ran.step(step)["badMessages"]]


def reading(url: str, query: str = "SELECT * FROM t", **settings: Any) -> list[dict[str, Any]]:
    return [{"name": "read", "readSql": {"url": url, "query": query} | settings}]


async def read(url: str, query: str = "SELECT * FROM t", state: Any = None, **settings: Any) -> list[Any]:
    ran = await run_flow(reading(url, query, **settings), state=state)
    assert ran.failure is None, ran.failure
    return ran.messages("read")


def numbers(count: int) -> str:
    """A subquery whose column `n` runs from 1 to `count`, in words that every database knows."""
    digits = "(" + " UNION ALL ".join(f"SELECT {digit} AS d" for digit in range(10)) + ")"
    places = range(len(str(count - 1)))
    value = " + ".join(f"d{place}.d * {10**place}" for place in places)
    tables = ", ".join(f"{digits} AS d{place}" for place in places)
    return f"(SELECT 1 + {value} AS n FROM {tables} WHERE {value} < {count}) AS numbers"


def only(*kinds: str) -> pytest.MarkDecorator:
    """Runs a test with these kinds of `db` alone."""
    return pytest.mark.parametrize("db", kinds, indirect=True)


def statement(query: str, **settings: Any) -> list[dict[str, Any]]:
    return [{"name": "run", "sql": {"query": query} | settings}]


async def copy(url: str, source: str, target: str, *between: dict[str, Any]) -> None:
    write = {"name": "write", "writeSql": {"url": url, "table": target}}
    ran = await run_flow([*reading(url, f"SELECT * FROM {source}"), *between, write], sample=0)
    assert ran.failure is None, ran.failure.text
