import pytest
from aiohttp import web

from tests.support.flows import run_flow


def read(**fields):
    return [{"name": "read", "readHttp": fields}]


def page(body, link=None):
    return web.json_response(
        body, headers={"Link": f'</first>; rel="prev", <{link}>; rel="next"'} if link else {}
    )


async def test_the_link_header_is_followed_and_no_page_is_fetched_twice(site):
    site.on("/", page([1, 2], "?a=1&b=2"), 503, page([], "/last"))
    site.on("/last", page([{"id": 3}], "/?b=2&a=1"))
    ran = await run_flow(read(url=site.url, retry={"interval": "1ms"}))
    assert ran.messages("read") == [1, 2, {"id": 3}]
    assert site.paths == ["/", "/?a=1&b=2", "/?a=1&b=2", "/last"]
    assert "fetched already" in ran.step("read")["logs"][0]


async def test_next_may_replace_query_parameters(site):
    site.on("/", page({"data": [1], "cursor": "a+b&c"}), page({"data": [2], "cursor": None}))
    steps = read(
        url=f"{site.url}/?cursor=0&n=1", items="response.body.data", next="{'cursor': response.body.cursor}"
    )
    assert (await run_flow(steps)).messages("read") == [1, 2]
    assert site.paths == ["/?cursor=0&n=1", "/?n=1&cursor=a%2Bb%26c"]


@pytest.mark.parametrize(
    "header",
    [
        '<ADDRESS>; rel="next"',
        "<ADDRESS>;REL=Next",
        '</a,b>; title="x, <y>; rel=next"; rel=prev, <ADDRESS>; type="a;b"; rel="next last"',
    ],
)
@pytest.mark.parametrize(
    "address", ["/a%2Fb?ids=1%2C2&s=%7e+%20%3D", "/a;b//c?page[after]=1,2;3|{4}&flag&q="]
)
async def test_a_link_is_fetched_as_written(site, header, address):
    site.on("/", web.json_response([1], headers={"Link": header.replace("ADDRESS", address)}))
    await run_flow(read(url=site.url))
    assert site.paths == ["/", address]


async def test_next_leaves_other_parameters_as_written(site):
    site.on("/a/b", page({"next": 2}), page({"next": None}))
    await run_flow(read(url=f"{site.url}/a%2Fb?ids=1%2C2&q=a%20b", next="{'page': response.body.next}"))
    assert site.paths[1] == "/a%2Fb?ids=1%2C2&q=a%20b&page=2"


async def test_counting_pages_ends_where_they_are_empty_and_alike(site):
    site.on("/", page([1]), page([]), page([]), page([2]))
    ran = await run_flow(read(url=site.url, next="{'page': response.page + 1}"))
    assert (ran.messages("read"), site.paths) == ([1], ["/", "/?page=2", "/?page=3"])


async def test_headers_never_follow_next_to_another_origin(site, start_site):
    other = await start_site()
    site.on("/", page([1], "/2"))
    site.on("/2", page([2], other.url))
    other.on("/", page([3], f"{site.url}/3"))
    site.on("/3", page([4]))
    secrets = {"api": {"url": site.url, "token": "s3cret"}}
    ran = await run_flow(read(connection="api", headers={"X-Api-Key": "k"}), secrets=secrets)
    assert ran.messages("read") == [1, 2, 3, 4]
    assert site.header("Authorization") == ["Bearer s3cret", "Bearer s3cret", None]
    assert other.header("Authorization") == other.header("X-Api-Key") == [None]


@pytest.mark.parametrize(
    ("second", "words"),
    [
        (lambda: 404, "HTTP 404"),
        (lambda: web.Response(text="<p>Log in</p>", content_type="text/html"), "text/html, not JSON"),
        (lambda: web.Response(text="[1,", content_type="application/json"), "not valid JSON"),
        (lambda: web.json_response([2], headers={"Link": '/3; rel="next"'}), "Link header"),
        (lambda: page({"message": "Try later"}), "no list, as the page before was"),
        (lambda: page([2], "file:///etc/hosts"), "not an http:// or https:// address"),
    ],
)
async def test_a_list_that_breaks_off_fails_the_run_whatever_on_error_says(site, second, words):
    site.on("/", page([1], "/?page=2"), second())
    ran = await run_flow({"steps": read(url=site.url), "onError": {"policy": "Ignore"}})
    assert "page 2" in ran.failure.text
    assert words in ran.failure.text


@pytest.mark.parametrize("last", [{"data": None, "errors": ["too fast"]}, {"ok": False, "error": "too fast"}])
async def test_an_error_in_place_of_items_does_not_end_the_list(site, last):
    site.on("/", page({"data": [1], "next": "/?page=2"}), page(last))
    ran = await run_flow(read(url=site.url, items="response.body.?data", next="response.body.?next"))
    assert "too fast" in ran.failure.text
    assert "too fast" not in ran.failure.summary


async def test_null_in_place_of_items_is_an_empty_page(site):
    site.on("/", page({"data": [1], "next": "/?page=2"}), page({"data": None, "errors": []}))
    ran = await run_flow(read(url=site.url, items="response.body.data", next="response.body.?next"))
    assert (ran.failure, ran.messages("read")) == (None, [1])


async def test_a_look_up_per_message_fails_only_its_message(site):
    site.on("/a", 404)
    site.on("/b", page(["found"]))
    steps = [
        {"name": "ids", "values": {"items": ["a", "b"]}},
        {"name": "read", "from": ["ids"], "readHttp": {"url": site.url + "/{{message}}"}},
    ]
    ran = await run_flow({"steps": steps, "onError": {"policy": "Ignore"}})
    assert (ran.messages("read"), ran.step("read")["badMessages"][0]["status"]) == (["found"], 404)


async def test_endless_empty_pages_that_differ_fail_the_run(site, monkeypatch):
    monkeypatch.setattr("headrace.steps.http.paging.MAX_EMPTY_PAGES", 3)
    site.on("/", *(page({"page": number, "data": [1] * (number == 3)}) for number in range(1, 10)))
    ran = await run_flow(read(url=site.url, items="response.body.data", next="{'page': response.page + 1}"))
    assert "3 pages in a row had no items; make `next` give null" in ran.failure.summary
    assert len(site.paths) == 6


async def test_an_outage_says_why_it_was_not_tried_again(site):
    site.on("/", 503, 503, 500, web.Response(status=429, headers={"Retry-After": "7200"}))
    for fields, words in [
        ({"retry": {"attempts": 1, "interval": "1ms"}}, "gave up after attempt 2"),
        ({"method": "POST"}, "write `retry` to repeat it"),
        ({}, "waiting 7200s to try again would pass `timeout`"),
    ]:
        assert words in (await run_flow(read(url=site.url, **fields))).failure.text
