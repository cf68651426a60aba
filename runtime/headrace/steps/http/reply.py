"""An HTTP reply, and what its status means for a run."""

import re
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

from aiohttp import ClientResponse

from headrace.language.json import JsonError, loads
from headrace.steps.core.errors import BadMessage, StepError, Transient

MAX_SIZE = 16 * 2**20
_EXCERPT = 300
_NOT_ACTED_ON = (408, 425, 429, 503)
_REFUSED_CREDENTIALS = (401, 403, 407)


class Reply(NamedTuple):
    head: ClientResponse
    content: bytes  # decompressed, and cut off soon after MAX_SIZE
    label: str  # what errors call the request
    stayed: bool  # no redirect left the request's origin

    def check(self, *, repeatable: bool) -> None:
        """Raises the kind of failure that the status stands for, if it is one."""
        status = self.head.status
        if 200 <= status < 300:
            return
        summary = f"the server answered HTTP {status}"
        text = f"{self.label} was answered with HTTP {status}{self._excerpt()}"
        if status in _NOT_ACTED_ON or status >= 500:
            wait = retry_after(self.head.headers.get("Retry-After", ""), datetime.now(UTC))
            maybe_done = not repeatable and status not in _NOT_ACTED_ON
            raise Transient(text, summary=summary, retry_after=wait, maybe_done=maybe_done)
        if status in _REFUSED_CREDENTIALS:
            remedy = "; check the connection's credentials"
            raise StepError(text + remedy, summary=summary + remedy)
        if status < 400:
            raise StepError(f"{text}; write the address that it has moved to", summary=summary)
        raise BadMessage(text, status=status)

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


def retry_after(header: str, now: datetime) -> float:
    """The seconds that a Retry-After header asks for, as a number or as a date."""
    if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", header):
        return float(header)
    try:
        moment = parsedate_to_datetime(header)
    except (ValueError, OverflowError):
        return 0
    return max((moment.replace(tzinfo=moment.tzinfo or UTC) - now).total_seconds(), 0)
