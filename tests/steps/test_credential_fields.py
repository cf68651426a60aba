"""Values of fields that are named like credentials appear in no run record."""

import time

import pytest
from aiohttp import web

from headrace.engine.redaction import redact
from headrace.language.json import dumps
from tests.support.flows import run_flow

TOKEN = "eyJ" + "0123456789abcdef" * 8
NONE = frozenset()


def leaks(ran):
    return TOKEN[:20] in dumps([ran.record, ran.failure]).decode()


@pytest.mark.parametrize(
    "name",
    [
        "access_token",
        "refreshToken",
        "Password",
        "password2",
        "client-secret",
        "X-API-KEY",
        "Set-Cookie",
        "Pwd",
        "DB_PASS",
    ],
)
@pytest.mark.parametrize("value", ["x", 1234, {"value": "x"}, ["x"]])
def test_a_credential_is_hidden_at_any_depth(name, value):
    assert redact([{"a": {name: value, "id": 7}}], NONE) == [{"a": {name: "***", "id": 7}}]


def test_a_pair_of_a_name_and_a_value_counts_as_a_field():
    pairs = [
        {"name": "X-Api-Key", "value": "x"},
        {"Key": "password", "Value": 1},
        {"name": "a", "value": "x"},
    ]
    assert [list(pair.values())[1] for pair in redact(pairs, NONE)] == ["***", "***", "x"]


def test_other_fields_and_empty_credentials_stay():
    names = ["key", "token_type", "max_tokens", "nextPageToken", "tokenUrl", "author", "passwordChangedAt"]
    names += ["bypass", "value"]
    value = dict.fromkeys(names, "long enough") | {"token": None, "password": "", "secret": True}
    value["error"] = 'invalid token: expired, at `message.token==\'a\'`; {"page_token": "b"}'
    assert redact(value, NONE) == value


@pytest.mark.parametrize(
    "text",
    [
        '{"a": "b", "access_token": "#", "c": 1}',
        '{"access_token":"#',
        "{'password': '#'}",
        "url=https://shop.test/?api_key=#&a=b",
        '<a><wsse:Password Type="text">#</wsse:Password></a>',
        '<login user="a" password="#"/>',
        "postgresql://shop:#@db.test/shop",
        "sent Authorization: Bearer # twice",
    ],
)
def test_a_credential_inside_text_is_hidden(text):
    assert redact(text.replace("#", TOKEN), NONE) == text.replace("#", "***")


@pytest.mark.parametrize("piece", ["a", '"abc":"', "<abc ", "<abc>", "abc=", "'", "\\", "abc='"])
def test_long_text_is_searched_in_linear_time(piece):
    started = time.process_time()
    redact("=" + piece * (200_000 // len(piece)), NONE)
    assert time.process_time() - started < 2


@pytest.mark.parametrize("login", ["http", "readHttp"])
async def test_a_fetched_token_stays_hidden_when_it_is_copied_logged_and_echoed(site, login):
    site.on("/login", web.json_response({"access_token": TOKEN}))
    site.on("/", web.Response(status=422, text=f"who is {TOKEN}?"))
    field = "message.login.access_token" if login == "http" else "message.access_token"
    steps = [
        {
            "name": "login",
            login: {"url": f"{site.url}/login"} | ({"into": "login"} if login == "http" else {}),
        },
        {"name": "copy", "map": {"fields": {"t": field}}},
        {"name": "say", "log": {"text": "got {{message.t}}"}},
        {"name": "call", "http": {"url": site.url}},
    ]
    ran = await run_flow(steps, {})
    assert TOKEN in site.requests[1].body
    assert ("who is ***?" in ran.failure.text, leaks(ran)) == (True, False)


async def test_an_error_does_not_quote_its_messages_credential():
    ran = await run_flow([{"name": "it", "map": {"fields": {"n": "int(message.token)"}}}], {"token": TOKEN})
    assert ("cannot read" in ran.failure.text, leaks(ran)) == (True, False)


async def test_a_refusal_does_not_quote_a_header_that_is_a_credential(site):
    site.on("/", web.Response(status=401, text=f"{TOKEN} has expired"))
    step = {"url": site.url, "headers": {"Authorization": "Bearer {{message}}"}}
    ran = await run_flow([{"name": "call", "http": step}], TOKEN)
    assert ("*** has expired" in ran.failure.text, leaks(ran)) == (True, False)
