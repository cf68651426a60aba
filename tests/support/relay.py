"""A TCP relay to a server on loopback, which fails as a network does."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Self
from urllib.parse import urlsplit

from hack.process import free_port


class Relay:
    def __init__(self, server_port: int) -> None:
        self.port = free_port()
        self.url = ""  # set by `relay_to`
        self.connections = 0
        self._server_port = server_port
        self._open: set[asyncio.StreamWriter] = set()
        self._serving: set[asyncio.Task[None]] = set()
        self._flowing = asyncio.Event()
        self._flowing.set()
        self._cue: bytes | None = None
        self._skip = 0

    async def __aenter__(self) -> Self:
        self._listener = await asyncio.start_server(self._serve, "127.0.0.1", self.port)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._listener.close()
        self.cut()
        if self._serving:
            await asyncio.wait(self._serving, timeout=5)

    def cut(self) -> None:
        """Breaks every connection. New ones can be made."""
        for end in self._open:
            end.transport.abort()

    @contextmanager
    def silent(self) -> Iterator[None]:
        """Connections stay open, but what is sent arrives only afterwards."""
        self._flowing.clear()
        try:
            yield
        finally:
            self._flowing.set()

    def lose_answer_to(self, cue: bytes, *, skip: int = 0) -> None:
        """Once: a request that holds `cue` reaches the server, but its answer never comes back."""
        self._cue, self._skip = cue, skip

    async def _serve(self, from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        self.connections += 1
        self._serving.add(task := asyncio.current_task())
        task.add_done_callback(self._serving.discard)
        try:
            from_server, to_server = await asyncio.open_connection("127.0.0.1", self._server_port)
        except OSError:
            to_client.close()
            return
        doomed = False

        async def carry(source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
            nonlocal doomed
            self._open.add(target)
            with suppress(OSError):
                while data := await source.read(1 << 16):
                    await self._flowing.wait()
                    if source is from_client:
                        doomed = doomed or self._is_cue(data)
                    elif doomed:
                        break
                    target.write(data)
                    await target.drain()
            await self._flowing.wait()
            self._open.discard(target)
            target.close()

        await asyncio.gather(carry(from_client, to_server), carry(from_server, to_client))

    def _is_cue(self, data: bytes) -> bool:
        if self._cue is None or self._cue not in data:
            return False
        self._skip -= 1
        if self._skip < 0:
            self._cue = None
        return self._skip < 0


@asynccontextmanager
async def relay_to(url: str) -> AsyncIterator[Relay]:
    port = urlsplit(url).port
    assert port is not None
    async with Relay(port) as relay:
        relay.url = url.replace(f":{port}/", f":{relay.port}/")
        yield relay
