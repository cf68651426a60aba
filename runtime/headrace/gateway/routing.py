"""Routes. A handler's signature says what it takes and gives, for the checks and for OpenAPI alike."""

import time
from collections.abc import AsyncGenerator, Callable, Sequence
from contextlib import ExitStack, aclosing, suppress
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
from inspect import isasyncgenfunction
from typing import Any, TypeVar, get_args, get_type_hints
from urllib.parse import parse_qsl

import msgspec
from aiohttp import web

from headrace.broker.access.auth import Access, BadToken
from headrace.broker.access.tenant import Tenant
from headrace.broker.access.tokens import Role
from headrace.broker.errors import Unavailable
from headrace.broker.store import Store
from headrace.gateway import metrics
from headrace.gateway.bodies import MAX_SHARE, Bodies, memory_for_values
from headrace.gateway.fields import Shape, read_field
from headrace.gateway.problems import BadArgument, Invalid, Problem, TooLarge, answer_to
from headrace.language.json import JsonError, dumps, loads
from headrace.spec.limits import MAX_MESSAGE_BYTES

PREFIX = "/v1/namespaces/{namespace}"
JSON = "application/json"
JSON_LINES = "application/jsonl"
_BESIDE_A_MESSAGE = 64 << 10  # such as params
BODIES = web.AppKey("bodies", Bodies)

Handler = TypeVar("Handler", bound=Callable[..., Any])


class Who(Enum):
    """The tokens that a route takes."""

    SENDERS = (Role.PUBLISH, Role.MANAGE)
    READERS = (Role.VIEW, Role.MANAGE)
    MANAGERS = (Role.MANAGE,)
    WEBHOOK = ()  # the flow's own token, and no role's


@dataclass(slots=True)
class Call:
    """A request whose token is good."""

    request: web.Request
    access: Access
    tenant: Tenant
    role: Role | None
    store: Store
    held: ExitStack  # closed when the request has been answered
    body: bytes | None = None

    def __getitem__(self, name: str) -> str:
        """A part of the path."""
        return self.request.match_info[name]

    async def read(self) -> bytes:
        """The body. `request.read` would hold any number of them in memory."""
        if self.body is None:
            self.body = await self.request.app[BODIES].read(self.request, self.held)
        return self.body


class Done(Shape):
    """It is done, and there is nothing to tell."""


class Route:
    """`raw` names the media types of a body that the handler reads itself."""

    def __init__(
        self, method: str, path: str, who: Who, handler: Callable[..., Any], raw: Sequence[str]
    ) -> None:
        self.method = method
        self.path = PREFIX + path
        self.who = who
        self.handler = handler
        self.raw = raw
        self.name = handler.__name__
        hints = get_type_hints(handler)
        self.query = hints.get("query")
        self.body = hints.get("body")
        self.streams = isasyncgenfunction(handler)
        self.answer = get_args(hints["return"])[0] if self.streams else hints["return"]

    async def serve(self, access: Access, request: web.Request) -> web.StreamResponse:
        started = time.perf_counter()
        with ExitStack() as held:
            try:
                call = Call(request, access, *await self._admit(access, request), held)
                answer = self.handler(call, **await self._arguments(call))
                if self.streams:
                    response = await self._stream(call, answer)
                else:
                    response = web.Response(body=dumps(await answer), content_type=JSON)
            except Exception as error:
                response = answer_to(error)
        metrics.requests(self.name, response.status).inc()
        metrics.seconds(self.name).observe(time.perf_counter() - started)
        return response

    async def _admit(self, access: Access, request: web.Request) -> tuple[Tenant, Role | None, Store]:
        namespace, token, role = request.match_info["namespace"], token_of(request, self.who), None
        if self.who is Who.WEBHOOK:
            tenant = await access.authorize_webhook(namespace, request.match_info["flow"], token)
        else:
            tenant, role = await access.authorize(namespace, token)
            if role not in self.who.value:
                needed = " or ".join(self.who.value)
                raise Problem(403, "Forbidden", f"the {role} token may not do this; it needs {needed}")
        return tenant, role, await access.store(tenant)

    async def _arguments(self, call: Call) -> dict[str, Any]:
        arguments = {}
        if self.query:
            arguments["query"] = _convert("query", _query_of(call.request), self.query, strict=False)
        elif self.who is not Who.WEBHOOK:  # A webhook's sender may add parameters of its own.
            _convert("query", _query_of(call.request), Shape, strict=False)
        if self.body:
            arguments["body"] = _convert("body", _parse(await call.read()), self.body, strict=True)
        return arguments

    async def _stream(self, call: Call, values: AsyncGenerator[Any]) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": JSON_LINES, "X-Accel-Buffering": "no"})
        async with aclosing(values):
            first = await anext(values)  # Before the status is sent, so that it can still be a refusal.
            with suppress(ConnectionError, Unavailable, BadToken):  # The caller asks again, and learns why.
                await response.prepare(call.request)
                await response.write(dumps(first) + b"\n")
                async for value in values:
                    await self._admit(call.access, call.request)  # The token may have been rotated.
                    await response.write(dumps(value) + b"\n")
        return response


class Routes(list[Route]):
    def __call__(
        self, method: str, path: str, who: Who, raw: Sequence[str] = ()
    ) -> Callable[[Handler], Handler]:
        def add(handler: Handler) -> Handler:
            self.append(Route(method, path, who, handler, raw))
            return handler

        return add


def token_of(request: web.Request, who: Who) -> str:
    if who is Who.WEBHOOK and (token := request.query.get("token")):
        return token
    # Behind the Kubernetes API server's proxy, Authorization has been used up.
    header = request.headers.get("X-Headrace-Authorization") or request.headers.get("Authorization", "")
    scheme, _, token = header.partition(" ")
    if scheme.lower() != "bearer":
        place = "?token=TOKEN" if who is Who.WEBHOOK else "the header `Authorization: Bearer TOKEN`"
        raise Problem(401, "BadToken", f"there is no token; send it as {place}")
    return token.strip()


def _parse(body: bytes) -> Any:
    if len(body) > MAX_MESSAGE_BYTES + _BESIDE_A_MESSAGE and memory_for_values(body) > MAX_SHARE:
        limit = f"{MAX_MESSAGE_BYTES >> 20} MiB"
        raise TooLarge(f"the request is too large: it has more values than fit in a message of {limit}")
    try:
        return loads(body or b"{}")
    except JsonError as error:
        raise Invalid(f"body: {error}") from None


def _query_of(request: web.Request) -> dict[str, str]:
    """aiohttp would replace what is not UTF-8, and two ids that differ there would become one."""
    try:
        pairs = parse_qsl(request.rel_url.raw_query_string, keep_blank_values=True, errors="strict")
    except UnicodeDecodeError:
        raise BadArgument("query: it is not UTF-8; percent-encode the UTF-8 bytes of each value") from None
    query: dict[str, str] = {}
    for name, value in pairs:
        if query.setdefault(name, value) != value:
            raise BadArgument(f"{name}: it is given twice, and takes one value")
    return query


def _convert(part: str, value: Any, shape: Any, *, strict: bool) -> Any:
    try:
        return msgspec.convert(value, shape, strict=strict, dec_hook=read_field, builtin_types=[Decimal])
    except msgspec.ValidationError as error:
        text, _, field = str(error).partition(" - at `$.")
        if "unknown field" in text:
            text += f"; it takes {', '.join(shape.__struct_encode_fields__) or 'none'}"
        raise BadArgument(f"{field.rstrip('`') or part}: {text}") from None
