"""An HTTP reply, and what its status means for a run."""

import re
from datetime import UTC, datetime
from typing import Any, NamedTuple

from aiohttp import ClientResponse

from headrace.language.json import JsonError, loads
from headrace.steps.core.errors import BadMessage, StepError, Transient
from headrace.steps.http import rate_limits

MAX_SIZE = 16 * 2**20
_EXCERPT = 300
_NOT_ACTED_ON = (408, 425, 429, 503)
_TEMPORARY_WITH_RETRY_AFTER = (403, 409, 413, 423)
# How Google, GitHub and Salesforce word a 403 that is about a rate limit.
_RATE_LIMIT_WORDS = rb"rate.?limit.?exceeded|secondary rate limit|request_limit_exceeded"
_REFUSED_CREDENTIALS = (401, 403, 407)


class Reply(NamedTuple):
    head: ClientResponse
    content: bytes  # decompressed, and cut off soon after MAX_SIZE
    label: str  # what errors call the request
    same_origin: bool  # no redirect left the request's origin
    resent: bool = False  # the server may have acted on an earlier try too

    def check(self, *, key_in_use: bool = False) -> None:
        """Raises the kind of failure that the status stands for, if it is one."""
        status = self.head.status
        if 200 <= status < 300:
            return
        summary = f"the server answered HTTP {status}"
        text = f"{self.label} was answered with HTTP {status}{self._excerpt()}"
        declined = key_in_use or status in _NOT_ACTED_ON or self._asks_to_wait()
        if declined or status >= 500:
            wait = rate_limits.wait(self.head.headers, datetime.now(UTC))
            raise Transient(text, summary=summary, retry_after=wait, maybe_done=not declined)
        if status in _REFUSED_CREDENTIALS:
            remedy = "; check the connection's credentials"
            raise StepError(text + remedy, summary=summary + remedy)
        if status < 400:
            raise StepError(f"{text}; write the address that it has moved to", summary=summary)
        raise BadMessage(text, status=status)

    def mentions(self, pattern: bytes) -> bool:
        """Whether the start of the body matches, in any case."""
        return bool(re.search(pattern, self.content[:4096], re.IGNORECASE))

    def _asks_to_wait(self) -> bool:
        status, headers = self.head.status, self.head.headers
        if status in _TEMPORARY_WITH_RETRY_AFTER and "Retry-After" in headers:
            return True
        return status == 403 and (rate_limits.is_spent(headers) or self.mentions(_RATE_LIMIT_WORDS))

    def body(self) -> Any:
        """JSON if it is that, null if it is empty, or else text."""
        status = self.head.status
        if len(self.content) > MAX_SIZE:
            cause = f"is over the limit of {MAX_SIZE >> 20} MiB; ask for smaller pages"
            raise BadMessage(f"the reply to {self.label} {cause}", status=status)
        try:
            text = self.content.decode(self.head.charset or "utf-8").removeprefix("\ufeff")
        except (UnicodeError, LookupError) as error:
            raise BadMessage(f"the reply to {self.label} is not text: {error}", status=status) from None
        declared = self.head.content_type.endswith("json")
        if not text or not (declared or text.lstrip().startswith(("{", "["))):
            return text or None
        try:
            return loads(text)
        except JsonError as error:
            if declared:
                raise BadMessage(f"the reply to {self.label}: {error}", status=status) from None
            return text

    def _excerpt(self) -> str:
        text = " ".join(self.content[:_EXCERPT].decode(errors="replace").split())
        if len(self.content) > _EXCERPT:
            # Half of an echoed credential would not be recognised, and so not be hidden.
            text = re.sub(r'[^\s"]*$', "…", text, count=1)
        return f": {text}" if text else ""
