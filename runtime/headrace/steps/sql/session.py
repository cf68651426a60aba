"""What the steps ask of a database. Each driver's errors leave a session as one of three:

- BadMessage: the database refused a value. The session can go on.
- Transient: an outage. `maybe_done` is set if the connection broke with a statement under way.
- StepError: anything else.
"""

import re
import ssl
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network
from itertools import repeat
from typing import Any, ClassVar, Self

import msgspec

from headrace.language.json import dumps
from headrace.spec.query import Query
from headrace.steps.core.errors import BadMessage, StepError, Transient
from headrace.steps.sql.address import Address
from headrace.steps.sql.table import Rows, Table

CONNECT_TIMEOUT = 10
CLOSE_TIMEOUT = 3
SAVEPOINT = "SAVEPOINT headrace"

Values = Mapping[str, Any]
Refused = list[tuple[Rows, str]]  # single rows, each with the database's words


class WriteRefused(StepError):
    """A query that was run to read tried to write."""


def outage(cause: object, *, maybe_done: bool = False) -> Transient:
    summary = "the database is not available"
    return Transient(f"{summary}: {cause}", summary=summary, maybe_done=maybe_done)


@contextmanager
def safe_to_repeat(safe: bool = True) -> Iterator[None]:
    """Lets the default `retry` repeat what a broken connection may have left done."""
    try:
        yield
    except Transient as error:
        error.maybe_done &= not safe
        raise


def failure(cause: str, code: object, kind: type[StepError] = StepError) -> StepError:
    """A database's own words may quote data, so the summary has its code alone."""
    return kind(cause, summary=f"the database refused a statement ({code}); the journal has its words")


def login_refused() -> StepError:
    return StepError.plain(
        "the database refused the login; check the user, the password and the user's rights"
    )


def untrusted(error: ssl.SSLCertVerificationError) -> StepError:
    return StepError.plain(
        f"the database's certificate is not trusted: {error.verify_message}; check the Secret's `ca.crt`"
    )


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
class Found:
    """Rows as the driver gives them."""

    names: list[str]
    rows: Sequence[Sequence[Any]]

    def messages(self) -> list[Any]:
        """Values past the last name are left out."""
        if len(set(self.names)) < len(self.names):
            repeated = next(name for name in self.names if self.names.count(name) > 1)
            raise StepError.plain(f"the query gives two columns named {repeated!r}; rename one with AS")
        messages: list[Any] = as_json(list(map(dict, map(zip, repeat(self.names), self.rows))))
        return messages


def as_json(value: Any) -> Any:
    """Times become ISO 8601 text and bytes base64. Numbers stay as they are."""
    return msgspec.to_builtins(value, builtin_types=(Decimal,), enc_hook=_rare_value)


def _rare_value(value: Any) -> Any:
    if isinstance(value, IPv4Address | IPv4Network | IPv6Address | IPv6Network):
        return str(value)
    raise StepError.plain(
        f"the query gives a {type(value).__name__}, which has no JSON form; cast that column to text"
    )


@dataclass(frozen=True)
class Conflict:
    """What to do with a row whose key is taken, where that is not to fail."""

    key: list[str]
    update: bool


class Session(ABC):
    """One connection, which commits each statement unless `begin` was run."""

    begin: ClassVar[str] = "BEGIN"
    mysql_syntax: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    async def open(cls, address: Address) -> Self: ...

    @abstractmethod
    async def close(self) -> None:
        """Stops a statement that is under way, and drops what was not committed. Never raises."""

    @property
    @abstractmethod
    def alive(self) -> bool: ...

    @abstractmethod
    async def command(self, sql: str) -> None: ...

    @abstractmethod
    async def execute(self, query: Query, values: Values, limit: int) -> Found:
        """Runs any statement. It may stop reading after `limit` rows; at 0 none are wanted."""

    @abstractmethod
    def stream(self, query: Query, values: Values) -> AsyncGenerator[Found, None]:
        """Reads a chunk at a time, and cannot write. A session left halfway must be closed."""

    @abstractmethod
    async def describe(self, table: str) -> Table: ...

    @abstractmethod
    async def insert(self, table: Table, rows: Rows, conflict: Conflict | None) -> int:
        """Returns how many rows were new, which is exact unless the conflicts update."""

    async def load(self, table: Table, batches: Iterable[Rows], conflict: Conflict | None) -> int:
        """As `insert` for each, by a quicker way that may raise BadMessage for good rows."""
        return sum([await self.insert(table, rows, conflict) for rows in batches])

    async def sift(self, table: Table, rows: Rows, conflict: Conflict | None, refused: Refused) -> int:
        """As `insert`, for the rows that are not refused. It needs SAVEPOINT, and moves that on past them."""
        try:
            new = await self.insert(table, rows, conflict)
        except BadMessage as error:
            await self.command(f"ROLLBACK TO {SAVEPOINT}")
            if len(rows) > 1:
                return sum([await self.sift(table, half, conflict, refused) for half in rows.halves()])
            refused.append((rows, str(error)))
            return 0
        await self.command(f"RELEASE {SAVEPOINT}")
        await self.command(SAVEPOINT)
        return new

    async def column_at_fault(self, row: Rows) -> str | None:
        """Why a column refuses the one row, if the database's errors do not say which."""
        return None

    @abstractmethod
    def as_time(self, value: str) -> str:
        """An expression by which ISO 8601 text sorts in the order of time, whatever its offset."""

    def quote(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def qualified(self, table: str) -> str:
        return ".".join(map(self.quote, name_parts(table)))

    def listed(self, names: list[str]) -> str:
        return ", ".join(map(self.quote, names))

    def on_conflict(self, rows: Rows, conflict: Conflict | None) -> str:
        if conflict is None:
            return ""
        changed = [self.quote(name) for name in rows.names if conflict.update and name not in conflict.key]
        changes = ", ".join(f"{name} = excluded.{name}" for name in changed)
        action = f"UPDATE SET {changes}" if changes else "NOTHING"
        return f"ON CONFLICT ({self.listed(conflict.key)}) DO {action}"
