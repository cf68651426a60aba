import asyncio
import base64
import hmac

import pytest
from multidict import CIMultiDict

from headrace.gateway.webhooks import visible_headers
from headrace.spec.triggers import Verify

BODY = b'{ "order": 7, "customer": "c-1" }\n'
DIGEST = hmac.digest(b"shh", BODY, "sha256")
VERIFY = {"header": "X-Proof", "secretKeyRef": {"name": "shop", "key": "key"}}


async def deliver(team, body=BODY, **headers):
    token = {"token": team.token("webhook.shop")}
    return await team.send("POST", "/flows/shop/webhook", body, token=None, params=token, headers=headers)


async def test_a_delivery_gets_its_id_and_key_and_is_stored_once(team):
    hook = {"id": "{{job.headers.delivery}}", "key": "{{message.customer}}"}
    await team.put_flow("shop", trigger={"webhook": hook})

    answers = [await deliver(team, Delivery="d-1") for _ in range(2)]

    assert [(answer.status, answer.json["duplicates"]) for answer in answers] == [(200, 0), (200, 1)]
    assert [(job["id"], job["key"], job["flow"]) for job in await team.jobs()] == [("d-1", "c-1", "shop")]


@pytest.mark.parametrize(
    ("settings", "signature"),
    [
        ({"prefix": "sha256="}, f"sha256={DIGEST.hex()}"),
        ({}, DIGEST.hex().upper()),
        ({"encoding": "Base64"}, base64.b64encode(DIGEST).decode()),
    ],
)
async def test_only_a_signed_body_is_stored(team, settings, signature):
    await team.access.set_signing_keys(team.tenant, {"shop": b"shh"})
    await team.put_flow("shop", trigger={"webhook": {"verify": VERIFY | settings}})
    while (unsigned := await deliver(team)).status == 503:  # until the gateway has the key
        await asyncio.sleep(0.05)

    refused = [
        unsigned,
        await deliver(team, BODY.strip(), **{"X-Proof": signature}),
        await deliver(team, **{"X-Proof": "é"}),
    ]
    assert {(answer.status, answer.json["reason"]) for answer in refused} == {(401, "BadSignature")}
    assert await team.messages() == []
    assert (await deliver(team, **{"x-proof": signature})).json["stored"] == 1


@pytest.mark.parametrize(
    ("stored", "signed_with", "status"),
    [(b"shh\n", b"shh", 200), (b"shh\r\n", b"shh", 200), (b"\xff\n", b"\xff\n", 200), (b"\n", b"", 401)],
)
async def test_a_signing_key_may_end_in_a_line_break(team, stored, signed_with, status):
    await team.access.set_signing_keys(team.tenant, {"shop": stored})
    await team.put_flow("shop", trigger={"webhook": {"verify": VERIFY}})
    signature = {"X-Proof": hmac.digest(signed_with, BODY, "sha256").hex()}
    while (answer := await deliver(team, **signature)).status == 503:  # until the gateway has the key
        await asyncio.sleep(0.05)

    assert answer.status == status


async def test_without_its_signing_key_nothing_is_taken(team):
    await team.put_flow("shop", trigger={"webhook": {"verify": VERIFY}})

    assert (await deliver(team, **{"X-Proof": hmac.digest(b"", BODY, "sha256").hex()})).status == 503
    assert await team.messages() == []


@pytest.mark.parametrize(
    ("spec", "status"),
    [
        ({"trigger": {"manual": {}}}, 404),
        ({"trigger": {"webhook": {}}, "active": False}, 409),
        ({"trigger": {"webhook": {}}, "steps": [{"name": "typo", "filter": {"when": "1 +"}}]}, 200),
    ],
    ids=["no webhook", "inactive", "a mistake in a step"],
)
async def test_which_flows_take_deliveries(team, spec, status):
    await team.put_flow("shop", **spec)
    assert (await deliver(team)).status == status
    assert len(await team.jobs()) == (status == 200)


def test_a_flow_sees_no_credentials_among_the_headers():
    hidden = ["Authorization", "Proxy-Authorization", "Cookie", "X-Api-Key", "X-Gitlab-Token", "X-Proof"]
    headers = CIMultiDict(dict.fromkeys(hidden, "private"))
    headers.extend([("X-Original-URI", "/webhook?token=hr_1"), ("Via", "a"), ("via", "b\udcff")])

    assert visible_headers(headers, "hr_1", Verify.model_validate(VERIFY)) == {"via": "a, b?"}
