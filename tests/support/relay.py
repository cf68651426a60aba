"""A TCP relay to a server on loopback, which breaks a connection at a chosen moment."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from urllib.parse import urlsplit


class Relay:
    def __init__(self, port: int) -> None:
        self.url = ""
        self.connections = 0
        self._port = port
        self._cue: bytes | None = None
        self._skip = 0

    def lose_answer_to(self, cue: bytes, *, skip: int = 0) -> None:
        """Once: a request that holds `cue` reaches the server, but its answer never comes back."""
        self._cue, self._skip = cue, skip

    async def serve(self, from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        self.connections += 1
        from_server, to_server = await asyncio.open_connection("127.0.0.1", self._port)
        doomed = False

        async def requests() -> None:
            nonlocal doomed
            with suppress(ConnectionError):
                while data := await from_client.read(1 << 16):
                    doomed = doomed or self._is_cue(data)
                    to_server.write(data)
            to_server.close()

        sending = asyncio.create_task(requests())
        with suppress(ConnectionError):
            while (data := await from_server.read(1 << 16)) and not doomed:
                to_client.write(data)
        to_client.close()
        await sending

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
    relay = Relay(port)
    async with await asyncio.start_server(relay.serve, "127.0.0.1", 0) as listener:
        relay.url = url.replace(f":{port}/", f":{listener.sockets[0].getsockname()[1]}/")
        yield relay
