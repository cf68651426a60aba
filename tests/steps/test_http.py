import asyncio
import gzip
import json
import socket
from datetime import UTC, datetime
from urllib.parse import parse_qs
from xml.etree import ElementTree

import pytest
from aiohttp import web
from hypothesis import example, given, settings
from hypothesis import strategies as st
from multidict import CIMultiDict

from hack.process import free_port
from headrace.engine.direct import DirectHost, direct_job
from headrace.spec.runs import FailureKind
from headrace.steps.http import guard, rate_limits
from headrace.steps.http.body import Body
from headrace.steps.http.reply import MAX_SIZE
from tests.support.certificates import loopback_tls
from tests.support.flows import plan_of, run_flow

QUICKLY = {"attempts": 2, "interval": "1ms"}


def http(**fields):
    return [{"name": "call", "http": fields}]


def many(items, **fields):
    return [{"name": "items", "values": {"items": items}}, *http(**fields)]


def redirect(status, location):
    return web.Response(status=status, headers={"Location": location})


def token(value, **more):
    return web.json_response({"access_token": value, **more})


async def hang(request):
    await asyncio.Event().wait()


async def test_url_headers_and_body_come_from_templates(site):
    note = 'a "quote"\n& more'
    steps = http(
        url="{{params.base}}/items/{{message.sku}}?q={{message.sku}}",
        headers={"X-Sku": "{{message.sku}}"},
        body={"text": "Re: {{message.note}}"},
    )
    ran = await run_flow({"parameters": {"base": site.url}, "steps": steps}, {"sku": "a/b c", "note": note})
    (request,) = site.requests
    assert (request.method, request.path) == ("POST", "/items/a%2Fb%20c?q=a%2Fb%20c")
    assert (request.headers["X-Sku"], json.loads(request.body)) == ("a/b c", {"text": f"Re: {note}"})
    assert ran.messages("call") == [{"sku": "a/b c", "note": note}]


@pytest.mark.parametrize(
    ("content_type", "message", "body"),
    [
        ("application/x-www-form-urlencoded", {"a": "x&y", "b": [1, True]}, "a=x%26y&b=1&b=true"),
        ("text/plain", "hello", "hello"),
        ("application/json", "hello", '"hello"'),
    ],
)
async def test_the_content_type_says_how_the_body_is_written(site, content_type, message, body):
    await run_flow(http(url=site.url, headers={"Content-Type": content_type}), message)
    assert site.requests[0].body == body


@pytest.mark.parametrize("value", ['x", "admin": "\\\n', 7, None, [1, {"a": "b"}]])
async def test_a_value_in_json_that_is_written_as_text_stays_that_value(site, value):
    body = '{"say": "\\"{{message.text}}", "value": {{message.value}}}'
    await run_flow(http(url=site.url, body=body), {"text": 'a"\\', "value": value})
    assert json.loads(site.requests[0].body) == {"say": '"a"\\', "value": value}


@pytest.mark.parametrize(
    ("content_type", "template", "body"),
    [
        ("application/json", "[note] {{message}}", '"[note] <\\">"'),
        ("application/x-ndjson", '{"index": {}}\n{"a": "{{message}}"}\n', '{"index": {}}\n{"a": "<\\">"}\n'),
        ("text/html", "<b>{{message}}</b>", "<b>&lt;&quot;&gt;</b>"),
    ],
)
async def test_a_value_in_text_is_escaped_for_the_content_type(site, content_type, template, body):
    await run_flow(http(url=site.url, headers={"Content-Type": content_type}, body=template), '<">')
    assert site.requests[0].body == body


XML = "<a b=\"{{message}}\" c='{{message}}'><d>{{message}}</d><e><![CDATA[]{{message}}]>]]></e></a>"


@settings(derandomize=True, deadline=None)
@given(st.text("<>&'\"]![CDAT; \t\r\né€𝄞", min_size=1))
@example("]]><x/>")
@example("]")
def test_a_value_in_an_xml_body_stays_that_value(value):
    root = ElementTree.fromstring(Body(XML).encode(value, {}, "application/soap+xml; charset=utf-8"))
    assert [root.get("b"), root.get("c"), *(child.text for child in root)] == [*[value] * 3, f"]{value}]>"]
    form = Body("a={{message}}&b=1").encode(value, {}, "application/x-www-form-urlencoded")
    assert parse_qs(form.decode()) == {"a": [value], "b": ["1"]}


@pytest.mark.parametrize(
    ("body", "sent"),
    [
        ("<a>{{message.name}}</a>", "<a>Nuts &amp; Bolts</a>"),
        ("<a>{{{message.xml}}}</a>", "<a><b/></a>"),
        ("{{message.xml}}\n", "<b/>\n"),
    ],
)
async def test_xml_is_escaped_unless_a_tag_has_three_braces_or_is_the_whole_body(site, body, sent):
    message = {"name": "Nuts & Bolts", "xml": "<b/>"}
    await run_flow(http(url=site.url, headers={"Content-Type": "text/xml"}, body=body), message)
    secrets = {"api": {"url": site.url, "header.Content-Type": "application/xml"}}
    await run_flow(http(connection="api", body=body), message, secrets=secrets)
    assert [request.body for request in site.requests] == [sent, sent]


@pytest.mark.parametrize(
    ("content_type", "body", "message", "words"),
    [
        ("text/xml", "<a>{{message}}</a>", "\x00", "XML does not allow"),
        ("text/xml", None, {"a": 1}, "must be text"),
        ("text/plain; charset=ISO-8859-1", None, "5 €", "has no '€'"),
    ],
)
async def test_a_body_that_its_type_cannot_hold_is_a_bad_message(site, content_type, body, message, words):
    ran = await run_flow(http(url=site.url, headers={"Content-Type": content_type}, body=body), message)
    assert (words in ran.step("call")["badMessages"][0]["error"], site.requests) == (True, [])


def test_a_body_is_written_in_the_charset_that_it_names():
    declared = Body('<?xml version="1.0" encoding="ISO-8859-1"?><a>{{message}}</a>')
    assert ElementTree.fromstring(declared.encode("Zoë", {}, "text/xml")).text == "Zoë"
    assert Body("{{message}}").encode("Zoë", {}, "text/csv; charset=windows-1252") == b"Zo\xeb"


@pytest.mark.parametrize(
    "headers",
    [{"Content-Security-Policy": "x" * 9000}, {"X": "x" * 100_000}, {f"X-{n}": "" for n in range(300)}],
)
async def test_a_reply_may_have_large_headers(site, headers):
    site.on("/", web.json_response(1, headers=headers))
    assert (await run_flow(http(url=site.url, into="reply"), {})).messages("call") == [{"reply": 1}]


async def test_into_keeps_the_reply(site):
    site.on("/", web.json_response({"a": 1}), web.Response(text="ok"), web.Response(status=204))
    ran = await run_flow(many([{}] * 3, url=site.url, method="GET", into="reply"))
    assert ran.messages("call") == [{"reply": {"a": 1}}, {"reply": "ok"}, {"reply": None}]
    assert site.requests[0].body == ""


@pytest.mark.parametrize(
    ("method", "status", "retry", "requests", "kind"),
    [
        ("POST", 500, None, 1, FailureKind.TRANSIENT),
        ("POST", 500, QUICKLY, 2, None),
        ("POST", 503, None, 2, None),
        ("PUT", 502, None, 2, None),
        ("POST", 401, QUICKLY, 1, FailureKind.PERMANENT),
        ("POST", 422, QUICKLY, 1, FailureKind.PERMANENT),
    ],
)
async def test_the_status_decides_what_happens_next(site, method, status, retry, requests, kind):
    site.on("/", status)
    ran = await run_flow(http(url=site.url, method=method, retry=retry), {})
    assert (len(site.requests), ran.failure and ran.failure.kind) == (requests, kind)
    assert len(set(site.header("Idempotency-Key"))) == 1


async def test_a_refused_message_goes_to_errors_but_an_outage_does_not(site):
    site.on("/", web.Response(status=422, text="no such sku"), 200, 503, 503, 503)
    steps = many([1, 2, 3], url=site.url, retry=QUICKLY)
    ran = await run_flow([*steps, {"name": "bad", "from": ["call.errors"], "log": {"text": "x"}}])
    (bad,) = ran.step("call")["badMessages"]
    assert (bad["message"], bad["status"]) == (1, 422)
    assert "no such sku" in bad["error"]
    assert (ran.failure.kind, len(site.requests)) == (FailureKind.TRANSIENT, 5)


async def test_no_retry_comes_before_retry_after(site):
    site.on("/", web.Response(status=429, headers={"Retry-After": "1"}))
    await run_flow(http(url=site.url, retry=QUICKLY))
    assert site.requests[1].time - site.requests[0].time >= 0.99


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry-After": "Sun, 31 Jan 2027 08:00:30 GMT"}, 30),
        ({"Retry-After": "soon"}, 0),
        ({"Retry-After": "-1"}, 0),
        ({"x-ratelimit-remaining": "0", "x-ratelimit-reset": "1801382430"}, 30),
        ({"X-Rate-Limit-Remaining": "0", "X-Rate-Limit-Reset": "1801382430000"}, 30),
        ({"RateLimit-Remaining": "0", "RateLimit-Reset": "30"}, 30),
        ({"RateLimit": '"default";r=0;t=30'}, 30),
        ({"X-RateLimit-Remaining": "7", "X-RateLimit-Reset": "30"}, 0),
    ],
)
def test_the_headers_say_how_long_to_wait(headers, seconds):
    assert rate_limits.wait(CIMultiDict(headers), datetime(2027, 1, 31, 8, tzinfo=UTC)) == seconds


@pytest.mark.parametrize(
    ("status", "headers", "text", "outage"),
    [
        (403, {"Retry-After": "0"}, "", True),
        (403, {"X-RateLimit-Remaining": "0"}, "", True),
        (403, {"RateLimit": "limit=100, remaining=0, reset=0"}, "", True),
        (403, {}, '{"error": {"errors": [{"reason": "userRateLimitExceeded"}]}}', True),
        (403, {"X-RateLimit-Remaining": "10"}, "", False),
        (404, {"X-RateLimit-Remaining": "0"}, "", False),
        (409, {"Retry-After": "0"}, "", True),
        (409, {}, '{"error": {"code": "idempotency_key_in_use"}}', True),
        (409, {}, "the order exists", False),
    ],
)
async def test_a_refusal_that_will_pass_is_an_outage(site, status, headers, text, outage):
    site.on("/", *(web.Response(status=status, headers=headers, text=text) for _ in range(3)))
    ran = await run_flow(http(url=site.url, retry=QUICKLY))
    assert (ran.failure.kind == FailureKind.TRANSIENT, len(site.requests)) == (outage, 3 if outage else 1)


async def test_409_after_a_request_that_got_no_answer_is_an_outage_in_later_attempts_too(site):
    site.on("/", 504, *[409] * 6)
    plan, host = plan_of(http(url=site.url, retry=QUICKLY)), DirectHost({}, {}, None)
    job = direct_job(plan, None, None)
    failures = [(await plan.run(job, host)).failure for job.attempt in (1, 2, 3)]
    await plan.close()
    assert [failure and failure.kind for failure in failures] == [*[FailureKind.TRANSIENT] * 2, None]


async def test_409_in_another_pods_restart_is_retried_and_is_a_bad_message_if_it_lasts(site):
    site.on("/", 409, 200, 409, 409, 409, 409)
    plan = plan_of({"steps": many([1, 2, 3], url=site.url, retry=QUICKLY), "onError": {"policy": "Ignore"}})
    job = direct_job(plan, None, None)
    job.attempt = 2
    result = await plan.run(job, DirectHost({}, {}, None))
    await plan.close()
    assert [bad["message"] for bad in result.details["call"]["badMessages"]] == [2, 3]
    assert [request.body for request in site.requests] == list("112223")


async def test_no_connection_and_no_reply_are_outages(site):
    closed = await run_flow(http(url=f"http://127.0.0.1:{free_port()}/?key=hidden", retry=QUICKLY))
    assert closed.failure.kind == FailureKind.TRANSIENT
    assert "cannot connect" in closed.failure.text
    assert "hidden" not in closed.failure.text
    site.on("/", hang)
    silent = await run_flow(http(url=site.url, timeout="1s"))
    assert (silent.failure.kind, len(site.requests)) == (FailureKind.TRANSIENT, 1)


async def attempts(steps, times):
    plan = plan_of(steps)
    job = direct_job(plan, None, None)
    for job.attempt in range(1, times + 1):
        assert not (await plan.run(job, DirectHost({}, {}, None))).failure
    await plan.close()


async def test_each_message_has_its_own_key_on_every_attempt(site):
    items, call = many([{}, {}], url=site.url)
    steps = [items, {"name": "stamp", "set": {"fields": {"at": "now()"}}}, call]
    await attempts(steps, 2)
    await attempts(steps, 1)
    keys = site.header("Idempotency-Key")
    assert keys[:2] == keys[2:4]
    assert len(set(keys)) == 4


async def test_rows_that_shift_between_attempts_keep_their_keys(site):
    site.on("/rows", web.json_response(["b"]), web.json_response(["a", "b"]))
    await attempts([{"name": "rows", "readHttp": {"url": f"{site.url}/rows"}}, *http(url=site.url)], 2)
    _, first_b, _, a, second_b = site.header("Idempotency-Key")
    assert first_b == second_b != a


async def test_concurrent_requests_keep_their_order(site):
    group, open_now, most_open = asyncio.Barrier(4), set(), []

    async def answer_last_first(request):
        open_now.add(number := await request.json())
        most_open.append(len(open_now))
        await asyncio.sleep(0.003 * (4 - await group.wait()))
        open_now.remove(number)
        return web.Response(status=422 if number == 5 else 200)

    site.on("/", *[answer_last_first] * 40)
    ran = await run_flow(
        {"steps": many([*range(40)], url=site.url, concurrency=4), "onError": {"policy": "Ignore"}}
    )
    assert ran.messages("call") == [number for number in range(40) if number != 5]
    assert max(most_open) == 4


async def test_steps_share_the_rate_limit_of_their_connection(site):
    limited = {"connection": "api", "rateLimit": {"requests": 10, "per": "1s"}, "concurrency": 3}
    started = asyncio.get_running_loop().time()
    await run_flow(
        [*many([1, 2, 3], **limited), {"name": "again", "http": limited}], secrets={"api": {"url": site.url}}
    )
    assert len(site.requests) == 6
    assert site.requests[-1].time - started >= 0.49


@pytest.mark.parametrize(
    ("secret", "header", "value"),
    [
        ({"token": "s3cret-value\n"}, "Authorization", "Bearer s3cret-value"),
        ({"username": "ada", "password": "s3cret-value"}, "Authorization", "Basic YWRhOnMzY3JldC12YWx1ZQ=="),
        ({"header.X-Api-Key": "s3cret-value"}, "X-Api-Key", "s3cret-value"),
    ],
)
async def test_credentials_are_sent_and_never_shown(site, secret, header, value):
    site.on("/v1/orders", web.Response(status=403, text=f"who is {value}?"))
    ran = await run_flow(
        http(connection="api", url="/orders"), secrets={"api": {"url": f"{site.url}/v1", **secret}}
    )
    assert site.header(header) == [value]
    assert "who is" in ran.failure.text
    assert value.split()[-1] not in repr(ran.record)


async def test_a_message_cannot_choose_who_gets_the_credentials(site, start_site):
    other = await start_site()
    for secret in ({"url": site.url, "token": "s3cret"}, {"token": "s3cret"}):
        ran = await run_flow(http(connection="api", url="{{message}}"), other.url, secrets={"api": secret})
        assert ran.failure
    assert other.requests == []
    await run_flow(http(connection="api", url=other.url), secrets={"api": {"token": "s3cret"}})
    assert other.header("Authorization") == ["Bearer s3cret"]


async def test_a_line_break_cannot_add_a_header(site):
    ran = await run_flow(http(url=site.url, headers={"X-Note": "{{message}}"}), "a\r\nX-Admin: 1")
    assert (ran.step("call")["errors"], site.requests) == (1, [])


async def test_headers_never_follow_a_redirect_to_another_origin(site, start_site):
    other = await start_site()
    site.on("/", redirect(307, "/here"))
    site.on("/here", redirect(307, f"{other.url}/there"))
    other.on("/there", redirect(303, f"{site.url}/back"))
    secrets = {"api": {"url": site.url, "token": "s3cret"}}
    await run_flow(http(connection="api", headers={"X-Api-Key": "k"}), [1], secrets=secrets)
    assert site.header("X-Api-Key") == ["k", "k", None]
    assert site.header("Authorization") == ["Bearer s3cret", "Bearer s3cret", None]
    assert other.header("X-Api-Key") == other.header("Authorization") == [None]
    assert (other.requests[0].body, site.requests[2].method) == ("[1]", "GET")


async def test_redirects_that_would_lose_the_body_or_never_end_fail(site):
    site.on("/moved", redirect(301, "/new"))
    site.on("/loop", *[redirect(307, "/loop") for _ in range(20)])
    site.on("/guarded", redirect(302, "/login"))
    assert "HTTP 302" in (await run_flow(http(url=f"{site.url}/guarded"))).failure.text
    assert "HTTP 301" in (await run_flow(http(url=f"{site.url}/moved"))).failure.text
    assert "more than 10 times" in (await run_flow(http(url=f"{site.url}/loop"))).failure.text


@pytest.mark.parametrize("host", ["169.254.0.1", "fe80::1%1", "::ffff:169.254.0.1", "64:ff9b::169.254.0.1"])
def test_the_check_refuses_link_local_addresses(host):
    with pytest.raises(guard.LinkLocal):
        guard.open_socket((socket.AF_INET, socket.SOCK_STREAM, 0, "", (host, 80)))


async def test_the_check_sees_each_redirect(site, start_site, monkeypatch):
    """Here the check is made to refuse this test's own second server."""
    other, verdicts = await start_site(), [False, True]
    monkeypatch.setattr(guard, "is_link_local", lambda host: verdicts.pop(0))
    site.on("/", redirect(307, other.url))
    ran = await run_flow(http(url=site.url))
    assert (ran.failure.kind, other.requests) == (FailureKind.PERMANENT, [])
    assert "link-local" in ran.failure.summary


async def test_a_reply_is_limited_after_decompression(site):
    headers = {"Content-Encoding": "gzip"}
    site.on("/", web.Response(body=gzip.compress(b" " * 2 * MAX_SIZE, 1), headers=headers))
    ran = await run_flow(http(url=site.url, into="reply"), {})
    assert "over the limit of 16 MiB" in ran.failure.text


def oauth(site):
    client = {
        "tokenUrl": f"{site.url}/token",
        "clientId": "shop",
        "clientSecret": "s3cret",
        "scope": "orders",
    }
    return {"api": {"url": site.url, **client}}


async def test_one_oauth_token_serves_until_it_is_refused(site):
    site.on("/token", token("first-token"), token("second-token"))
    await run_flow(many([1, 2, 3], connection="api", concurrency=3), secrets=oauth(site))
    assert site.header("Authorization") == ["Basic c2hvcDpzM2NyZXQ=", *["Bearer first-token"] * 3]
    assert site.requests[0].body == "grant_type=client_credentials&scope=orders"
    site.requests.clear()
    site.on("/token", token("revoked"), token("brief", expires_in=0), token("fresh"))
    site.on("/", 401)
    assert not (await run_flow(many([1, 2], connection="api"), secrets=oauth(site))).failure
    assert site.header("Authorization")[1::2] == ["Bearer revoked", "Bearer brief", "Bearer fresh"]


async def test_a_refused_oauth_client_fails_the_run_and_no_message(site):
    site.on("/token", 400, 400)
    ran = await run_flow(
        {"steps": http(connection="api"), "onError": {"policy": "Ignore"}}, secrets=oauth(site)
    )
    assert "client_secret=s3cret" in site.requests[1].body
    assert (ran.failure.kind, ran.step("call")["errors"]) == (FailureKind.PERMANENT, 0)


async def test_a_private_authority_needs_ca_crt(start_site, tmp_path):
    tls, authority = loopback_tls(tmp_path)
    site = await start_site(tls)
    assert "ca.crt" in (await run_flow(http(url=site.url))).failure.summary
    ran = await run_flow(http(connection="api"), secrets={"api": {"url": site.url, "ca.crt": authority}})
    assert (ran.failure, len(site.requests)) == (None, 1)


async def test_a_dry_run_shows_the_request(site):
    secrets = {"api": {"url": site.url, "token": "s3cret"}}
    ran = await run_flow(http(connection="api", url="/a"), {"id": 1}, secrets=secrets, dry_run=True)
    (shown,) = ran.step("call")["shown"]
    assert (shown["url"], shown["body"], site.requests) == (f"{site.url}/a", {"id": 1}, [])
    assert "s3cret" not in repr(shown)
