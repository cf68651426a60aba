"""What an error of MySQL means for a run."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager

import asyncmy

from headrace.language.json import JsonError
from headrace.steps.core.errors import BadMessage, StepError
from headrace.steps.sql import session

_BAD_VALUE_STATES = ("22", "23", "45")
_BAD_VALUE = {1265, 1364, 1366, 1411, 1525, 1526, 3140, 3819}
_AMBIGUOUS_COLUMN = 1052  # has the state of a bad value
_CONNECTION_LOST = {0, 1053, 1152, 1158, 1159, 1160, 1161, 1927, 2006, 2013, 2014, 2055, 4031}
_TRY_LATER = {1021, 1040, 1047, 1114, 1203, 1205, 1213, 1226, 1290, 1317, 1836, 1969, 2002, 2003, 3024}
_LOGIN_REFUSED = {1044, 1045, 1130, 1698}
_PASSWORD_NEEDS_TLS = 2061
_READ_ONLY = 1792
NO_SUCH_TABLE = 1146
TWO_ROWS = 1242


@contextmanager
def translated(*, connected: bool = True) -> Iterator[None]:
    try:
        yield
    except asyncmy.MySQLError as error:
        code, cause = error.args if len(error.args) == 2 else (0, str(error))
        state = getattr(error, "sqlstate", None) or ""
        if isinstance(error.__cause__, ssl.SSLCertVerificationError):
            raise session.untrusted(error.__cause__.verify_message) from None
        if code in _BAD_VALUE or (state.startswith(_BAD_VALUE_STATES) and code != _AMBIGUOUS_COLUMN):
            raise BadMessage(cause) from None
        if code in _CONNECTION_LOST or code in _TRY_LATER:
            raise session.outage(cause, maybe_done=connected and code in _CONNECTION_LOST) from None
        if code == _PASSWORD_NEEDS_TLS:
            raise session.no_tls("send the password without it by writing `ssl-mode=DISABLED`") from None
        if code in _LOGIN_REFUSED:
            raise session.login_refused() from None
        raise session.failure(
            cause, code, session.WriteRefused if code == _READ_ONLY else StepError
        ) from None
    except (UnicodeError, JsonError) as error:
        raise BadMessage(str(error)) from None
    except OSError as error:
        raise session.outage(error, maybe_done=connected) from None
