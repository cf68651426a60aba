"""A stream as a file, and back. Sequence numbers survive."""

import asyncio
import time
from functools import partial
from typing import IO, Any

from headrace.broker.errors import Unavailable
from headrace.broker.nats.connection import Connection, checked, once_known
from headrace.broker.nats.protocol import frame, status_of

_CHUNK_BYTES = 128 * 1024
_PATIENCE = 120.0
_RESTORE_PATIENCE = 3600.0  # The server answers the last chunk when it has rebuilt the whole stream.
_COMPLETE = (None, 204)


async def take(connection: Connection, stream: str, file: IO[bytes]) -> dict[str, Any]:
    """Writes the stream's data to `file`, and returns the description that `put_back` needs with it."""
    chunks: asyncio.Queue[tuple[bytes, bytes, bytes | None]] = asyncio.Queue()
    inbox = connection.nats.new_inbox()
    async with connection.listening(inbox, lambda _, *chunk: chunks.put_nowait(chunk)):
        request = {"deliver_subject": inbox, "chunk_size": _CHUNK_BYTES}
        answer = await connection.api(f"STREAM.SNAPSHOT.{stream}", request, timeout=_PATIENCE)
        while True:
            try:
                reply, data, headers = await asyncio.wait_for(chunks.get(), _PATIENCE)
            except TimeoutError:
                raise Unavailable(f"NATS stopped sending the stream {stream}") from None
            if not data:
                break
            file.write(data)
            if reply:
                connection.send([frame(reply.decode(), b"")])
    if status_of(headers) not in _COMPLETE:
        raise Unavailable(f"NATS gave up sending the stream {stream}: {headers!r}")
    return {"config": answer["config"], "state": answer["state"]}


async def put_back(
    connection: Connection, description: dict[str, Any], file: IO[bytes], replicas: int
) -> None:
    config = description["config"] | {"num_replicas": replicas, "sealed": False}  # or NATS refuses it
    request = description | {"config": config}
    answer = await connection.api(f"STREAM.RESTORE.{config['name']}", request, timeout=_PATIENCE)
    while data := file.read(_CHUNK_BYTES):
        send = partial(connection.request, answer["deliver_subject"], data, timeout=_PATIENCE)
        if refusal := await once_known(send):
            raise Unavailable(f"NATS refused the stream {config['name']}: {refusal.decode()}")
    checked(await connection.request(answer["deliver_subject"], b"", timeout=_RESTORE_PATIENCE))
    await _wait_for_replicas(connection, config["name"], replicas)


async def _wait_for_replicas(connection: Connection, stream: str, replicas: int) -> None:
    """One server gets the data, and the others copy it from there. Meanwhile a purge may go unanswered."""
    deadline = time.monotonic() + _RESTORE_PATIENCE
    while replicas > 1:
        info = await connection.api(f"STREAM.INFO.{stream}", timeout=_PATIENCE)
        followers = info.get("cluster", {}).get("replicas") or ()
        if sum(each["current"] and not each.get("lag") for each in followers) == replicas - 1:
            return
        if time.monotonic() > deadline:
            raise Unavailable(f"not every NATS server has taken its copy of the stream {stream}")
        await asyncio.sleep(0.1)
