"""The headers that a connection adds to a request."""

import asyncio
import re
from time import monotonic
from urllib.parse import urlencode

from headrace.steps.core.connection import Connection, basic_login
from headrace.steps.core.errors import BadMessage, StepError, Transient
from headrace.steps.core.tls import trust_of
from headrace.steps.http.body import FORM
from headrace.steps.http.reply import Reply
from headrace.steps.http.transport import Request, Transport, parse_url

CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0a-\x1f\x7f]")
_ASSUMED_LIFETIME = 3600


def basic(user: str, password: str) -> str:
    return f"Basic {basic_login(user, password)}"


class Credentials:
    """The headers, OAuth2 token and TLS settings from one version of a Secret."""

    def __init__(self, connection: Connection, transport: Transport) -> None:
        self.connection = connection
        self.tls = trust_of(connection)
        values = connection.values
        self.oauth = AccessToken(connection, transport) if "tokenUrl" in values else None
        self.headers = {}
        if "token" in values:
            self.headers["authorization"] = f"Bearer {values['token']}"
        elif "username" in values or "password" in values:
            self.headers["authorization"] = basic(values.get("username", ""), values.get("password", ""))
        self.headers |= {key[7:].lower(): value for key, value in values.items() if key.startswith("header.")}
        for name, value in self.headers.items():
            if CONTROL_CHARACTER.search(value):
                raise StepError.plain(
                    f"the Secret {connection.name!r} has a line break in the header {name!r}"
                )


class AccessToken:
    """An OAuth2 token from the client credentials grant. Runs that need a new one share one request."""

    def __init__(self, connection: Connection, transport: Transport) -> None:
        self._connection = connection
        self._transport = transport
        self._lock = asyncio.Lock()
        self._token = ""
        self._renew_at = 0.0

    async def get(self, refused: str | None = None) -> str:
        """A token that is not about to expire, and was not just refused."""
        async with self._lock:
            if self._token == refused or monotonic() >= self._renew_at:
                asked = monotonic()
                self._token, lifetime = await self._fetch()
                self._renew_at = asked + max(0.9 * lifetime, lifetime - 60)
            return self._token

    async def _fetch(self) -> tuple[str, float]:
        connection = self._connection
        client, secret = connection.require("clientId"), connection.require("clientSecret")
        try:
            # The standard lets a server take the client's credentials in a header or in the form.
            reply = await self._ask({"authorization": basic(client, secret)}, {})
            if reply.head.status in (400, 401, 403):
                reply = await self._ask({}, {"client_id": client, "client_secret": secret})
            reply.check()
            grant = reply.body()
        except Transient as outage:
            outage.maybe_done = False  # The step's own request has not been sent.
            raise
        except BadMessage as error:
            summary = (
                f"no OAuth2 token; check tokenUrl, clientId, clientSecret and scope in {connection.name!r}"
            )
            raise StepError(f"{summary}: {error}", summary=summary) from None
        token = grant.get("access_token") if isinstance(grant, dict) else None
        if not isinstance(token, str) or not token or CONTROL_CHARACTER.search(token):
            raise StepError.plain(f"the tokenUrl of the Secret {connection.name!r} gave no `access_token`")
        lifetime = str(grant.get("expires_in")).partition(".")[0]
        return token, float(lifetime) if lifetime.isdecimal() else _ASSUMED_LIFETIME

    async def _ask(self, headers: dict[str, str], form: dict[str, str]) -> Reply:
        values = self._connection.values
        form = {"grant_type": "client_credentials", **form}
        if values.get("scope"):
            form["scope"] = values["scope"]
        headers = headers | {"content-type": FORM, "accept": "application/json"}
        url, label = parse_url(values["tokenUrl"]), "the request for an OAuth2 token"
        request = Request("POST", url, label, headers, urlencode(form).encode())
        return await self._transport.send(request, trust_of(self._connection), follow=False)
