"""Sends one request and follows its redirects."""

import asyncio
from dataclasses import dataclass, replace
from functools import lru_cache
from ssl import SSLContext
from string import punctuation
from urllib.parse import quote, urljoin, urlsplit

import aiohttp
from yarl import URL

from headrace.steps.core.errors import BadMessage, StepError, Transient
from headrace.steps.http.guard import LinkLocal, open_socket
from headrace.steps.http.reply import MAX_SIZE, Reply

MAX_REDIRECTS = 10
_MAX_HEADER_BYTES = 128 * 1024
_MAX_HEADERS = 512
# Seconds. Most servers keep an idle connection longer, so a POST seldom meets one that is being closed.
_KEEP_ALIVE = 4
_URL_CHARACTERS = "%/?:@!$&'()*+,;="
_REDIRECTS = (301, 302, 303, 307, 308)


@dataclass(slots=True)
class Request:
    method: str
    url: URL
    label: str  # what errors call it, with no credential
    headers: dict[str, str]  # by lower-case name
    body: bytes | None = None
    trusted: bool = True  # it has never left the origin for which its headers were written

    @property
    def repeatable(self) -> bool:
        return self.method not in ("POST", "PATCH")

    def moved(self, url: URL) -> "Request":
        """The request for an address that a reply gave. Once it has left the origin, it has no headers."""
        if (url.scheme, url.host, url.port) == (self.url.scheme, self.url.host, self.url.port):
            return replace(self, url=url)
        headers = {name: value for name, value in self.headers.items() if name == "content-type"}
        return replace(self, url=url, headers=headers, trusted=False)


@lru_cache(maxsize=64)
def parse_url(text: str, base: URL | None = None) -> URL:
    """Keeps escapes as they are written, since a signed address depends on them.

    With a `base`, the address is a server's own, so its punctuation is kept too.
    """
    safe = punctuation if base else _URL_CHARACTERS
    try:
        parts = urlsplit(urljoin(str(base), text) if base else text)
        if origin := _origin(parts.scheme, parts.netloc):
            path, query = (quote(part, safe, errors="surrogateescape") for part in (parts.path, parts.query))
            return URL(f"{origin}{path or '/'}{'?' if query else ''}{query}", encoded=True)
    except ValueError:
        pass
    raise BadMessage(f"{text!r} is not an http:// or https:// address")


@lru_cache(maxsize=64)
def _origin(scheme: str, authority: str) -> str | None:
    url = URL(f"{scheme}://{authority}")
    return str(url) if url.scheme in ("http", "https") and url.host else None


class Transport:
    """A pool of connections. It keeps no cookies, and takes no proxy from the environment."""

    def __init__(self, timeout: float, *, resend: bool) -> None:
        """With `resend`, aiohttp silently repeats a GET or the like once if its connection breaks."""
        self._timeout = timeout
        self._middlewares = () if resend else (_report_broken_connection,)
        self._session: aiohttp.ClientSession | None = None

    async def close(self) -> None:
        if self._session:
            await self._session.close()
            self._session = None

    async def send(self, request: Request, tls: SSLContext | None, *, follow: bool = True) -> Reply:
        hop = request
        try:
            async with asyncio.timeout(self._timeout):
                for _ in range(MAX_REDIRECTS + 1):
                    reply = await self._exchange(hop, tls)
                    if not follow or not (redirected := _redirected(hop, reply)):
                        return reply
                    hop = redirected
        except (aiohttp.ClientError, TimeoutError) as error:
            raise _failure(request, error, redirected=hop is not request) from None
        summary = f"was redirected more than {MAX_REDIRECTS} times"
        raise StepError(f"{request.label} {summary}", summary=f"the request {summary}")

    async def _exchange(self, request: Request, tls: SSLContext | None) -> Reply:
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                limit=0, keepalive_timeout=_KEEP_ALIVE, socket_factory=open_socket
            ),
            cookie_jar=aiohttp.DummyCookieJar(),
            # Ends before the whole request does, to tell a request that was never sent from one that was.
            timeout=aiohttp.ClientTimeout(connect=0.9 * self._timeout, ceil_threshold=self._timeout),
            headers={"User-Agent": "headrace"},
            middlewares=self._middlewares,
            max_line_size=_MAX_HEADER_BYTES,
            max_field_size=_MAX_HEADER_BYTES,
            max_headers=_MAX_HEADERS,
        )
        async with self._session.request(
            request.method,
            request.url,
            headers=request.headers,
            data=request.body,
            ssl=tls or True,
            allow_redirects=False,
        ) as head:
            content = bytearray()
            while len(content) <= MAX_SIZE and (piece := await head.content.readany()):
                content += piece
            return Reply(head, bytes(content), request.label, request.trusted)


async def _report_broken_connection(
    request: aiohttp.ClientRequest, handler: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """Turns the errors after which aiohttp would send a request again into one after which it does not."""
    try:
        return await handler(request)
    except aiohttp.ClientConnectorError:
        raise
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        raise aiohttp.ClientConnectionError from error


def _failure(request: Request, error: Exception, *, redirected: bool) -> StepError:
    cause, detail = _cause(error)
    text = f"{request.label}: {cause}{f' ({detail})' if detail else ''}"
    if isinstance(error, aiohttp.ClientConnectorCertificateError | aiohttp.InvalidURL) or _is_refused(error):
        return StepError(text, summary=cause)
    sent = redirected or not isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError)
    return Transient(text, summary=cause, maybe_done=sent)


def _is_refused(error: Exception) -> bool:
    return isinstance(getattr(error, "os_error", None), LinkLocal)


def _cause(error: Exception) -> tuple[str, object]:
    """Returns a summary for the status, and a detail for the journal. Neither holds the URL."""
    match error:
        case aiohttp.ClientConnectorCertificateError(certificate_error=detail):
            return "the server's certificate is not trusted; give the connection a `ca.crt`", detail
        case aiohttp.ClientConnectorError() if _is_refused(error):
            return "the host has a link-local address, which is refused", None
        case aiohttp.ClientConnectorError():
            return "cannot connect", error
        case aiohttp.InvalidURL():
            return "the address is not valid", error.description
        case aiohttp.ConnectionTimeoutError():
            return "cannot connect", "timed out"
        case aiohttp.ClientResponseError():
            return f"the reply is not HTTP, or has a header of over {_MAX_HEADER_BYTES >> 10} KiB", None
        case TimeoutError():
            return "no reply within the step's `timeout`", None
    return "the connection broke", type(error).__name__


def _redirected(request: Request, reply: Reply) -> Request | None:
    status, location = reply.head.status, reply.head.headers.get("Location")
    # After 301 or 302 a POST would become a GET, perhaps of a login page, and succeed with its body lost.
    if not location or status not in ((303, 307, 308) if request.method == "POST" else _REDIRECTS):
        return None
    moved = request.moved(parse_url(location, request.url).with_user(None))
    if status == 303 and request.method != "HEAD":
        return replace(moved, method="GET", body=None)
    return moved
