"""The HTTP server."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from aiohttp import web
from aiohttp.http import HttpProcessingError

from headrace.broker.access.auth import Access
from headrace.gateway import flows, jobs, journal, openapi, queues, sending, tokens
from headrace.gateway.bodies import CHUNK, Bodies
from headrace.gateway.problems import Problem, answer_to
from headrace.gateway.routing import BODIES, JSON
from headrace.language.json import dumps

ROUTES = [*sending.route, *queues.route, *jobs.route, *journal.route, *flows.route, *tokens.route]
DRAIN_SECONDS = 5
MAX_ADDRESS = 128 << 10  # a cursor of the journal names each queue of its namespace

# aiohttp quotes a malformed request in its log, and a request may hold a token.
_log = logging.getLogger("headrace.gateway.http")
_log.addFilter(lambda record: not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError)))


def application(access: Access) -> web.Application:
    description = dumps(openapi.document(ROUTES))

    async def describe(_: web.Request) -> web.Response:
        return web.Response(body=description, content_type=JSON)

    async def live(_: web.Request) -> web.Response:
        return web.Response(text="ok")

    async def ready(request: web.Request) -> web.Response:
        if access.connected:
            return await live(request)
        return answer_to(Problem(503, "Unavailable", "NATS is not connected"))

    app = web.Application()
    app[BODIES] = Bodies()
    for route in ROUTES:
        app.router.add_route(route.method, route.path, partial(route.serve, access), name=route.name)
    app.router.add_get("/v1/openapi.json", describe)
    app.router.add_get("/openapi.json", describe)
    app.router.add_get("/healthz", live)
    app.router.add_get("/readyz", ready)
    app.router.add_route("*", "/{rest:.*}", _no_route)
    return app


async def _no_route(request: web.Request) -> web.Response:
    return answer_to(Problem(404, "NoRoute", f"nothing answers {request.method} here; see /v1/openapi.json"))


@asynccontextmanager
async def serving(access: Access, host: str, port: int) -> AsyncIterator[int]:
    """Yields the port. On leaving, requests under way get a few seconds to finish."""
    # No access log, because a webhook's address holds its token.
    runner = web.AppRunner(
        application(access),
        access_log=None,
        logger=_log,
        read_bufsize=CHUNK,
        max_line_size=MAX_ADDRESS,
        shutdown_timeout=DRAIN_SECONDS,
    )
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port, backlog=1024).start()
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()
