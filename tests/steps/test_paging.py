"""A model API with each style of paging and each way to end. Every item arrives once, or the run fails."""

import itertools
from urllib.parse import quote

import pytest
from aiohttp import web

from headrace.spec.runs import FailureKind
from tests.support.flows import run_flow

SIZE = 3
QUICKLY = {"attempts": 2, "interval": "1ms"}

# The step's `next` for each style. The API takes the position from the query parameter `at`.
COUNTING = {
    "page": "{'at': response.page * 3}",
    "page with a total": "response.page * 3 < response.body.total ? {'at': response.page * 3} : null",
    "offset with a flag": "response.body.more ? {'at': response.page * 3} : false",
}
POINTING = {
    "cursor": "{'at': response.body.?next}",
    "cursor beside a filter": "{'at': response.body.?next, 'filter': '', 'archived': false}",
    "cursor that is left out": "{?'at': response.body.?next, 'limit': 3}",
    "cursor in a header": "{'at': response.headers[?'x-next']}",
    "url": "response.body.?url",
    "link": None,
}
# What the last page says about the next one, and what the API answers past the end.
LAST_PAGES = ["absent", "null", "empty text", "false", "itself", "the first", "one more"]
PAST_THE_END = ["empty", "no content", "not found", "the last page", "the first page"]


class Api:
    def __init__(self, count, last="absent", past="empty", hidden=(), volatile=False):
        self.rows = [{"id": number} for number in range(count)]
        self.visible = [row for row in self.rows if row["id"] not in hidden]
        self._last, self._past = last, past
        self._clock = itertools.count() if volatile else itertools.repeat(0)

    def position(self, request):
        return int(request.query.get("at", "0").removeprefix("a/b,+ "))

    def reply(self, at):
        if at and at >= len(self.rows):
            match self._past:
                case "no content" | "not found":
                    return web.Response(status=204 if self._past == "no content" else 404)
                case "the last page" | "the first page":
                    at = max(len(self.rows) - 1, 0) // SIZE * SIZE if self._past == "the last page" else 0
        data = [row for row in self.rows[at : at + SIZE] if row in self.visible]
        more = at + SIZE < len(self.rows)
        body = {"data": data, "total": len(self.rows), "more": more, "took": next(self._clock)}
        ends = {"itself": at, "the first": 0, "one more": at + SIZE if data else None}
        following, headers = at + SIZE if more else ends.get(self._last), {}
        if following is not None:
            cursor = f"a/b,+ {following}"
            url = f"?at={quote(cursor, safe='')}" if following else "/"
            body |= {"next": cursor, "url": url}
            headers = {"X-Next": cursor, "Link": f'</>; rel="first", <{url}>; rel="next"'}
        elif self._last in (markers := {"null": None, "empty text": "", "false": False}):
            body |= dict.fromkeys(["next", "url"], markers[self._last])
        return self.write(body, headers)

    def write(self, body, headers):
        return web.json_response(body, headers=headers)

    async def handle(self, request):
        return self.reply(self.position(request))


@pytest.fixture
def read(site):
    async def run(api, following, **fields):
        """Returns the run's failure, having checked the promise."""
        site.on("/", *[api.handle] * 40, *[500] * 3)
        step = {"url": site.url, "items": "response.body.data", "next": following, "retry": QUICKLY} | fields
        ran = await run_flow({"steps": [{"name": "read", "readHttp": step}], "onError": {"policy": "Ignore"}})
        arrived = ran.step("read").get("messages", [])
        assert arrived == (api.visible[: len(arrived)] if ran.failure else api.visible)
        return ran.failure

    return run


@pytest.mark.parametrize("last", LAST_PAGES)
@pytest.mark.parametrize("style", POINTING)
async def test_an_api_that_names_its_next_page_is_read_to_the_end(read, style, last):
    for count, volatile in itertools.product([0, 1, 3, 7, 9], [False, True]):
        failure = await read(Api(count, last, volatile=volatile), POINTING[style])
        # A cursor for the first page is another request than none, and so looks like one that was ignored.
        if not (
            "cursor" in style and last in ("itself", "the first") and (count <= SIZE or last != "itself")
        ):
            assert failure is None, count


@pytest.mark.parametrize("past", PAST_THE_END)
@pytest.mark.parametrize("style", COUNTING)
async def test_an_api_whose_pages_are_counted_is_read_to_the_end_or_the_run_fails(read, style, past):
    for count in [1, 3, 7, 9]:
        failure = await read(Api(count, past=past), COUNTING[style])
        assert (failure is None) == (style != "page" or past in ("empty", "no content")), count


class Bare(Api):
    """Its empty pages are all alike, as the cursor is in the headers alone."""

    def write(self, body, headers):
        return web.json_response({"data": body["data"], "total": body["total"]}, headers=headers)


@pytest.mark.parametrize("style", ["cursor in a header", "link", "page with a total"])
async def test_empty_pages_in_the_middle_do_not_end_the_list(read, style):
    assert await read(Bare(17, hidden=range(3, 15)), (POINTING | COUNTING)[style]) is None


class CursorElsewhere(Api):
    """Takes its cursor in the request's body or in a header, where `next` cannot put it."""

    def position(self, request):
        return 0


@pytest.mark.parametrize("volatile", [False, True])
@pytest.mark.parametrize("style", ["cursor", "cursor in a header", "page"])
async def test_a_cursor_that_the_api_ignores_fails_the_run(read, style, volatile):
    api = CursorElsewhere(7, volatile=volatile)
    failure = await read(api, (POINTING | COUNTING)[style], method="POST", body={"limit": SIZE})
    assert "page 2 has the same items as page 1" in failure.summary


class Scroll(Api):
    """Keeps the position itself, and gives one token for all pages. It may lose one page's reply."""

    def __init__(self, count, past="empty", lose=(None, None)):
        super().__init__(count, past=past)
        self._positions, self._lose = itertools.count(0, SIZE), lose

    def write(self, body, headers):
        return web.json_response({"data": body["data"], "next": "token", "took": body["took"]})

    async def handle(self, request):
        at, (page, how) = next(self._positions), self._lose
        if at // SIZE + 1 == page:
            if how == "hang up":
                request.transport.abort()
            return web.Response(status=502)
        return self.reply(at)


@pytest.mark.parametrize("past", ["empty", "no content", "the last page", "the first page"])
@pytest.mark.parametrize("count", [4, 9, 14])
async def test_a_scroll_token_is_followed_until_a_page_is_empty_or_repeats(read, count, past):
    assert await read(Scroll(count, past), POINTING["cursor"]) is None


@pytest.mark.parametrize("how", ["hang up", "502"])
@pytest.mark.parametrize("page", [2, 3, 5])
async def test_a_scroll_that_loses_a_reply_is_an_outage_and_skips_no_page(read, page, how):
    failure = await read(Scroll(14, lose=(page, how)), POINTING["cursor"])
    assert (failure.kind, "from its start" in failure.summary) == (FailureKind.TRANSIENT, True)


@pytest.mark.parametrize("how", ["hang up", "502"])
async def test_a_page_with_an_address_of_its_own_is_asked_for_again(read, how):
    class Flaky(Api):
        requests = itertools.count()

        async def handle(self, request):
            if next(self.requests) % 2:
                return await super().handle(request)
            if how == "hang up":
                request.transport.abort()
            return web.Response(status=502)

    assert await read(Flaky(7), None) is None


FROM_THE_LAST = "size(response.body.data) > 0 ? {'at': response.body.data.last().value().%s} : null"


@pytest.mark.parametrize("count", [2, 3, 4, 5, 8])
async def test_a_cursor_that_includes_its_own_item_gives_it_once(read, count):
    assert await read(Api(count), FROM_THE_LAST % "id") is None


async def test_a_list_that_grows_at_its_head_gives_each_item_once(read):
    class Growing(Api):
        def reply(self, at):
            reply = super().reply(at)
            self.rows.insert(0, {"id": -len(self.rows)})
            return reply

    assert await read(Growing(10), POINTING["cursor"]) is None


async def test_pages_that_overlap_fail_the_run_if_their_items_have_no_id(read):
    api = Api(8)
    api.rows = api.visible = [{"sku": number} for number in range(8)]
    assert "no `id`" in (await read(api, FROM_THE_LAST % "sku")).summary


async def test_a_list_may_have_equal_items(read):
    api = Api(0)
    api.rows = api.visible = ["a", "b", "a", "a", "c", "c", "c", "d"]
    assert await read(api, None) is None


async def test_a_cursor_that_a_whole_page_shares_fails_the_run(read):
    api = Api(9)
    for row in api.rows:
        row["day"] = min(row["id"], 2) if row["id"] < 8 else 8
    assert "share one cursor" in (await read(api, FROM_THE_LAST % "day")).summary
