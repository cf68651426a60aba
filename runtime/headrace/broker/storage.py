"""The streams of a namespace, and those of each of its queues.

Every name holds the namespace, so that namespaces can also share one account of an external NATS.
"""

import contextlib

from headrace.broker.errors import Conflict, Rejected
from headrace.broker.layout import Log, QueueKeys, token
from headrace.broker.nats.connection import Connection
from headrace.broker.nats.kv import KeyValue
from headrace.broker.nats.stream import Stream, drop_streams, expecting, extents, nanoseconds

NOTICES_KEPT = 1000
RESERVE, RESERVE_BYTES = "reserve", 256 * 1024
REPEAT_WINDOW = 600.0  # seconds for which the server itself knows a message's token


class NamespaceStorage:
    def __init__(self, connection: Connection, namespace: str) -> None:
        self.connection = connection
        self.namespace = namespace
        self.root = f"hr.{namespace}"
        self.calls = f"hrcall.{namespace}"
        self.wake = f"{self.calls}.wake"
        self.kv = KeyValue(self._stream("state"))
        self.ids = self._stream("ids")  # QUEUE.DIGEST for published messages, QUEUE.DIGEST.LANE for others
        self.notices = self._stream("notices")
        self._queues: dict[str, QueueStorage] = {}

    async def ensure(self, replicas: int) -> None:
        for stream in (self.kv.stream, self.ids):
            await stream.ensure(replicas, max_msgs_per_subject=1, allow_msg_ttl=True)
        await self.notices.ensure(replicas, max_msgs=NOTICES_KEPT)
        with contextlib.suppress(Conflict, Rejected):
            await self.kv.stream.append(RESERVE, bytes(RESERVE_BYTES), expecting(0))

    async def release_reserve(self) -> None:
        """Makes room on a full disk for the few writes of a purge. The next `ensure` takes it back."""
        await self.kv.erase(RESERVE)

    def queue(self, name: str, epoch: int) -> "QueueStorage":
        if name not in self._queues or self._queues[name].epoch != epoch:
            self._queues[name] = QueueStorage(self, name, epoch)
        return self._queues[name]

    async def drop_queue_streams(self, name: str, keep: "QueueStorage | None" = None) -> None:
        """Of every epoch."""
        names = await extents(self.connection, f"{self.root}.q.{token(name)}.>")
        await drop_streams(
            self.connection, names.keys() - {each.name for each in keep.streams} if keep else names
        )

    async def erase_live_keys(self, name: str) -> None:
        """Ends the queue's leases."""
        keys = QueueKeys(name)
        await self.kv.erase(f"{keys.live}.>")
        await self.kv.erase(keys.leader)

    def _stream(self, kind: str) -> Stream:
        return Stream(self.connection, f"{kind}_{self.namespace}", f"{self.root}.{kind}")


class QueueStorage:
    """The epoch is in each name, so a process that outlives its queue cannot reach a new one of that name.

    No stream has limits: only the queue's dispatcher removes anything.
    """

    def __init__(self, namespace: NamespaceStorage, name: str, epoch: int) -> None:
        self.namespace = namespace
        self.name = name
        self.epoch = epoch
        self.connection = namespace.connection
        self.kv = namespace.kv
        self.keys = QueueKeys(name)
        self.calls = f"{namespace.calls}.queue.{token(name)}.{epoch:x}"
        self.backlog = self._stream("backlog")  # LANE.KEY
        self.delayed = self._stream("delayed")  # the same
        self.journal = self._stream("journal")
        self.held = self._stream("held")  # the checkpoint, and segments
        self.streams = self.backlog, self.delayed, self.journal, self.held
        self.log_streams = {Log.BACKLOG: self.backlog, Log.DELAYED: self.delayed}

    async def ensure(self, replicas: int) -> None:
        window = nanoseconds(REPEAT_WINDOW)
        for log, stream in self.log_streams.items():
            await stream.ensure(replicas, log.first_seq(self.epoch), duplicate_window=window)
        await self.journal.ensure(replicas, duplicate_window=nanoseconds(60))
        await self.held.ensure(replicas, max_msgs_per_subject=1)

    def _stream(self, kind: str) -> Stream:
        namespace, queue = self.namespace, token(self.name)
        return Stream(
            self.connection,
            f"{kind}_{namespace.namespace}_{queue}_{self.epoch:x}",
            f"{namespace.root}.q.{queue}.{self.epoch:x}.{kind}",
        )
