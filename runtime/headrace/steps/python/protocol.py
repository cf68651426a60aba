"""The messages between a worker and its child. A frame is a length and a batch in MessagePack."""

from enum import Enum, auto
from typing import Any, Generic, TypeVar

from msgspec import Struct, msgpack

T = TypeVar("T")


class Message(Struct, tag=True, array_like=True, gc=False):
    pass


class Load(Message):
    """The first command."""

    source: str | None
    function: str | None


class Start(Message):
    """Calls the function for the messages of a chunk, until there is a part to report."""

    call: int
    data: bytes  # JSON: the messages, `params`, the JobInfo, and the file and lines of their origins
    position: int  # the first message to take
    skip: int  # how many of its outputs an earlier try has delivered
    checksum: int  # the CRC-32 of those outputs
    dry_run: bool


class Resume(Message):
    call: int


class Cancel(Message):
    call: int


class Loaded(Message):
    concurrent: bool  # the function is async, so the child takes many calls at once
    error: str | None = None
    outage: bool = False  # the error is one


class End(Enum):
    """Why a part ends. After one of PAUSES the call waits for `Resume`; after the others it is over."""

    MORE = auto()
    BAD = auto()
    DONE = auto()
    TRANSIENT = auto()
    FAILED = auto()
    DIVERGED = auto()  # a generator did not begin with the outputs of its earlier try
    DROPPED = auto()  # cancelled, or handed back unstarted


PAUSES = (End.MORE, End.BAD)


class Part(Message):
    """Some of a call's results."""

    call: int
    end: End
    position: int = 0  # the message that is in progress, or has failed
    outputs: list[tuple[int, bytes]] = []  # the position of a message, and JSON
    logs: list[str] = []
    error: str = ""
    retry_after: float = 0
    maybe_done: bool = False


class Stalled(Message):
    """An async function keeps the child's event loop from turning."""

    culprit: int | None


class Recovered(Message):
    pass


Command = Load | Start | Resume | Cancel
Report = Loaded | Part | Stalled | Recovered


def frame(batch: list[Any]) -> bytes:
    data = msgpack.encode(batch)
    return len(data).to_bytes(4) + data


class Reader(Generic[T]):
    def __init__(self, decoder: msgpack.Decoder[list[T]]) -> None:
        self._decode = decoder.decode
        self._buffer = bytearray()

    def feed(self, data: bytes) -> list[T]:
        buffer, messages = self._buffer, []
        buffer += data
        while len(buffer) >= (end := 4 + int.from_bytes(buffer[:4])):
            messages += self._decode(buffer[4:end])
            del buffer[:end]
        return messages
