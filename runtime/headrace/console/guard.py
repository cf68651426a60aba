"""Keeps out all but the browser of the person who started the console."""

import secrets
from collections.abc import Awaitable, Callable

from aiohttp import web

from headrace.client import ApiError
from headrace.client.errors import UNREACHABLE

LOOPBACK = "127.0.0.1"
TOKEN = web.AppKey("token", str)

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; font-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    is_asset = request.path.startswith("/assets/") and response.status < 400  # named after its content
    response.headers["Cache-Control"] = "max-age=31536000, immutable" if is_asset else "no-store"


@web.middleware
async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Checks a request, and returns any refusal as `{reason, message}`."""
    try:
        _admit(request)
        return await handler(request)
    except ApiError as error:
        status = 502 if error.status == UNREACHABLE else error.status
        return web.json_response({"reason": error.reason, "message": str(error)}, status=status)


def _admit(request: web.Request) -> None:
    # Another site can point its own name at this computer, but cannot choose the Host that is sent.
    host = request.headers.get("Host", "")
    if host.partition(":")[0] not in (LOOPBACK, "localhost"):
        raise ApiError(403, "BadHost", f"the console answers at {LOOPBACK} and localhost only")
    if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
        raise ApiError(403, "BadOrigin", "the console takes calls from its own page only")
    # The token travels in a header, because a cookie would also go to every other port of this host.
    given = request.headers.get("Authorization", "").encode(errors="replace")
    wanted = f"Bearer {request.app[TOKEN]}".encode()
    if request.path.startswith("/api/") and not secrets.compare_digest(given, wanted):
        raise ApiError(401, "BadLaunchToken", "the token of this launch of the console is missing or wrong")
