"""What an error of PostgreSQL means for a run."""

from collections.abc import Iterator
from contextlib import contextmanager

import asyncpg

from headrace.language.json import JsonError
from headrace.steps.core.errors import BadMessage, StepError
from headrace.steps.sql import session

# By the start of the SQLSTATE.
_BAD_VALUE = ("21000", "22", "23", "44", "54000", "P0001")
_CONNECTION_LOST = ("08", "57P01", "57P02", "57P05", "40003", "25P03")
_TRY_LATER = ("40", "53", "55P03", "57014", "57P03", "58")
_READ_ONLY = "25006"


@contextmanager
def translated(*, connected: bool = True, reading: bool = False) -> Iterator[None]:
    try:
        yield
    except asyncpg.PostgresError as error:
        state = error.sqlstate or ""
        cause = "; ".join(filter(None, [error.message or str(error), _detail(error), error.hint]))
        if state.startswith(_BAD_VALUE) and connected:
            raise BadMessage(cause) from None
        if state.startswith(_CONNECTION_LOST):
            raise session.outage(cause, maybe_done=connected) from None
        if state == _READ_ONLY and reading:
            raise session.failure(cause, state, session.WriteRefused) from None
        if state.startswith((*_TRY_LATER, _READ_ONLY)):  # During a failover the address leads to a standby.
            raise session.outage(cause) from None
        raise (session.login_refused() if state.startswith("28") else session.failure(cause, state)) from None
    except (UnicodeError, JsonError) as error:
        raise BadMessage(str(error)) from None
    except asyncpg.UnsupportedClientFeatureError as error:
        raise StepError.plain(f"{error.args[0]}; cast that column to text") from None
    except (OSError, asyncpg.InterfaceError, asyncpg.InternalClientError) as error:
        raise session.outage(str(error) or "timed out", maybe_done=connected) from None


def _detail(error: asyncpg.PostgresError) -> str | None:
    """That of a key names the columns; the others repeat the whole row."""
    if isinstance(error, asyncpg.IndeterminateDatatypeError):
        return "give it one, as in :name::text"
    return error.detail if error.sqlstate in ("23503", "23505", "23P01") else None
