"""The interface of a database connection. It raises one of three errors, whatever the driver:

- BadMessage: the database refused a value. The session can go on.
- Transient: an outage. `maybe_done` is set if the connection broke with a statement under way.
- StepError: anything else.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, Self

from headrace.language.json import dumps
from headrace.spec.query import Query
from headrace.steps.core.errors import BadMessage, StepError, Transient
from headrace.steps.sql.address import Address
from headrace.steps.sql.result import Result
from headrace.steps.sql.table import Rows, Table

CONNECT_TIMEOUT = 10
CLOSE_TIMEOUT = 3
SAVEPOINT = "SAVEPOINT headrace"

Values = Mapping[str, Any]
Refused = list[tuple[Rows, str]]  # single rows, each with the database's error


class WriteRefused(StepError):
    """A query that was run to read tried to write."""


def outage(cause: object, *, maybe_done: bool = False) -> Transient:
    summary = "the database is not available"
    return Transient(f"{summary}: {cause}", summary=summary, maybe_done=maybe_done)


@contextmanager
def safe_to_repeat(safe: bool = True) -> Iterator[None]:
    """Lets the default `retry` repeat the work, even if it may be done when the connection breaks."""
    try:
        yield
    except Transient as error:
        error.maybe_done &= not safe
        raise


def failure(cause: str, code: object, kind: type[StepError] = StepError) -> StepError:
    """A database's error may quote data, so the summary has only its code."""
    return kind(cause, summary=f"the database refused a statement ({code}); the journal has its words")


def login_refused() -> StepError:
    return StepError.plain(
        "the database refused the login; check the user, the password and the user's rights"
    )


def untrusted(cause: str) -> StepError:
    return StepError.plain(f"the database's certificate is not trusted: {cause}; check the Secret's `ca.crt`")


def no_tls(remedy: str) -> StepError:
    return StepError.plain(f"the database offers no TLS; turn it on there, or {remedy}")


def name_parts(table: str) -> list[str]:
    """Splits `schema.table`. A part in quotes may hold a dot."""
    return [
        quoted or ticked or bare for quoted, ticked, bare in re.findall(r'"([^"]+)"|`([^`]+)`|([^.]+)', table)
    ]


def simple(value: Any) -> Any:
    """A parameter for a database that has no lists or objects: they go as JSON text."""
    return dumps(value).decode() if isinstance(value, list | dict) else value


def no_such_table(name: str) -> StepError:
    return StepError.plain(f"there is no table {name!r}; create it, or correct `table`")


@dataclass(frozen=True)
class Conflict:
    """What to do with a row whose key is taken, where that is not to fail."""

    key: list[str]
    update: bool

    def changes(self, rows: Rows) -> list[str]:
        """The columns to set in the row that has the key."""
        columns = rows.columns if self.update else []
        return [column.name for column in columns if column.updatable and column.name not in self.key]


def rule_for(table: Table, rows: Rows, conflict: Conflict | None) -> Conflict | None:
    """A row that names no key is new: if the key that it gets is taken, it must not replace another row."""
    return conflict if conflict and table.identifies(rows, conflict.key) else None


class Session(ABC):
    """One connection, which commits each statement unless `begin` was run."""

    mysql_syntax: ClassVar[bool] = False

    location: str  # tells this database from others, whoever logs in
    idle_seconds = 60.0  # how long it is kept with no work

    @classmethod
    @abstractmethod
    async def open(cls, address: Address) -> Self: ...

    @abstractmethod
    async def close(self) -> None:
        """Stops a statement that is under way, and drops what was not committed. Never raises."""

    @property
    @abstractmethod
    def alive(self) -> bool: ...

    @property
    @abstractmethod
    def in_transaction(self) -> bool: ...

    @abstractmethod
    async def command(self, sql: str) -> None: ...

    async def begin(self) -> None:
        await self.command("BEGIN")

    @abstractmethod
    async def execute(self, query: Query, values: Values, limit: int) -> Result:
        """Runs any statement. It may stop reading after `limit` rows; at 0 none are wanted."""

    @abstractmethod
    def stream(self, query: Query, values: Values) -> AsyncGenerator[Result, None]:
        """Reads a chunk at a time, and cannot write. A session left halfway must be closed."""

    @abstractmethod
    async def describe(self, table: str) -> Table: ...

    @abstractmethod
    async def insert(self, table: Table, rows: Rows, conflict: Conflict | None) -> int:
        """Returns how many rows were new. The count is exact unless the conflict rule is to update."""

    async def load(self, table: Table, batches: Iterable[Rows], conflict: Conflict | None) -> int:
        """Inserts the batches. A driver may take a quicker way that raises BadMessage for good rows too."""
        return sum([await self.insert(table, rows, rule_for(table, rows, conflict)) for rows in batches])

    async def insert_valid(
        self, table: Table, rows: Rows, conflict: Conflict | None, refused: Refused
    ) -> int:
        """As `insert`, but adds bad rows to `refused`. Needs SAVEPOINT, and moves it past the new rows."""
        try:
            new = await self.insert(table, rows, conflict)
        except BadMessage as error:
            await self.command(f"ROLLBACK TO {SAVEPOINT}")
            if len(rows) > 1:
                return sum(
                    [await self.insert_valid(table, half, conflict, refused) for half in rows.halves()]
                )
            refused.append((rows, str(error)))
            return 0
        await self.command(f"RELEASE {SAVEPOINT}")
        await self.command(SAVEPOINT)
        return new

    async def explain_refusal(self, table: Table, row: Rows, error: str) -> str:
        """Adds the cause to the error of one refused row, where the database leaves that out."""
        return error

    @abstractmethod
    def as_time(self, value: str) -> str:
        """An expression by which ISO 8601 text sorts in the order of time, whatever its offset."""

    def as_bound(self, value: str, sample: Any) -> str | None:
        """An expression to read in place of `value`, if a value like `sample` would compare wrongly with it.

        Where the expression gives NULL, `value` itself serves.
        """
        return None

    def quote(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def qualified(self, table: str) -> str:
        return ".".join(map(self.quote, name_parts(table)))

    def listed(self, names: list[str]) -> str:
        return ", ".join(map(self.quote, names))

    def on_conflict(self, rows: Rows, conflict: Conflict | None) -> str:
        if conflict is None:
            return ""
        changed = map(self.quote, conflict.changes(rows))
        changes = ", ".join(f"{name} = excluded.{name}" for name in changed)
        action = f"UPDATE SET {changes}" if changes else "NOTHING"
        return f"ON CONFLICT ({self.listed(conflict.key)}) DO {action}"
