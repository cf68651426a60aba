"""Runs in a pod. Keeps what flows POST to /NAME, and gives it back on GET /NAME."""

import asyncio
import time
from collections import defaultdict

from aiohttp import web

received = defaultdict(list)
released = asyncio.Event()


async def keep(request):
    body = await request.json()
    received[request.match_info["name"]].append({"at": time.time(), "body": body})
    if "hold" in body:
        await released.wait()
    return web.json_response({})


async def release(_):
    released.set()
    return web.json_response({})


async def show(request):
    return web.json_response(received[request.match_info["name"]])


app = web.Application()
app.add_routes([web.post("/{name}", keep), web.get("/{name}", show), web.delete("/hold", release)])
web.run_app(app, port=8080, print=None)
