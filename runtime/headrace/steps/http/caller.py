"""What `http` and `readHttp` share: from a message to a request, and from a request to a good reply."""

import re
from dataclasses import replace
from typing import Any
from urllib.parse import urlencode

from yarl import URL

from headrace.language.json import dumps
from headrace.language.template import Template, TextTemplate, UrlTemplate
from headrace.language.values import text
from headrace.spec.steps.http import Http, ReadHttp
from headrace.steps.core.context import Context, Scope
from headrace.steps.core.errors import BadMessage, StepError, Transient
from headrace.steps.http.credentials import CONTROL_CHARACTER, FORM, Credentials, basic
from headrace.steps.http.reply import Reply
from headrace.steps.http.transport import Request, Transport, parse_url

# A `url` whose host no message can change.
_FIXED_HOST = re.compile(r"(https?://[^/?{]+|\{\{+\s*params\.[^}]+\}\}+)([/?]|$)")


class Caller:
    def __init__(self, spec: Http | ReadHttp, body: Any) -> None:
        self._spec = spec
        self._url = UrlTemplate(spec.url or "")
        self._headers = {name.lower(): TextTemplate(value) for name, value in spec.headers.items()}
        self._body = None if body is None else Template(body)
        self._transport = Transport(spec.timeout.total_seconds())
        self._credentials: Credentials | None = None

    @property
    def varies(self) -> bool:
        """Whether the request depends on the message."""
        templates = [self._url, *self._headers.values(), self._body]
        return any(template and "message" in template.uses for template in templates)

    async def close(self) -> None:
        await self._transport.close()

    def prepare(self, message: Any, scope: Scope, context: Context) -> Request:
        written = self._url.render(message, scope)
        address = self._address(written, context)
        try:
            url = parse_url(address)
        except BadMessage as error:
            if "message" in self._url.uses and not self._spec.connection:
                raise
            raise StepError(str(error), summary="the `url` is not an http:// or https:// address") from None
        headers = {name: template.render(message, scope) for name, template in self._headers.items()}
        for name, value in headers.items():
            if CONTROL_CHARACTER.search(value):
                raise BadMessage(f"the header {name!r} would hold a line break or a control character")
        if url.raw_user is not None or url.raw_password is not None:
            headers.setdefault("authorization", basic(url.user or "", url.password or ""))
            url = url.with_user(None)
        body = None
        if self._body:
            body = _encode(
                self._body.render(message, scope), headers.setdefault("content-type", "application/json")
            )
        return Request(self._spec.method, url, self._label(written, url), headers, body)

    async def call(self, request: Request, context: Context) -> Reply:
        """A reply with a 2xx status, after as many attempts as the step's `retry` allows."""
        return await context.retry(lambda: self._attempt(request, context))

    def _label(self, written: str, url: URL) -> str:
        """Leaves out the Secret's address and the query, as either may be a credential."""
        spec = self._spec
        if spec.connection:
            return f"{spec.method} {written.partition('?')[0] or '/'} on {spec.connection!r}"
        return f"{spec.method} {str(url).partition('?')[0]}"

    def _address(self, written: str, context: Context) -> str:
        connection = context.connection()
        if connection is None or (connection.url is None and _FIXED_HOST.match(self._spec.url or "")):
            return written
        return connection.address(written)

    async def _attempt(self, request: Request, context: Context) -> Reply:
        credentials = self._credentials_for(request, context)
        if credentials and credentials.oauth:
            token = await credentials.oauth.get()
            reply = await self._send(request, context, credentials, token)
            if reply.head.status == 401 and reply.stayed:  # Tokens can be revoked before they expire.
                reply = await self._send(request, context, credentials, await credentials.oauth.get(token))
        else:
            reply = await self._send(request, context, credentials)
        reply.check(repeatable=request.repeatable)
        return reply

    def _credentials_for(self, request: Request, context: Context) -> Credentials | None:
        if not request.trusted or (connection := context.connection()) is None:
            return None
        if connection.url and not connection.covers(str(request.url)):
            raise Transient.plain(f"the Secret {connection.name!r} changed to another host during the run")
        if self._credentials is None or self._credentials.connection is not connection:
            self._credentials = Credentials(connection, self._transport)
        return self._credentials

    async def _send(
        self, request: Request, context: Context, credentials: Credentials | None, token: str | None = None
    ) -> Reply:
        if credentials:
            request = replace(request, headers=request.headers | credentials.headers)
        if token:
            context.conceal(token)
            request.headers["authorization"] = f"Bearer {token}"
        if limit := self._spec.rate_limit:
            name = self._spec.connection or str(request.url.origin())
            await context.throttle(name, limit.per.total_seconds() / limit.requests)
        return await self._transport.send(request, credentials.tls if credentials else None)


def _encode(body: Any, content_type: str) -> bytes:
    kind = content_type.partition(";")[0].strip().lower()
    if kind == FORM and isinstance(body, dict):
        fields = [(name, value if isinstance(value, list) else [value]) for name, value in body.items()]
        return urlencode([(name, text(value)) for name, values in fields for value in values]).encode()
    if kind.endswith("json"):
        return dumps(body)
    return body if isinstance(body, bytes) else text(body).encode()
