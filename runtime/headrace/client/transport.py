"""JSON over HTTP, with every digit of a number kept."""

from collections.abc import AsyncIterator, Mapping
from decimal import Decimal
from typing import Any

import aiohttp
import msgspec

from headrace.client.errors import ApiError, refusal, unreachable

encode = msgspec.json.Encoder(decimal_format="number").encode
decode = msgspec.json.Decoder(float_hook=Decimal).decode

# No total timeout: a stream stays open while data keeps coming.
TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=10, sock_read=90)
NO_READ_TIMEOUT = aiohttp.ClientTimeout(total=None, sock_connect=10)  # for an answer that waits for a run

Query = Mapping[str, Any]


def _given(query: Query | None) -> dict[str, str] | None:
    return {name: str(value) for name, value in query.items() if value is not None} if query else None


async def fetch(
    session: aiohttp.ClientSession,
    method: str,
    url: str,
    *,
    query: Query | None = None,
    body: bytes | None = None,
    headers: Mapping[str, str] | None = None,
    timeout: aiohttp.ClientTimeout = TIMEOUT,
) -> bytes:
    """The body of a 2xx answer. Anything else raises ApiError."""
    try:
        async with session.request(
            method,
            url,
            params=_given(query),
            data=body,
            headers=headers,
            timeout=timeout,
            allow_redirects=False,
        ) as response:
            answer = await response.read()
    except (aiohttp.ClientError, TimeoutError) as error:
        raise unreachable(url, error) from error
    if response.status >= 300:
        raise refusal(response.status, answer)
    if response.content_type.startswith("text/"):  # some other server's page
        raise ApiError(500, "NotJson", f"{url} answers with {response.content_type}; is the address right?")
    return answer


async def stream(
    session: aiohttp.ClientSession, url: str, *, query: Query, headers: Mapping[str, str] | None = None
) -> AsyncIterator[Any]:
    """Each value of an answer in JSON Lines, as it arrives."""
    try:
        async with session.get(url, params=_given(query), headers=headers, allow_redirects=False) as response:
            if response.status >= 300:
                raise refusal(response.status, await response.read())
            rest = b""
            async for chunk in response.content.iter_any():
                *lines, rest = (rest + chunk).split(b"\n")
                for line in filter(None, lines):
                    yield decode(line)
    except (aiohttp.ClientError, TimeoutError) as error:
        raise unreachable(url, error) from error
