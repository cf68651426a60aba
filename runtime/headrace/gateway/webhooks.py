"""A webhook's settings, what its headers prove, and which of them a flow may see."""

import base64
import hmac
import re
from collections.abc import Mapping
from functools import lru_cache

import msgspec
from pydantic import ValidationError

from headrace.broker.errors import NotFound
from headrace.broker.formats import FlowEntry
from headrace.gateway.problems import Problem
from headrace.spec.triggers import Verify, Webhook

MAX_HEADERS = 16 << 10

_CREDENTIAL = re.compile(r"auth|cookie|token|secret|passw|credential|signature|hmac|api-?key|jwt|session")


def webhook_of(flow: FlowEntry) -> Webhook:
    """Reads the trigger alone, so that deliveries are still stored while a step has a mistake."""
    settings = flow.spec.get("trigger", {}).get("webhook")
    if settings is None:
        raise NotFound(f"flow {flow.name!r} has no webhook trigger")
    try:
        return _read_webhook(msgspec.json.encode(settings))
    except ValidationError:
        raise Problem(
            503, "Stalled", f"the webhook of flow {flow.name!r} is invalid; see its status"
        ) from None


@lru_cache(maxsize=1024)
def _read_webhook(settings: bytes) -> Webhook:
    return Webhook.model_validate(msgspec.json.decode(settings))


def check_signature(verify: Verify, key: bytes, headers: Mapping[str, str], body: bytes) -> None:
    given = headers.get(verify.header)
    if given is None:
        raise Problem(401, "BadSignature", f"there is no signature; send it in the header {verify.header}")
    # A key made from a file often ends in a line break that is no part of it; a binary key may end so too.
    digests = [hmac.digest(each, body, "sha256") for each in {key, key.rstrip(b"\r\n")} if each]
    if verify.encoding == "Hex":
        spellings = [text for digest in digests for text in (digest.hex(), digest.hex().upper())]
    else:
        spellings = [base64.b64encode(digest).decode() for digest in digests]
    sent = given.encode(errors="replace")
    if not any(hmac.compare_digest(sent, (verify.prefix + each).encode()) for each in spellings):
        form = f"{verify.prefix}<HMAC-SHA256 of the raw body, in {verify.encoding}>"
        raise Problem(401, "BadSignature", f"the signature in {verify.header} is wrong; it must be {form}")


def visible_headers(headers: Mapping[str, str], token: str, verify: Verify | None) -> dict[str, str]:
    """The headers in lower case, without credentials. A proxy may have copied the token into any of them."""
    signature = verify.header.lower() if verify else None
    visible: dict[str, str] = {}
    for spelling, value in headers.items():
        name, text = spelling.lower(), value.encode(errors="replace").decode()
        if name != signature and not _CREDENTIAL.search(name) and token not in text:
            visible[name] = f"{visible[name]}, {text}" if name in visible else text
    if sum(len(name) + len(text) for name, text in visible.items()) > MAX_HEADERS:
        raise Problem(431, "TooLarge", f"the headers are larger than {MAX_HEADERS >> 10} KiB")
    return visible
