"""Builds requests from messages and sends them, with credentials and retries, for `http` and `readHttp`."""

import re
from dataclasses import replace
from typing import Any

from yarl import URL

from headrace.language.template import TextTemplate, UrlTemplate
from headrace.spec.steps.http import Http, ReadHttp
from headrace.steps.core.connection import Connection
from headrace.steps.core.context import Context, Scope
from headrace.steps.core.errors import BadMessage, StepError, Transient
from headrace.steps.http.body import Body
from headrace.steps.http.conflicts import Conflict, Conflicts
from headrace.steps.http.credentials import CONTROL_CHARACTER, Credentials, basic
from headrace.steps.http.reply import Reply
from headrace.steps.http.transport import Request, Transport, parse_url

# A `url` whose host no message can change.
_FIXED_HOST = re.compile(r"(https?://[^/?{]+|\{\{+\s*params\.[^}]+\}\}+)([/?]|$)")
_MAX_LOGIN_REPLY = 16 * 1024


class Client:
    def __init__(self, spec: Http | ReadHttp, body: Any) -> None:
        self._spec = spec
        self._url = UrlTemplate(spec.url or "")
        self._headers = {name.lower(): TextTemplate(value) for name, value in spec.headers.items()}
        self._body = None if body is None else Body(body)
        self._transport = Transport(spec.timeout.total_seconds(), resend=isinstance(spec, Http))
        self._conflicts = Conflicts()
        self._credentials: Credentials | None = None

    @property
    def depends_on_message(self) -> bool:
        templates = [self._url, *self._headers.values(), self._body and self._body.template]
        return any(template and "message" in template.uses for template in templates)

    async def close(self) -> None:
        await self._transport.close()

    def prepare(self, message: Any, scope: Scope, context: Context) -> Request:
        written = self._url.render(message, scope)
        connection = context.connection()
        address = self._address(written, connection)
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
            if connection and (content_type := self._credentials_of(connection).headers.get("content-type")):
                headers["content-type"] = content_type
            body = self._body.encode(message, scope, headers.setdefault("content-type", "application/json"))
        return Request(self._spec.method, url, self._label(written, url), headers, body)

    async def call(self, request: Request, context: Context) -> Reply:
        """Returns a reply with a 2xx status, after as many attempts as the step's `retry` allows."""
        key = request.headers.get("idempotency-key")
        resent = False
        unclear_conflict: Reply | None = None

        async def attempt() -> Reply:
            nonlocal resent, unclear_conflict
            unclear_conflict = None
            try:
                reply, conflict = await self._send_authorized(request, context), Conflict.MESSAGE
                if reply.head.status == 409 and key:
                    conflict = self._conflicts.classify(reply, key, context.job)
                    unclear_conflict = reply if conflict is Conflict.UNCLEAR else None
                reply.check(key_in_use=conflict is not Conflict.MESSAGE)
            except Transient as outage:
                if outage.maybe_done:
                    resent, outage.maybe_done = True, not request.repeatable
                    if key:
                        self._conflicts.note_unanswered(key)
                raise
            return reply._replace(resent=True) if resent else reply

        try:
            return await context.retry(attempt)
        except (BadMessage, StepError):
            context.conceal_credentials(request.headers)  # The reply may echo them.
            if unclear_conflict:
                self._conflicts.note_lasting(context.job)
                unclear_conflict.check()
            raise

    def _label(self, written: str, url: URL) -> str:
        """Leaves out the Secret's address and the query, as either may be a credential."""
        spec = self._spec
        if spec.connection:
            return f"{spec.method} {written.partition('?')[0] or '/'} on {spec.connection!r}"
        return f"{spec.method} {str(url).partition('?')[0]}"

    def _address(self, written: str, connection: Connection | None) -> str:
        if connection is None or (connection.url is None and _FIXED_HOST.match(self._spec.url or "")):
            return written
        return connection.address(written)

    async def _send_authorized(self, request: Request, context: Context) -> Reply:
        credentials = self._credentials_for(request, context)
        if credentials and credentials.oauth:
            token = await credentials.oauth.get()
            reply = await self._send(request, context, credentials, token)
            if reply.head.status == 401 and reply.same_origin:  # Tokens can be revoked before they expire.
                reply = await self._send(request, context, credentials, await credentials.oauth.get(token))
        else:
            reply = await self._send(request, context, credentials)
        return reply

    def _credentials_for(self, request: Request, context: Context) -> Credentials | None:
        if not request.trusted or (connection := context.connection()) is None:
            return None
        if connection.url and not connection.covers(str(request.url)):
            raise Transient.plain(f"the Secret {connection.name!r} changed to another host during the run")
        return self._credentials_of(connection)

    def _credentials_of(self, connection: Connection) -> Credentials:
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


def body_of(reply: Reply, context: Context) -> Any:
    """A short reply may be that of a login, whose token later steps could copy or log."""
    body = reply.body()
    if len(reply.content) <= _MAX_LOGIN_REPLY:
        context.conceal_credentials(body)
    return body
