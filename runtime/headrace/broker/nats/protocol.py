"""nats-py's client with two short cuts, which halve its cost per message.

This is the only module that touches nats-py's private members.
"""

import contextlib
import re
from collections.abc import Callable

from nats.aio.client import Client
from nats.aio.subscription import Subscription

Handler = Callable[[bytes, bytes, bytes, bytes | None], None]  # subject, reply, body, headers

_STATUS = re.compile(rb"NATS/1\.0 (\d{3})")
_HEADER = re.compile(rb"([\w-]+): ([^\r]*)")


def frame(subject: str, body: bytes, headers: str = "", reply: str = "") -> bytes:
    """A publish as it goes over the socket. `headers` holds whole lines, and never a user's text."""
    if not headers:
        return f"PUB {subject} {reply} {len(body)}\r\n".encode() + body + b"\r\n"
    size = len(headers) + len("NATS/1.0\r\n\r\n")
    start = f"HPUB {subject} {reply} {size} {size + len(body)}\r\nNATS/1.0\r\n{headers}\r\n"
    return start.encode() + body + b"\r\n"


def status_of(headers: bytes | None) -> int | None:
    """The code of a message that comes from the server itself, such as 404 or 503."""
    found = _STATUS.match(headers or b"")
    return int(found[1]) if found else None


def parse_headers(headers: bytes) -> dict[bytes, bytes]:
    return dict(_HEADER.findall(headers))


class ProtocolClient(Client):
    def __init__(self) -> None:
        super().__init__()
        self._handlers: dict[int, Handler] = {}

    def use_nkey(self, public_key: str) -> None:
        """Names the user of a login with no JWT. nats-py's own way needs another library."""
        self._public_nkey = public_key

    async def listen(self, subject: str, handler: Handler, group: str = "") -> Subscription:
        """Subscribes with a plain function, called as each message is parsed. It must not raise."""
        subscription = await self.subscribe(subject, queue=group)
        self._handlers[subscription._id] = handler
        return subscription

    async def stop_listening(self, subscription: Subscription) -> None:
        del self._handlers[subscription._id]
        if not self.is_closed:
            await subscription.unsubscribe()

    def send(self, frames: list[bytes]) -> None:
        """Writes to the socket at once, behind what nats-py had yet to write."""
        assert self._transport
        self._transport.write(b"".join(self._pending + frames))
        self._pending.clear()
        self._pending_data_size = 0

    async def _flush_pending(self, force_flush: bool = False) -> None:
        """Never waits, because nats-py's own swallows a cancellation that comes while it does."""
        if self.is_connected:
            with contextlib.suppress(RuntimeError):  # The socket has closed; reconnecting follows.
                self.send([])

    async def _process_msg(self, sid: int, subject: bytes, reply: bytes, data: bytes, headers: bytes) -> None:
        if handler := self._handlers.get(sid):
            handler(subject, reply, data, headers)
        else:
            await super()._process_msg(sid, subject, reply, data, headers)
