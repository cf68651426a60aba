"""Lists a folder of a bucket with no help from obstore, which gives up on a key such as `in//x`."""

import hashlib
import hmac
import ssl
from collections.abc import AsyncIterator, Mapping
from datetime import UTC, datetime
from urllib.parse import quote, unquote_plus, urlencode
from xml.etree import ElementTree

import aiohttp
from yarl import URL

from headrace.steps.files.storage.base import Entry

_TIMEOUT = aiohttp.ClientTimeout(sock_connect=10, sock_read=120)
_EMPTY_BODY = hashlib.sha256().hexdigest()


async def list_folder(bucket: str, folder: str, secret: Mapping[str, str]) -> list[Entry]:
    """Raises ValueError with a report in obstore's words, so that one place can translate both."""
    entries = []
    try:
        async for page in _pages(bucket, folder, secret):
            decode = unquote_plus if page.findtext("{*}EncodingType") == "url" else str
            for prefix in page.iterfind("{*}CommonPrefixes/{*}Prefix"):
                entries.append(Entry(decode(prefix.text or "").removesuffix("/"), is_folder=True))
            for item in page.iterfind("{*}Contents"):
                key, size, at = (item.findtext("{*}" + tag, "") for tag in ("Key", "Size", "LastModified"))
                entries.append(
                    Entry(decode(key), False, int(size), int(datetime.fromisoformat(at).timestamp()))
                )
    except (aiohttp.ClientError, ElementTree.ParseError):
        raise ValueError("HTTP error") from None
    return entries


async def _pages(bucket: str, folder: str, secret: Mapping[str, str]) -> AsyncIterator[ElementTree.Element]:
    region = secret.get("region", "us-east-1")
    endpoint = secret.get("endpoint", f"https://s3.{region}.amazonaws.com").rstrip("/")
    trust = ssl.create_default_context()
    if "ca.crt" in secret:
        trust.load_verify_locations(cadata=secret["ca.crt"])
    query = {"list-type": "2", "delimiter": "/", "encoding-type": "url", "prefix": folder and f"{folder}/"}
    async with aiohttp.ClientSession(timeout=_TIMEOUT, trust_env=True) as session:
        while True:
            url = URL(
                f"{endpoint}/{bucket}?{urlencode(sorted(query.items()), quote_via=quote)}", encoded=True
            )
            headers = _signed(url, region, secret) if "accessKeyId" in secret else {}
            async with session.get(url, headers=headers, ssl=trust, allow_redirects=False) as reply:
                body = await reply.read()
            if reply.status != 200:
                raise ValueError(f"status: {reply.status} {body.decode(errors='replace')}")
            yield (page := ElementTree.fromstring(body))
            if not (token := page.findtext("{*}NextContinuationToken")):
                return
            query["continuation-token"] = token


def _signed(url: URL, region: str, secret: Mapping[str, str]) -> dict[str, str]:
    """The headers of a GET under AWS Signature Version 4."""
    now = f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}"
    headers = {
        "host": url.host_port_subcomponent or "",
        "x-amz-content-sha256": _EMPTY_BODY,
        "x-amz-date": now,
    }
    if "sessionToken" in secret:
        headers["x-amz-security-token"] = secret["sessionToken"]
    names, lines = ";".join(headers), "".join(f"{name}:{value}\n" for name, value in headers.items())
    request = "\n".join(["GET", url.raw_path, url.raw_query_string, lines, names, _EMPTY_BODY])
    scope = f"{now[:8]}/{region}/s3/aws4_request"
    statement = "\n".join(["AWS4-HMAC-SHA256", now, scope, hashlib.sha256(request.encode()).hexdigest()])
    key = f"AWS4{secret['secretAccessKey']}".encode()
    for part in [*scope.split("/"), statement]:
        key = hmac.digest(key, part.encode(), "sha256")
    fields = f"Credential={secret['accessKeyId']}/{scope}, SignedHeaders={names}, Signature={key.hex()}"
    return headers | {"authorization": f"AWS4-HMAC-SHA256 {fields}"}
