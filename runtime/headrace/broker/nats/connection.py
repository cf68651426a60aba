"""A connection to NATS that reconnects for ever, and whose requests fail fast while it is down."""

import asyncio
import contextlib
import itertools
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, Self, TypeVar

import msgspec
from nats.errors import Error as NatsError

from headrace.broker.errors import NoResponders, Rejected, Unavailable
from headrace.broker.nats.credentials import connect_options
from headrace.broker.nats.protocol import Handler, ProtocolClient, frame, parse_headers, status_of

log = logging.getLogger(__name__)

T = TypeVar("T")

OLDEST_SERVER = (2, 14)
LARGEST_PAYLOAD = 8 * 1024 * 1024
TIMEOUT = 5.0
NO_JETSTREAM_IN_ACCOUNT = 10039
END_OF_REPLIES = (204, 404)
CLOCK_TOLERANCE = 1.0  # seconds by which our clock may differ from the server's before we use the server's

Reply = tuple[bytes, dict[bytes, bytes]]  # body, headers


@dataclass(frozen=True)
class Login:
    url: str  # several are separated by commas
    jwt: str | None = field(default=None, repr=False)
    seed: str | None = field(default=None, repr=False)
    ca: str | None = None  # PEM

    @classmethod
    def from_folder(cls, url: str, folder: Path | None) -> Self:
        """Reads a mounted Secret with the keys `jwt`, `seed` and `ca.crt`, each optional."""
        paths = [folder / name for name in ("jwt", "seed", "ca.crt")] if folder else []
        return cls(url, *(path.read_text().strip() if path.exists() else None for path in paths))


class Connection:
    def __init__(self) -> None:
        self.nats = ProtocolClient()
        self.on_reconnect: list[asyncio.Event] = []
        self._inbox = self.nats.new_inbox()
        self._numbers = itertools.count()
        self._awaited: dict[bytes, tuple[asyncio.Future[Any], Callable[[bytes, bytes | None], None]]] = {}
        self._clock = time.time() - time.monotonic()  # the time at which our monotonic clock read 0

    @property
    def closed(self) -> bool:
        """For good, as after a refused login."""
        return self.nats.is_closed

    def now(self) -> float:
        """The time by the server's clock, on which all processes agree. It says when jobs are due."""
        return time.monotonic() + self._clock

    def set_clock(self, server_time: float, asked_at: float) -> None:
        """Our own clock is the more exact, if it is about right."""
        ours, answered_at = time.time(), time.monotonic()
        if answered_at - asked_at < CLOCK_TOLERANCE / 2:
            self._clock = (ours if abs(ours - server_time) < CLOCK_TOLERANCE else server_time) - answered_at

    async def open(self, login: Login, name: str) -> None:
        try:
            async with asyncio.timeout(TIMEOUT):
                await self.nats.connect(
                    login.url.split(","),
                    name=name,
                    max_reconnect_attempts=-1,
                    reconnect_time_wait=0.25,  # type: ignore[arg-type]
                    ping_interval=2,
                    disconnected_cb=self._fail_awaited,
                    reconnected_cb=self._announce_reconnect,
                    error_cb=self._log_error,
                    **connect_options(self.nats, login.jwt, login.seed, login.ca),
                )
        except (TimeoutError, NatsError, OSError) as error:
            raise Unavailable(f"cannot connect to NATS: {self.nats.last_error or error}") from error
        await self.nats.listen(f"{self._inbox}.*", self._on_reply)
        if problem := self._unfit():
            await self.close()
            raise Unavailable(problem)

    async def close(self) -> None:
        try:
            await self.nats.close()
        except (OSError, RuntimeError):
            log.debug("NATS had gone before the connection was closed")

    def send(self, frames: list[bytes]) -> None:
        if not self.nats.is_connected:
            raise Unavailable("NATS is not connected")
        try:
            self.nats.send(frames)
        except RuntimeError as error:  # The socket has closed, and nats-py has yet to notice.
            raise Unavailable("the connection to NATS broke") from error

    def publish(self, subject: str, body: bytes) -> None:
        self.send([frame(subject, body)])

    @contextlib.asynccontextmanager
    async def listening(self, subject: str, receive: Handler, group: str = "") -> AsyncIterator[None]:
        """Calls `receive` with each message. Of those who listen in one `group`, one gets it."""
        subscription = await self.nats.listen(subject, receive, group)
        try:
            yield
        finally:
            await self.nats.stop_listening(subscription)

    def request(
        self,
        subject: str,
        body: bytes,
        headers: str = "",
        after: Sequence[bytes] = (),
        timeout: float = TIMEOUT,
    ) -> asyncio.Future[bytes]:
        """Sends at once, behind the frames in `after`, so that requests keep the order of the calls."""
        answer: asyncio.Future[bytes] = asyncio.get_running_loop().create_future()
        reply = self._expect(answer, lambda body, _: answer.set_result(body), subject, timeout)
        self._send_for(answer, [*after, frame(subject, body, headers, reply)])
        return answer

    async def request_many(self, subject: str, body: bytes) -> list[Reply]:
        """Gathers the replies to one request, up to the status message that ends them."""
        answer: asyncio.Future[list[Reply]] = asyncio.get_running_loop().create_future()
        replies: list[Reply] = []

        def gather(body: bytes, headers: bytes | None) -> None:
            if (status := status_of(headers)) in END_OF_REPLIES:
                answer.set_result(replies)
            elif status:
                _fail(answer, f"NATS answered {subject} with status {status}")
            else:
                replies.append((body, parse_headers(headers or b"")))

        self._send_for(answer, [frame(subject, body, reply=self._expect(answer, gather, subject, TIMEOUT))])
        return await answer

    async def api(self, call: str, arguments: dict[str, Any] | None = None, timeout: float = TIMEOUT) -> Any:
        """Calls JetStream's API."""
        body = msgspec.json.encode(arguments) if arguments else b""

        async def ask() -> Any:
            asked_at = time.monotonic()
            answer = checked(await self.request(f"$JS.API.{call}", body, timeout=timeout))
            if call.startswith("STREAM.INFO"):
                self.set_clock(datetime.fromisoformat(answer["ts"]).timestamp(), asked_at)
            return answer

        return await once_known(ask)

    def _expect(
        self,
        answer: asyncio.Future[Any],
        receive: Callable[[bytes, bytes | None], None],
        subject: str,
        timeout: float,
    ) -> str:
        reply = f"{self._inbox}.{next(self._numbers)}"
        self._awaited[reply.encode()] = answer, receive
        timer = answer.get_loop().call_later(timeout, _fail, answer, f"NATS did not answer {subject}")

        def forget(_: object) -> None:
            timer.cancel()
            del self._awaited[reply.encode()]

        answer.add_done_callback(forget)
        return reply

    def _send_for(self, answer: asyncio.Future[Any], frames: list[bytes]) -> None:
        try:
            self.send(frames)
        except Unavailable as error:
            answer.set_exception(error)

    def _on_reply(self, subject: bytes, _: bytes, body: bytes, headers: bytes | None) -> None:
        if (awaited := self._awaited.get(subject)) and not awaited[0].done():
            answer, receive = awaited
            if headers and status_of(headers) == 503:
                answer.set_exception(NoResponders("nothing in NATS answered; it may be starting or electing"))
            else:
                receive(body, headers)

    async def _fail_awaited(self) -> None:
        for answer, _ in self._awaited.values():
            _fail(answer, "the connection to NATS broke")

    async def _announce_reconnect(self) -> None:
        for event in self.on_reconnect:
            event.set()

    async def _log_error(self, error: Exception) -> None:
        log.log(logging.WARNING if self.nats.is_connected else logging.DEBUG, "NATS: %r", error)

    def _unfit(self) -> str | None:
        version = self.nats.connected_server_version
        if (version.major, version.minor) < OLDEST_SERVER:
            return f"NATS {version.major}.{version.minor} is too old: Headrace needs 2.14 or newer"
        if self.nats.max_payload < LARGEST_PAYLOAD:
            return f"NATS takes messages of only {self.nats.max_payload} bytes: set max_payload to 8MB"
        return None


async def connect(login: Login, name: str) -> Connection:
    connection = Connection()
    await connection.open(login, name)
    return connection


async def once_known(call: Callable[[], Awaitable[T]], patience: float = TIMEOUT) -> T:
    """Repeats a call that nothing took up: a new account, stream or subject is slow to reach every server."""
    deadline = time.monotonic() + patience
    while time.monotonic() < deadline:
        with contextlib.suppress(NoResponders):
            return await call()
        await asyncio.sleep(0.05)
    return await call()


def checked(answer: bytes) -> Any:
    """JetStream's answer, unless it is an error."""
    decoded = msgspec.json.decode(answer)
    if error := decoded.get("error"):
        if error.get("err_code") == NO_JETSTREAM_IN_ACCOUNT:
            raise NoResponders("JetStream is not enabled for this NATS account")
        raise Rejected(error.get("err_code", 0), error.get("description", ""))
    return decoded


def _fail(answer: asyncio.Future[Any], why: str) -> None:
    if not answer.done():
        answer.set_exception(Unavailable(why))
