import asyncio
import hmac
import json
import time
from collections import Counter

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from tests.support.examples import EXAMPLES
from tests.support.waiting import eventually

EXAMPLE = EXAMPLES / "shop-webhooks"


class Erp:
    """Takes orders from OAuth2 clients. `refusals` has the statuses to give an order before taking it."""

    def __init__(self):
        self.refusals = {}
        self.requests = []
        self.taken = []

    async def token(self, request):
        form = await request.post()
        basic = request.headers.get("Authorization") == "Basic aGVhZHJhY2U6Y2hhbmdlLW1l"
        if form["grant_type"] != "client_credentials" or not (
            basic or form.get("client_secret") == "change-me"
        ):
            raise web.HTTPUnauthorized
        return web.json_response({"access_token": "granted", "token_type": "Bearer", "expires_in": 3600})

    async def order(self, request):
        if request.headers.get("Authorization") != "Bearer granted":
            raise web.HTTPUnauthorized
        order = await request.json()
        self.requests.append((order["reference"], request.headers["Idempotency-Key"], time.monotonic()))
        if refusals := self.refusals.get(order["reference"]):
            return web.json_response({"error": "not now"}, status=refusals.pop())
        self.taken.append(order)
        return web.json_response({})


@pytest.fixture
async def erp(namespace):
    erp, app = Erp(), web.Application()
    app.add_routes([web.post("/oauth/token", erp.token), web.post("/api/orders", erp.order)])
    async with TestServer(app) as server:
        secrets = (EXAMPLE / "secrets.yaml").read_text()
        namespace.apply(secrets.replace("https://erp.example.com", f"http://127.0.0.1:{server.port}"))
        yield erp


async def deliver(url, token, number, customer, key=b"change-me"):
    order = json.loads((EXAMPLE / "samples/order.json").read_text()) | {
        "id": number,
        "customer": {"id": customer},
    }
    body = json.dumps(order).encode()
    headers = {"X-Shop-Signature": f"sha256={hmac.digest(key, body, 'sha256').hex()}"}
    async with aiohttp.request("POST", url, params={"token": token}, data=body, headers=headers) as response:
        return response.status


async def test_orders_reach_the_api_in_order_and_rejected_ones_return(sandbox, namespace, erp):
    def rejected():
        return json.loads(namespace.headrace("jobs", "shop-rejected", "-o", "json").stdout)

    namespace.apply(EXAMPLE / "queues.yaml")
    namespace.apply(EXAMPLE / "flow.yaml")
    url = namespace.wait_ready("flow", "shop-to-erp")["status"]["webhookUrl"]
    namespace.wait_ready("queue", "shop-rejected")
    token = namespace.secret("headrace-access")["webhook.shop-to-erp"]
    erp.refusals = {"a1": [503], "b1": [422]}

    began = time.monotonic()
    assert await deliver(url, token, "forged", "a", key=b"guess") == 401
    for number in ("a1", "a2", "b1", "a1", "b2", "a3"):
        assert await deliver(url, token, number, customer=number[0]) == 200
    await eventually(lambda: len(erp.taken) == 4, "the accepted orders")

    assert [order["reference"] for order in erp.taken if order["customer"] == "a"] == ["a1", "a2", "a3"]
    assert erp.taken[0]["total"] == 33.9
    assert len({key for reference, key, _ in erp.requests if reference == "a1"}) == 1
    assert all(at - began >= 0.49 * earlier for earlier, (_, _, at) in enumerate(erp.requests))
    assert [
        job["message"]["id"]
        for job in await eventually(lambda: asyncio.to_thread(rejected), "the rejected order")
    ] == ["b1"]

    await asyncio.to_thread(namespace.headrace, "redrive", "shop-rejected", "--all", "--to", "shop-orders")
    await eventually(lambda: len(erp.taken) == 5, "the order that was moved back")

    assert Counter(reference for reference, _, _ in erp.requests) == {
        "a1": 2,
        "a2": 1,
        "a3": 1,
        "b1": 2,
        "b2": 1,
    }
    assert rejected() == []
