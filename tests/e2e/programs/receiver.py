"""Runs in a pod. Keeps what flows POST to /NAME, and gives it back on GET /NAME."""

import time
from collections import defaultdict

from aiohttp import web

received = defaultdict(list)


async def keep(request):
    received[request.match_info["name"]].append({"at": time.time(), "body": await request.json()})
    return web.json_response({})


async def show(request):
    return web.json_response(received[request.match_info["name"]])


app = web.Application()
app.add_routes([web.post("/{name}", keep), web.get("/{name}", show)])
web.run_app(app, port=8080, print=None)
