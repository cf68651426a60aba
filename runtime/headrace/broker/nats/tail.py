"""Reads a stream in order, as it grows, taking nothing from it."""

import asyncio
import contextlib
import secrets
from typing import Self

import msgspec

from headrace.broker.errors import Unavailable
from headrace.broker.nats.protocol import frame, status_of
from headrace.broker.nats.stream import BATCH_BYTES, Stored, Stream

SECOND = 10**9
PULL_MESSAGES = 1000
SILENCE = 4.0  # three heartbeats missed


class Tail:
    """Backed by a throw-away consumer, made anew from the last message read whenever there is doubt."""

    def __init__(self, stream: Stream, subjects: list[str], start: int = 1) -> None:
        self.position = start - 1  # of the last message that `read` returned
        self.caught_up = False  # whether nothing lay behind that message when it was sent
        self.origin = ""  # tells the stream from another that had its name
        self.end = 0  # the stream's last sequence when the tail last attached
        self._stream = stream
        self._connection = stream.connection
        self._subjects = [stream.prefix + subject for subject in subjects]
        self._prefix_size = len(stream.prefix)
        self._consumer: str | None = None
        self._inbox = self._connection.nats.new_inbox()
        self._arrived: list[Stored] = []
        self._news = asyncio.Event()
        self._delivered = 0
        self._behind = b""
        self._pulls = 0
        self._asked = 0
        self._reconnects = 0

    async def __aenter__(self) -> Self:
        self._subscription = await self._connection.nats.listen(f"{self._inbox}.*", self._receive)
        self._connection.on_reconnect.append(self._news)
        try:
            await self._attach()
        except BaseException:
            await self.__aexit__()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        self._detach()
        self._connection.on_reconnect.remove(self._news)
        await self._connection.nats.stop_listening(self._subscription)

    async def read(self) -> list[Stored]:
        """Waits for the next messages. Returns none only to say that the tail has caught up."""
        was_behind = not self.caught_up
        while not self._arrived:
            if self._consumer is None or self._reconnects != self._connection.nats.stats["reconnects"]:
                await self._attach()
            if was_behind and self.caught_up:
                return []
            self._pull()
            self._news.clear()
            silence = asyncio.get_running_loop().call_later(SILENCE, self._start_over)
            try:
                await self._news.wait()
            finally:
                silence.cancel()
        messages, self._arrived = self._arrived, []
        self.position, self.caught_up = messages[-1].seq, self._behind == b"0"
        with contextlib.suppress(Unavailable):
            self._pull()  # The server fetches the next ones while the caller works on these.
        return messages

    async def _attach(self) -> None:
        """Makes a consumer on the stream's leader: a replica could still hold messages that were removed."""
        info = await self._stream.info()
        if self.origin and (self.origin != info["created"] or info["state"]["last_seq"] < self.position):
            raise Unavailable(f"the stream {self._stream.name} was lost and made again")
        self.origin, self.end = info["created"], info["state"]["last_seq"]
        leader = info.get("cluster", {}).get("leader")
        for _ in range(50):
            self._detach()
            self._arrived.clear()  # The new consumer sends them again.
            self._reconnects = self._connection.nats.stats["reconnects"]
            self._consumer = name = secrets.token_hex(6)
            config = {
                "name": name,
                "filter_subjects": self._subjects,
                "deliver_policy": "by_start_sequence",
                "opt_start_seq": self.position + 1,
                "ack_policy": "none",
                "mem_storage": True,
                "num_replicas": 1,
                "inactive_threshold": 60 * SECOND,
            }
            arguments = {"stream_name": self._stream.name, "config": config}
            made = await self._connection.api(f"CONSUMER.CREATE.{self._stream.name}.{name}", arguments)
            if made.get("cluster", {}).get("leader", leader) == leader:
                self.caught_up = not made["num_pending"]
                return
        raise Unavailable(f"the leader of {self._stream.name} is changing")

    def _detach(self) -> None:
        if self._consumer:
            with contextlib.suppress(Unavailable):
                subject = f"$JS.API.CONSUMER.DELETE.{self._stream.name}.{self._consumer}"
                self._connection.send([frame(subject, b"", reply=f"{self._inbox}.deleted.unheard")])
        self._consumer, self._delivered, self._asked = None, 0, 0

    def _start_over(self) -> None:
        self._detach()
        self._news.set()

    def _pull(self) -> None:
        if self._asked or not self._consumer:
            return
        self._pulls += 1
        request = {
            "batch": PULL_MESSAGES,
            "max_bytes": 2 * BATCH_BYTES + 65536,
            "expires": 30 * SECOND,
            "idle_heartbeat": SECOND * 5 // 4,
        }
        subject = f"$JS.API.CONSUMER.MSG.NEXT.{self._stream.name}.{self._consumer}"
        self._connection.send(
            [frame(subject, msgspec.json.encode(request), reply=f"{self._inbox}.{self._pulls}")]
        )
        self._asked = PULL_MESSAGES

    def _receive(self, subject: bytes, reply: bytes, body: bytes, headers: bytes | None) -> None:
        self._news.set()
        if not reply:
            if subject.endswith(b".%d" % self._pulls):
                self._on_status(headers or b"")
            return
        source, _, seq, number, _, behind = reply.rsplit(b".", 5)
        if source[-12:].decode() != self._consumer:
            return
        self._delivered += 1
        if int(number) != self._delivered:
            self._detach()  # One went missing on the way.
            return
        self._behind = behind
        self._asked -= 1
        self._arrived.append(Stored(int(seq), subject[self._prefix_size :].decode(), body))

    def _on_status(self, headers: bytes) -> None:
        status = status_of(headers)
        if status == 100:  # A heartbeat, which says how many messages were sent.
            if b"Nats-Last-Consumer: %d\r" % self._delivered not in headers:
                self._detach()
            elif not self._arrived:
                self.caught_up = True  # What lay behind has been removed since.
        elif status == 408 or b"MaxBytes" in headers or b"Batch Completed" in headers:
            self._asked = 0
        else:
            self._detach()
