"""What an error of PostgreSQL means for a run."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import psycopg
from psycopg.pq import DiagnosticField
from psycopg.pq.abc import PGresult

from headrace.language.json import JsonError
from headrace.steps.core.errors import BadMessage, StepError
from headrace.steps.sql import session

# By the start of the SQLSTATE.
_BAD_VALUE = ("21000", "22", "23", "44", "54000", "P0001")
_CONNECTION_LOST = ("08", "57P01", "57P02", "57P05", "40003", "25P03")
_TRY_LATER = ("40", "53", "55P03", "57014", "57P03", "58")
_READ_ONLY = "25006"
_UNKNOWN_TYPE = "42P18"
_KEY_VIOLATIONS = ("23503", "23505", "23P01")

# libpq gives no SQLSTATE for a failure to connect.
_UNTRUSTED = re.compile(r"certificate verify failed|signature failure|does not match host name")
_LOGIN_REFUSED = re.compile(
    r"authentication failed|pg_hba|no password supplied|role .* (not exist|not permitted)"
)
_MISCONFIGURED = re.compile(
    r"invalid .*(value|option|port|version)|channel binding|authentication method|weak sslmode|private key"
    r"|certificate"
    r"|database .* does not exist|no such database|permission denied for|parameter|could not match"
)


class ServerError(Exception):
    def __init__(self, result: PGresult) -> None:
        def field(name: DiagnosticField) -> str:
            return (result.error_field(name) or b"").decode(errors="replace")

        self.state = field(DiagnosticField.SQLSTATE) or _CONNECTION_LOST[0]  # libpq's own errors have none.
        # The detail of a key violation names the columns. Others repeat the whole row.
        detail = field(DiagnosticField.MESSAGE_DETAIL) if self.state in _KEY_VIOLATIONS else ""
        hint = "give it one, as in :name::text" if self.state == _UNKNOWN_TYPE else ""
        message = field(DiagnosticField.MESSAGE_PRIMARY) or result.get_error_message()
        super().__init__(
            "; ".join(filter(None, [message, detail, hint or field(DiagnosticField.MESSAGE_HINT)]))
        )


@contextmanager
def translated(*, reading: bool = False) -> Iterator[None]:
    try:
        yield
    except ServerError as error:
        state, cause = error.state, str(error)
        if state.startswith(_BAD_VALUE):
            raise BadMessage(cause) from None
        if state.startswith(_CONNECTION_LOST):
            raise session.outage(cause, maybe_done=True) from None
        if state == _READ_ONLY and reading:
            raise session.failure(cause, state, session.WriteRefused) from None
        if state.startswith((*_TRY_LATER, _READ_ONLY)):  # During a failover the address leads to a standby.
            raise session.outage(cause) from None
        raise session.failure(cause, state) from None
    except (UnicodeError, JsonError) as error:
        raise BadMessage(str(error)) from None
    except psycopg.OperationalError as error:
        raise session.outage(_one_line(error), maybe_done=True) from None


def connect_failure(error: psycopg.Error) -> StepError:
    """Any failure that is not recognized counts as an outage."""
    cause = _one_line(error)
    words = re.sub(r"\"[^\"]*\"|host: '[^']*'", '""', cause)  # A name must not be taken for a cause.
    if found := _UNTRUSTED.search(words):
        return session.untrusted(found[0])
    if "server does not support SSL" in cause:
        return session.no_tls("allow a plain connection with `sslmode=disable` and no `ca.crt`")
    if _LOGIN_REFUSED.search(words):
        return session.login_refused()
    if _MISCONFIGURED.search(words) or isinstance(error, psycopg.ProgrammingError):
        return StepError(f"the address is wrong: {cause}", summary="the address is wrong")
    return session.outage(cause)


def wants_clear_password(error: psycopg.Error) -> bool:
    return "server requested a cleartext password" in str(error)


def _one_line(error: psycopg.Error) -> str:
    return " ".join(str(error).split())
