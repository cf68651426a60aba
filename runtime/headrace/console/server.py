"""Serves the page and its API on loopback."""

import errno
import secrets
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from aiohttp import web

from headrace.console.guard import LOOPBACK, TOKEN, add_headers, guard
from headrace.console.routes import MAX_BODY, WORKSPACE, routes
from headrace.console.workspace import Workspace

USUAL_PORT = 8417
STATIC = Path(__file__).with_name("static")


def listen(port: int | None) -> socket.socket:
    """With no port named, the usual one if it is free, so that a colleague's link opens here too."""
    try:
        return socket.create_server((LOOPBACK, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:
            return listen(0)
        raise


@asynccontextmanager
async def serve(workspace: Workspace, listener: socket.socket) -> AsyncIterator[str]:
    """Yields the address to open, which holds this launch's token."""
    app = web.Application(middlewares=[guard], client_max_size=MAX_BODY)
    app[WORKSPACE] = workspace
    app[TOKEN] = secrets.token_urlsafe(24)
    app.on_response_prepare.append(add_headers)
    app.add_routes(routes)
    app.add_routes(
        [web.static("/assets", STATIC / "assets"), web.get("/", _page), web.get("/ns/{any:.*}", _page)]
    )
    # A test ends when the page stops waiting for it.
    runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        yield f"http://{LOOPBACK}:{listener.getsockname()[1]}/#token={app[TOKEN]}"
    finally:
        await runner.cleanup()


async def _page(_: web.Request) -> web.FileResponse:
    return web.FileResponse(STATIC / "index.html")
