"""A NATS server in memory, and clients that speak its protocol over connections that can be slow or cut."""

import asyncio
import contextvars
import itertools
import random
from dataclasses import dataclass

import msgspec

from headrace.broker.nats.connection import Connection
from tests.simulation.jetstream import ERRORS, Refusal, Stream, matcher

WRITES = b"hr.", b"$JS.API.STREAM.PURGE", b"$JS.API.STREAM.MSG.DELETE"
HEARTBEAT = 3.0  # less often than asked for, which spares work and is still within a tail's patience


@dataclass
class Consumer:
    name: str
    subjects: list
    position: int
    delivered: int = 0
    wanted: int = 0
    reply: str = ""
    heartbeat: asyncio.TimerHandle | None = None


class Server:
    def __init__(self, clock, seed=0):
        self.random = random.Random(seed)
        self.streams = {}
        self.clients = []
        self.full = False
        self.replica_lag = 0.0
        self.slowest = 0.002  # seconds that a message can take on its way
        self.on_append = lambda stream, body: None
        self.context = contextvars.Context()
        self.numbers = itertools.count(1)
        self._clock = clock
        self._batches = {}

    async def connect(self):
        connection = Connection()
        connection.nats = Client(self, connection)
        self.clients.append(connection.nats)
        await connection.nats.listen(f"{connection._inbox}.*", connection._on_reply)
        return connection

    def forget_consumers(self):
        for stream in self.streams.values():
            stream.consumers.clear()

    def receive(self, subject, reply, headers, body):
        try:
            if subject.startswith("$JS.API."):
                answer = self._call(
                    subject.removeprefix("$JS.API."), reply, msgspec.json.decode(body or b"{}")
                )
            elif stream := self._stream_for(subject):
                answer = self._append(stream, subject, headers, body)
            else:
                answer = None
                if not self.publish(subject, body, reply=reply) and reply:
                    self._status(reply, 503)
        except Refusal as refusal:
            answer = {"error": {"err_code": ERRORS[str(refusal)], "description": str(refusal)}}
        if answer:
            self.publish(reply, msgspec.json.encode(answer))

    def publish(self, to, body, headers=None, reply="", subject=None):
        message = (subject or to).encode(), reply.encode(), body, headers
        return sum(client.deliver(to, message) for client in self.clients)

    def _status(self, to, code, headers=""):
        self.publish(to, b"", f"NATS/1.0 {code}\r\n{headers}\r\n".encode())

    def _stream_for(self, subject):
        return next(
            (each for each in self.streams.values() if subject.startswith(each.config["subjects"][0][:-1])),
            None,
        )

    def _append(self, stream, subject, headers, body):
        batch = [(subject, headers, body)]
        if id := headers.get("Nats-Batch-Id"):
            self._batches[id] = self._batches.get(id, []) + batch
            if "Nats-Batch-Commit" not in headers:
                return None
            batch = self._batches.pop(id)
        if self.full:
            raise Refusal("insufficient resources")
        stream.expire(self._clock())
        answer = stream.append(batch, self._clock())
        self.on_append(stream.config["name"], body)
        for consumer in stream.consumers.values():
            self._feed(stream, consumer)
        return answer

    def _call(self, call, reply, request):
        now = self._clock()
        if call in ("STREAM.LIST", "STREAM.NAMES"):
            matches = matcher(request["subject"])
            infos = [
                each.info({}, now) for each in self.streams.values() if matches(each.config["subjects"][0])
            ]
            names = [info["config"]["name"] for info in infos]
            return {"streams": infos if call == "STREAM.LIST" else names, "total": len(infos)}
        if call.startswith("CONSUMER."):
            return self._call_consumer(*call.rsplit(".", 2), reply, request)
        call, _, name = call.rpartition(".")
        if call == "STREAM.CREATE":
            self.streams.setdefault(name, Stream(request, max(0, request["first_seq"] - 1), now))
        if not (stream := self.streams.get(name)):
            if call == "DIRECT.GET":
                return self._status(reply, 503)
            raise Refusal("stream not found")
        stream.expire(now)
        match call:
            case "STREAM.UPDATE":
                stream.config = request
            case "STREAM.DELETE":
                del self.streams[name]
                stream.consumers.clear()
            case "STREAM.PURGE":
                return stream.purge(request)
            case "STREAM.MSG.GET":
                return stream.get(request)
            case "STREAM.MSG.DELETE":
                return stream.delete(request)
            case "DIRECT.GET":
                return self._get_directly(stream, reply, request)
        return stream.info(request, now)

    def _get_directly(self, stream, reply, request):
        found, matching = stream.get_directly(
            request, self._clock() - self.random.random() * self.replica_lag
        )
        for number, (seq, subject, body, _) in enumerate(found, 1):
            headers = (
                f"Nats-Subject: {subject}\r\nNats-Sequence: {seq}\r\nNats-Num-Pending: {matching - number}"
            )
            self.publish(reply, body, f"NATS/1.0\r\n{headers}\r\n\r\n".encode())
        self._status(reply, 204 if found else 404)

    def _call_consumer(self, call, stream_name, name, reply, request):
        stream = self.streams.get(stream_name)
        if call == "CONSUMER.CREATE":
            if not stream:
                raise Refusal("stream not found")
            subjects, start = request["config"]["filter_subjects"], request["config"]["opt_start_seq"]
            stream.consumers[name] = Consumer(name, subjects, start - 1)
            return {"num_pending": len(stream.after(start, *subjects))}
        if not stream or not (consumer := stream.consumers.get(name)):
            return self._status(reply, 503)
        if call == "CONSUMER.DELETE":
            del stream.consumers[name]
        else:
            consumer.wanted, consumer.reply = request["batch"], reply
            self._feed(stream, consumer)
            if not consumer.heartbeat:
                self._beat(stream, consumer)
        return None

    def _feed(self, stream, consumer):
        pending = stream.after(consumer.position + 1, *consumer.subjects) if consumer.wanted else []
        for number, (seq, subject, body, _) in enumerate(pending[: consumer.wanted], 1):
            consumer.position, consumer.delivered, consumer.wanted = (
                seq,
                consumer.delivered + 1,
                consumer.wanted - 1,
            )
            ack = f"$JS.ACK.stream.{consumer.name}.1.{seq}.{consumer.delivered}.0.{len(pending) - number}"
            self.publish(consumer.reply, body, reply=ack, subject=subject)

    def _beat(self, stream, consumer):
        if stream.consumers.get(consumer.name) is consumer:
            idle = f"NATS/1.0 100\r\nNats-Last-Consumer: {consumer.delivered}\r\n\r\n".encode()
            if consumer.heartbeat and not self.publish(consumer.reply, b"", idle):
                del stream.consumers[consumer.name]
            consumer.heartbeat = asyncio.get_running_loop().call_later(
                HEARTBEAT, self._beat, stream, consumer
            )


class Client:
    """Stands in for `ProtocolClient`. Each direction of a connection keeps its order."""

    def __init__(self, server, connection):
        self.is_connected, self.is_closed = True, False
        self.after_write = lambda: None
        self.stats = {"reconnects": 0}
        self._server = server
        self._connection = connection
        self._context = contextvars.copy_context()
        self._loop = asyncio.get_running_loop()
        self._handlers = {}
        self._sent_until = self._received_until = 0.0
        self._cuts = 0

    def new_inbox(self):
        return f"_INBOX.{next(self._server.numbers)}"

    async def listen(self, subject, handler, group=""):
        self._handlers[subject] = handler
        return subject

    async def stop_listening(self, subject):
        del self._handlers[subject]

    async def close(self):
        self.cut()
        self.is_closed = True
        self._server.clients.remove(self)

    def cut(self):
        """What is on its way to the server may still arrive. What is on its way back is lost."""
        self.is_connected, self._cuts = False, self._cuts + 1
        self._loop.create_task(self._connection._fail_awaited(), context=self._context)

    def mend(self):
        if not self.is_connected and not self.is_closed:
            self.is_connected, self._sent_until = True, 0.0
            self.stats["reconnects"] += 1
            self._loop.create_task(self._connection._announce_reconnect(), context=self._context)

    def hold(self, seconds):
        """What it sends from now on arrives no sooner than this."""
        self._sent_until = max(self._sent_until, self._loop.time() + seconds)

    def send(self, frames):
        self._sent_until = self._arrival(self._sent_until)
        self._loop.call_at(self._sent_until, self._arrive, frames, context=self._server.context)
        if frames[-1].split(b" ", 2)[1].startswith(WRITES):
            self.after_write()

    def _arrival(self, previous):
        return max(
            previous + 1e-6, self._loop.time() + self._server.random.random() ** 4 * self._server.slowest
        )

    def _arrive(self, frames):
        for frame in frames:
            line, _, rest = frame.partition(b"\r\n")
            verb, subject, reply, size, *_ = line.decode().split(" ")
            size = int(size) if verb == "HPUB" else 0
            headers = dict(each.split(": ") for each in rest[:size].decode().split("\r\n")[1:-2])
            self._server.receive(subject, reply, headers, rest[size:-2])

    def deliver(self, to, message):
        subject = to if to in self._handlers else to.rpartition(".")[0] + ".*"
        if not self.is_connected or subject not in self._handlers:
            return False
        self._received_until = self._arrival(self._received_until)
        self._loop.call_at(
            self._received_until, self._hand_over, subject, message, self._cuts, context=self._context
        )
        return True

    def _hand_over(self, subject, message, cuts):
        if cuts == self._cuts and (handler := self._handlers.get(subject)):
            handler(*message)
