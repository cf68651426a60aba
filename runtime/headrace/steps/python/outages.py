"""In the child: tells whether an error out of a user's code is an outage.

Libraries' errors are known by their names, so that none of the libraries has to be imported.
"""

import errno
from collections.abc import Iterator
from typing import Any

from headrace.steps.core.errors import BadMessage

# In any package, such as the builtins, requests, urllib3, botocore, redis and SQLAlchemy.
_COMMON_NAMES = frozenset({"ConnectionError", "TimeoutError"})
# As the package and the name of a class or of one of its bases.
_CLASSES = frozenset(
    {
        "aiohttp.ClientConnectionError",
        "aiohttp.ClientPayloadError",
        "asyncio.IncompleteReadError",
        "botocore.HTTPClientError",
        "http.IncompleteRead",
        "httpx.NetworkError",
        "httpx.ProxyError",
        "httpx.RemoteProtocolError",
        "httpx.TimeoutException",
        "requests.ChunkedEncodingError",
        "requests.RetryError",
        "requests.Timeout",
        "smtplib.SMTPServerDisconnected",
        "socket.gaierror",
        "ssl.SSLEOFError",
        "urllib3.MaxRetryError",
        "urllib3.ProtocolError",
    }
)
_NO_ROUTE = (errno.ENETDOWN, errno.ENETUNREACH, errno.EHOSTDOWN, errno.EHOSTUNREACH)
# No connection; a serialization failure or a deadlock; no resources; a lock; a time-out or a shutdown.
_SQLSTATES = ("08", "40001", "40P01", "53", "55P03", "57014", "57P0")
_MYSQL_PACKAGES = frozenset({"pymysql", "MySQLdb", "asyncmy", "mysql"})
# Too many connections; a shutdown; a lock's time-out; a deadlock; and the client's codes for no connection.
_MYSQL_CODES = (1040, 1053, 1205, 1213, 2002, 2003, 2006, 2013, 2055)
_MAX_CAUSES = 20


def is_outage(error: BaseException) -> bool:
    """Looks at the errors that it was raised `from` too, as SQLAlchemy and Django wrap a driver's."""
    if isinstance(error, BaseExceptionGroup):
        return any(map(is_outage, error.exceptions))
    if isinstance(error, BadMessage) or is_misconfiguration(error):
        return False
    return any(map(_is_temporary, _causes(error)))


def is_misconfiguration(error: BaseException) -> bool:
    """Whether credentials or a certificate were refused, which would happen for every message."""
    if isinstance(error, BadMessage):
        return False
    return _status(error) in (401, 403, 407) or any(
        "ssl.SSLCertVerificationError" in _names(cause) for cause in _causes(error, implicit=True)
    )


def retry_after(error: BaseException) -> float:
    headers = getattr(getattr(error, "response", error), "headers", None)
    seconds = str(headers.get("Retry-After")) if headers is not None and hasattr(headers, "get") else ""
    return float(seconds) if seconds.isdecimal() else 0


def _causes(error: BaseException, *, implicit: bool = False) -> Iterator[BaseException]:
    """The error itself comes first. urllib keeps its cause in `reason`."""
    for _ in range(_MAX_CAUSES):
        yield error
        candidates = (error.__cause__, getattr(error, "reason", None), implicit and error.__context__)
        causes = [cause for cause in candidates if isinstance(cause, BaseException)]
        if not causes:
            return
        error = causes[0]


def _names(error: BaseException) -> set[str]:
    return {f"{kind.__module__.partition('.')[0]}.{kind.__name__}" for kind in type(error).__mro__}


def _is_temporary(error: BaseException) -> bool:
    names = _names(error)
    if names & _CLASSES or any(name.partition(".")[2] in _COMMON_NAMES for name in names):
        return True
    if status := _status(error):
        return status in (408, 425, 429) or status >= 500
    if isinstance(error, OSError):
        # asyncio joins the errors of a host's addresses into one that has no number.
        return error.errno in _NO_ROUTE or str(error).startswith("Multiple exceptions:")
    if any(name.partition(".")[0] in _MYSQL_PACKAGES for name in names):
        return bool(error.args) and error.args[0] in _MYSQL_CODES
    if sqlstate := getattr(error, "sqlstate", None) or getattr(error, "pgcode", None):
        return str(sqlstate).startswith(_SQLSTATES)
    if names & {"psycopg.OperationalError", "psycopg2.OperationalError"}:
        return True  # With no SQLSTATE, it is about the connection.
    return str(getattr(error, "sqlite_errorname", "")).startswith(("SQLITE_BUSY", "SQLITE_LOCKED"))


def _status(error: Any) -> int | None:
    """The HTTP status in an error of requests, httpx, botocore, aiohttp or urllib."""
    response = getattr(error, "response", None)
    if _names(error) & {"aiohttp.ClientResponseError", "urllib.HTTPError"}:
        status = error.status
    elif "botocore.ClientError" in _names(error):
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode")
    else:
        status = getattr(response, "status_code", None)
    return status if isinstance(status, int) else None
