import time
from contextlib import AsyncExitStack
from types import SimpleNamespace

import pytest
from aiohttp import web


class Site:
    """An HTTP server that gives the replies queued for a path, and after them `{}`."""

    def __init__(self):
        self.url = ""
        self.requests = []
        self._replies = {}

    def on(self, path, *replies):
        """Each reply is a status, a response, or an async function of the request."""
        self._replies[path] = list(replies)

    async def handle(self, request):
        seen = {"method": request.method, "path": request.raw_path, "headers": request.headers}
        self.requests.append(SimpleNamespace(**seen, body=await request.text(), time=time.monotonic()))
        replies = self._replies.get(request.path)
        reply = replies.pop(0) if replies else 200
        if isinstance(reply, int):
            return web.json_response({}, status=reply)
        return reply if isinstance(reply, web.StreamResponse) else await reply(request)

    @property
    def paths(self):
        return [request.path for request in self.requests]

    def header(self, name):
        return [request.headers.get(name) for request in self.requests]


@pytest.fixture
async def start_site():
    async with AsyncExitStack() as running:

        async def start(tls=None):
            site = Site()
            runner = web.ServerRunner(
                web.Server(site.handle, handler_cancellation=True), shutdown_timeout=0.1
            )
            await runner.setup()
            running.push_async_callback(runner.cleanup)
            await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
            site.url = f"{'https' if tls else 'http'}://127.0.0.1:{runner.addresses[0][1]}"
            return site

        yield start


@pytest.fixture
async def site(start_site):
    return await start_site()
