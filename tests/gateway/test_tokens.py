import asyncio

import pytest

from headrace.broker.access import tokens
from headrace.gateway.server import ROUTES
from tests.support.gateway import new_team


def address(route):
    path = route.path.removeprefix("/v1/namespaces/{namespace}")
    return path.format(queue="orders", flow="shop", step="read")


async def test_each_token_opens_its_own_routes_and_no_others(team):
    opened = {}
    for key in ("publish", "view", "manage", "webhook.shop", "webhook.other"):
        opened[key] = set()
        for route in ROUTES:
            answer = await team.send(route.method, address(route), token=team.token(key), params={"stop": ""})
            if answer.status not in (401, 403):
                opened[key].add(route.name)

    assert opened == {
        "publish": {"publish", "start"},
        "view": {route.name for route in ROUTES if route.method == "GET"},
        "manage": {route.name for route in ROUTES} - {"webhook"},
        "webhook.shop": {"webhook"},
        "webhook.other": set(),
    }


async def test_no_route_takes_a_missing_or_wrong_token_or_another_namespaces(team):
    async with new_team(team.gateway) as other:
        for token in (None, "wrong", team.token() + "x", other.token(), other.token("webhook.shop")):
            for route in ROUTES:
                answer = await team.send(route.method, address(route), b"1", token=token)
                assert (answer.status, answer.json["reason"]) == (401, "BadToken"), route.name
    assert await team.messages() == []


async def test_a_rotated_token_lasts_for_its_grace_and_no_longer(team):
    async def status(token):
        return (await team.send("POST", "/queues/orders/messages", b"1", token=token)).status

    async def rotate(grace):
        assert (await team.send("POST", "/rotate", json={"key": "publish", "grace": grace})).json == {}
        return tokens.issue(team.access.keys, await team.access.directory.get(team.name), "publish")

    first, second = team.token("publish"), await rotate("1h")
    assert [await status(first), await status(second)] == [200, 200]
    third = await rotate("0s")
    assert [await status(first), await status(second), await status(third)] == [401, 401, 200]


@pytest.mark.parametrize(("key", "status"), [("url", 400), ("webhook.nothing", 404)])
async def test_only_a_token_can_be_rotated(team, key, status):
    assert (await team.send("POST", "/rotate", json={"key": key})).status == status


async def test_tokens_reach_neither_the_log_nor_the_metrics(team):
    await team.put_flow("shop", trigger={"webhook": {}})
    token = team.token("webhook.shop")
    await team.send("POST", "/flows/shop/webhook", b"1", params={"token": token})
    for malformed in (f"POST /?token={token} HTTP/9.9x", f"GET / HTTP/1.1\r\nAuthorization: {token}\x01"):
        reader, writer = await asyncio.open_connection("127.0.0.1", team.gateway.process.env["HEADRACE_PORT"])
        writer.write(f"{malformed}\r\n\r\n".encode())
        assert b" 400 " in await reader.readline()
        writer.close()

    async with team.session.get(team.gateway.metrics_url) as response:
        metrics = await response.text()
    assert f'headrace_gateway_jobs_stored_total{{namespace="{team.name}",queue="orders"}} 1.0' in metrics
    assert "hr_" not in metrics + team.gateway.process.log.read_text()
