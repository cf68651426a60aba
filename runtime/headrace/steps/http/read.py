"""The step `readHttp`."""

from typing import Any

from yarl import URL

from headrace.language.expression import NAMES, Expression
from headrace.language.values import text, type_name
from headrace.spec.steps import http as spec
from headrace.steps.core.base import BAD_MESSAGE, Chunks, Input
from headrace.steps.core.chunk import Chunk
from headrace.steps.core.context import Context, Scope
from headrace.steps.core.errors import BadMessage, StepError
from headrace.steps.http.caller import Caller
from headrace.steps.http.reply import Reply
from headrace.steps.http.transport import Request, parse_url

MAX_PAGES = 100_000
MAX_EMPTY_PAGES = 1000  # in a row
_REMEDY = "make `next` give null after the last page"


class ReadHttp(Input[spec.ReadHttp]):
    def __init__(self, spec: spec.ReadHttp) -> None:
        super().__init__(spec)
        self._caller = Caller(spec, spec.body)
        self._items, self._next = (
            Expression(source, (*NAMES, "response")) if source else None for source in (spec.items, spec.next)
        )

    async def close(self) -> None:
        await self._caller.close()

    async def read(self, message: Any, scope: Scope, context: Context) -> Chunks:
        request = self._caller.prepare(message, scope, context)
        fetched: set[int] = set()
        last_content, last_with_items = None, 0
        for page in range(1, MAX_PAGES + 1):
            try:
                reply = await self._caller.call(request, context)
                fetched |= {_fingerprint(request.url), _fingerprint(reply.head.url)}
                items, following = self._study(reply, page, message, scope)
            except BAD_MESSAGE as error:
                if page == 1 and self._caller.varies:
                    raise
                # No message is to blame, and `onError: Ignore` must not pass half a list for a whole one.
                raise StepError(f"page {page}: {error}", summary=f"page {page} could not be read") from None
            for piece in Chunk(items).pieces():
                yield piece
            # Counting pages up gives no end, but past the last one they are empty and all alike.
            if following is None or (
                not items and "Link" not in reply.head.headers and reply.content == last_content
            ):
                return
            if _fingerprint(following) in fetched:
                context.log(f"stopped after page {page}: the next one has been fetched already")
                return
            last_with_items = page if items else last_with_items
            if page - last_with_items == MAX_EMPTY_PAGES:
                raise StepError.plain(f"{MAX_EMPTY_PAGES:,} pages in a row had no items; {_REMEDY}")
            request, last_content = _next_request(request, reply, following), reply.content
        raise StepError.plain(f"there are more than {MAX_PAGES:,} pages; {_REMEDY}")

    def _study(self, reply: Reply, page: int, message: Any, scope: Scope) -> tuple[list[Any], URL | None]:
        """A page's items, and the address of the next."""
        head, body = reply.head, reply.body()
        headers = {name.lower(): ", ".join(head.headers.getall(name)) for name in head.headers}
        response = {"status": head.status, "headers": headers, "body": body, "page": page}
        scope = {name: scope[name] for name in NAMES if name != "message"} | {"response": response}
        if self._items:
            items = self._items.evaluate(message, scope)
        elif isinstance(body, str):
            raise BadMessage(f"the reply is {head.content_type}, not JSON; write `items` to take it apart")
        else:
            items = body if body is None or isinstance(body, list) else [body]
        if items is not None and not isinstance(items, list):
            raise BadMessage(f"`items` must give a list, not {type_name(type(items))}")
        return items or [], _address(
            self._next.evaluate(message, scope) if self._next else _link(reply), head.url
        )


def _link(reply: Reply) -> str | None:
    links = reply.head.links.values()
    return next((str(link["url"]) for link in links if "next" in str(link.get("rel")).lower().split()), None)


def _address(following: Any, current: URL) -> URL | None:
    if following is None or following == "":
        return None
    if isinstance(following, str):
        return parse_url(following, current).with_user(None)
    if not isinstance(following, dict):
        raise BadMessage(f"`next` must give a URL, a map or null, not {type_name(type(following))}")
    query = {name: text(value) for name, value in following.items()}
    return current.update_query(query) if query and all(query.values()) else None


def _next_request(request: Request, reply: Reply, url: URL) -> Request:
    """Once a redirect has left the origin, the pages that it leads to get no credentials either."""
    return (request if reply.stayed else request.moved(reply.head.url)).moved(url)


def _fingerprint(url: URL) -> int:
    return hash((url.scheme, url.host, url.port, url.path, *sorted(url.query.items())))
