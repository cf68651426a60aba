"""How the gateway says no."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from aiohttp import web
from msgspec import Struct

from headrace.broker.access.auth import BadToken
from headrace.broker.errors import Ambiguous, Full, NoRoom, NotFound, Refused, Unavailable
from headrace.language.json import dumps

log = logging.getLogger("headrace.gateway")


class Problem(Exception):
    """A refusal. Its text names the cause and the remedy."""

    def __init__(self, status: int, reason: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.reason = reason


class Invalid(Problem):
    def __init__(self, message: str) -> None:
        super().__init__(400, "Invalid", message)


class BadArgument(Problem):
    """The call is wrong, and not a message in it."""

    def __init__(self, message: str) -> None:
        super().__init__(400, "BadArgument", message)


class TooLarge(Problem):
    def __init__(self, message: str) -> None:
        super().__init__(413, "TooLarge", message)


@contextmanager
def as_bad_argument() -> Iterator[None]:
    """Around a call whose ValueError means that the request is wrong."""
    try:
        yield
    except ValueError as error:
        raise BadArgument(str(error)) from None


class Error(Struct):
    """Why a request was refused."""

    reason: str
    message: str


_STATUS_OF = {
    BadToken: 401,
    NotFound: 404,
    Refused: 409,
    Ambiguous: 409,
    Full: 429,
    Unavailable: 503,
    NoRoom: 507,
}
_HEADERS_OF = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "5"}, 503: {"Retry-After": "1"}}


def answer_to(error: Exception) -> web.Response:
    problem = _as_problem(error)
    return web.Response(
        status=problem.status,
        body=dumps(Error(problem.reason, str(problem).encode(errors="replace").decode())),
        content_type="application/json",
        headers=_HEADERS_OF.get(problem.status),
    )


def _as_problem(error: Exception) -> Problem:
    if isinstance(error, Problem):
        return error
    for kind, status in _STATUS_OF.items():
        if isinstance(error, kind):
            return Problem(status, kind.__name__, str(error))
    log.error("a request failed", exc_info=error)
    return Problem(500, "Internal", "the gateway failed; its log has the cause")
