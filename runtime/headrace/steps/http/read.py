"""The step `readHttp`."""

from typing import Any

from yarl import URL

from headrace.language.errors import EvaluationError, brief
from headrace.language.expression import NAMES, Expression
from headrace.language.values import text, type_name
from headrace.spec.steps import http as spec
from headrace.steps.core.base import BAD_MESSAGE, Chunks, Input
from headrace.steps.core.chunk import Chunk
from headrace.steps.core.context import Context, Scope
from headrace.steps.core.errors import BadMessage, StepError
from headrace.steps.http.client import Client, body_of
from headrace.steps.http.next_page import NextPage
from headrace.steps.http.paging import Page, Paging
from headrace.steps.http.reply import Reply
from headrace.steps.http.transport import Request


class ReadHttp(Input[spec.ReadHttp]):
    def __init__(self, spec: spec.ReadHttp) -> None:
        super().__init__(spec)
        self._client = Client(spec, spec.body)
        self._items = Expression(spec.items, (*NAMES, "response")) if spec.items else None
        self._next = NextPage(spec.next)

    async def close(self) -> None:
        await self._client.close()

    async def read(self, message: Any, scope: Scope, context: Context) -> Chunks:
        request = self._client.prepare(message, scope, context)
        paging = Paging(context.log, only_counts=self._next.only_counts)
        was_list = False
        while True:
            number = paging.number
            try:
                reply = await self._client.call(request, context)
                body = body_of(reply, context)
                items, following = self._parse(reply, body, number, message, scope)
                if was_list and isinstance(body, dict) and not self._items:
                    raise BadMessage(f"the reply is no list, as the page before was: {brief(text(body))}")
                was_list = isinstance(body, list)
            except BAD_MESSAGE as error:
                if number == 1 and self._client.depends_on_message:
                    raise
                # No message is to blame, and `onError: Ignore` must not pass half a list for a whole one.
                summary = f"page {number} could not be read"
                raise StepError(f"page {number}: {error}", summary=summary) from None
            page = Page((request.url, reply.head.url), reply.content, items, following, reply.resent)
            for piece in Chunk(paging.take(page)).pieces():
                yield piece
            if paging.ended or following is None:
                return
            request = _next_request(request, reply, following)

    def _parse(
        self, reply: Reply, body: Any, number: int, message: Any, scope: Scope
    ) -> tuple[list[Any], URL | None]:
        """Returns the page's items, and the address of the next page."""
        head = reply.head
        headers = {name.lower(): ", ".join(head.headers.getall(name)) for name in head.headers}
        response = {"status": head.status, "headers": headers, "body": body, "page": number}
        scope = {name: scope[name] for name in NAMES if name != "message"} | {"response": response}
        try:
            items = self._items.evaluate(message, scope) if self._items else _default_items(reply, body)
            following = self._next.address(reply, message, scope)
        except EvaluationError:
            if head.status == 204:  # Some APIs answer "No Content" where the list has ended.
                return [], None
            raise
        if items is None and isinstance(body, dict) and (error := body.get("errors") or body.get("error")):
            raise BadMessage(f"the reply has an error in place of items: {brief(text(error))}")
        if items is not None and not isinstance(items, list):
            raise BadMessage(f"`items` must give a list, not {type_name(type(items))}")
        return items or [], following


def _default_items(reply: Reply, body: Any) -> Any:
    if isinstance(body, str):
        raise BadMessage(f"the reply is {reply.head.content_type}, not JSON; write `items` to take it apart")
    return body if body is None or isinstance(body, list) else [body]


def _next_request(request: Request, reply: Reply, url: URL) -> Request:
    """After a redirect to another origin, the following pages get no credentials either."""
    return (request if reply.same_origin else request.moved(reply.head.url)).moved(url)
