"""Flows that talk to a database, for the tests of the SQL steps and their examples."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import pytest

from tests.support.databases import Database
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


def write_secrets(folder: Path, **databases: Database) -> Path:
    """A manifest with a connection, under each name, to its database."""
    secrets = [
        {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": name},
            "stringData": {"url": database.url},
        }
        for name, database in databases.items()
    ]
    (path := folder / "secrets.yaml").write_text("\n---\n".join(map(json.dumps, secrets)))
    return path


def run_directly(example: Path, secrets: Path, *options: str | Path) -> dict[str, Any]:
    """The steps, by name, of an example's run through the real `headrace test -f`."""
    command = [sys.executable, "-m", "headrace.cli", "test", "-f", example / "flow.yaml", "-f", secrets]
    done = subprocess.run([*command, *options, "-o", "json"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return {step["name"]: step for step in json.loads(done.stdout)["steps"]}
