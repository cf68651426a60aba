"""Reads requests' bodies within a fixed amount of memory and disk, however many there are.

A body goes to a file while it arrives, so a slow sender holds no memory. When it is whole, it waits until
the memory that it will need is free.
"""

import asyncio
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from tempfile import SpooledTemporaryFile
from typing import IO

from aiohttp import web

from headrace.gateway.problems import Invalid, Problem, TooLarge

MAX_BODY = 16 << 20
BODY_SECONDS = 120  # to arrive
WAIT_SECONDS = 30  # for memory
DISK = 512 << 20
MEMORY = 96 << 20
MAX_SHARE = 72 << 20  # of MEMORY for one request, so that small ones can pass it
CHUNK = 8 << 10  # Each connection holds a few of these, however well its body is compressed.

_COPIES = 4
# About what Python takes for the job, list, map or other value that each of these stands for.
_BYTES_PER_MARK = {b"\n": 800, b"[": 100, b"{": 200, b",": 112}


def memory_for(data: bytes) -> int:
    """An estimate of the bytes that it takes to handle this JSON, or these JSON Lines."""
    return _COPIES * len(data) + sum(size * data.count(mark) for mark, size in _BYTES_PER_MARK.items())


def memory_for_values(data: bytes) -> int:
    """The same for the parsed value alone."""
    return sum(_BYTES_PER_MARK[mark] * data.count(mark) for mark in (b"[", b"{", b","))


@dataclass(eq=False)
class _Upload:
    deadline: asyncio.Timeout = field(default_factory=lambda: asyncio.timeout(BODY_SECONDS))
    size: int = 0
    memory: int = 0
    dropped: bool = False


class Bodies:
    def __init__(self) -> None:
        self._arriving: dict[_Upload, None] = {}  # oldest first
        self._on_disk = 0
        self._in_memory = 0
        self._freed = asyncio.Event()

    async def read(self, request: web.Request, held: ExitStack) -> bytes:
        """The whole body, decompressed. Its memory counts as taken until `held` is closed."""
        try:
            first = request.content.read_nowait(CHUNK)
            if request.content.at_eof():
                await self._reserve(memory_for(first), held)
                return first
            with SpooledTemporaryFile(2 * CHUNK) as file, self._upload() as upload:
                await self._receive(request, first, upload, file)
                await self._reserve(upload.memory, held)
                file.seek(0)
                return file.read()
        except (web.RequestPayloadError, ConnectionError, TimeoutError):
            raise Invalid("the request's body is damaged or did not arrive whole") from None

    @contextmanager
    def _upload(self) -> Iterator[_Upload]:
        upload = _Upload()
        try:
            yield upload
        finally:
            self._on_disk -= upload.size

    async def _receive(self, request: web.Request, first: bytes, upload: _Upload, file: IO[bytes]) -> None:
        try:
            async with upload.deadline:
                self._arriving[upload] = None
                self._append(upload, file, first)
                while not upload.dropped and (chunk := await request.content.read(CHUNK)):
                    self._append(upload, file, chunk)
        except TimeoutError:
            if not upload.dropped:
                raise
        finally:
            self._arriving.pop(upload, None)
        if upload.dropped:
            raise _busy()

    def _append(self, upload: _Upload, file: IO[bytes], chunk: bytes) -> None:
        if upload.size + len(chunk) > MAX_BODY:
            raise TooLarge(f"the request is larger than {MAX_BODY >> 20} MiB; send it in parts")
        file.write(chunk)
        upload.size += len(chunk)
        upload.memory += memory_for(chunk)
        self._on_disk += len(chunk)
        while self._on_disk > DISK and self._arriving:
            self._drop(next(iter(self._arriving)))  # The oldest, so that stalled senders shut nobody out.

    def _drop(self, upload: _Upload) -> None:
        del self._arriving[upload]
        self._on_disk -= upload.size
        upload.size, upload.dropped = 0, True
        if not upload.deadline.expired():
            upload.deadline.reschedule(0)

    async def _reserve(self, size: int, held: ExitStack) -> None:
        size = min(size, MAX_SHARE)
        if self._in_memory + size > MEMORY:
            await self._wait_for_room(size)
        self._in_memory += size
        held.callback(self._release, size)

    async def _wait_for_room(self, size: int) -> None:
        try:
            async with asyncio.timeout(WAIT_SECONDS):
                while self._in_memory + size > MEMORY:
                    self._freed.clear()
                    await self._freed.wait()
        except TimeoutError:
            raise _busy() from None

    def _release(self, size: int) -> None:
        self._in_memory -= size
        self._freed.set()


def _busy() -> Problem:
    return Problem(503, "Unavailable", "the gateway has too many large requests at once; send this one again")
