"""python receiver.py PORT: an HTTP server that does as little as it can."""

import json
import sys

import uvloop
from aiohttp import web

PAGE = 100
bodies: list[bytes] = []


async def keep(request: web.Request) -> web.Response:
    bodies.append(await request.read())
    return web.Response(status=204)


async def hand_over(request: web.Request) -> web.Response:
    kept = b",".join(bodies)
    bodies.clear()
    return web.Response(body=b"[%s]" % kept)


async def page(request: web.Request) -> web.Response:
    start, count = int(request.query.get("from", 0)), int(request.match_info["count"])
    stop = min(start + PAGE, count)
    items = ",".join(f'{{"id":{id},"customer":"Customer {id}","status":"paid"}}' for id in range(start, stop))
    following = json.dumps(str(request.url.with_query({"from": stop})) if stop < count else None)
    return web.json_response(text=f'{{"items":[{items}],"next":{following}}}')


app = web.Application()
app.add_routes([web.post("/{path:.*}", keep), web.get("/kept", hand_over), web.get("/pages/{count}", page)])
web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), access_log=None, loop=uvloop.new_event_loop())
