"""JSON Lines in S3 and over SFTP, as one file and as many small ones."""

import json
import secrets
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager
from functools import partial
from pathlib import Path

import asyncssh
from obstore.store import LocalStore, ObjectStore

from benchmarks.wide.case import Case, Task, chain
from benchmarks.wide.rows import OUT, WRITE, orders, read, take_output, write
from tests.support.file_servers import SftpServer, sftp_server, shared_s3_server

_SMALL_FILE = 10  # rows


class _S3:
    def __init__(self) -> None:
        self._server, self._prefix = shared_s3_server(), secrets.token_hex(4)
        self.secret = self._server.secret(self._prefix)
        self.store: ObjectStore = self._server.store(self._prefix)

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[None]:
        self._client = self._server.store(self._prefix)
        yield

    async def names(self) -> list[str]:
        return _names(self._client)

    async def get(self, name: str) -> bytes:
        return bytes(self._client.get(name).bytes())

    async def put(self, name: str, content: bytes) -> None:
        self._client.put(name, content)


class _Sftp:
    def __init__(self, server: SftpServer) -> None:
        self._server, self._folder = server, server.new_folder()
        self.secret = server.secret(self._folder)
        self.store: ObjectStore = LocalStore(self._folder)

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[None]:
        server = self._server
        login = {
            "username": server.username,
            "client_keys": [asyncssh.import_private_key(server.private_key)],
            "known_hosts": asyncssh.import_known_hosts(server.known_hosts),
        }
        async with (
            asyncssh.connect("127.0.0.1", server.port, config=None, agent_path=None, **login) as connection,
            connection.start_sftp_client() as self._client,
        ):
            yield

    async def names(self) -> list[str]:
        return sorted(set(map(str, await self._client.listdir(self._folder))) - {".", ".."})

    async def get(self, name: str) -> bytes:
        async with self._client.open(self._folder / name, "rb") as file:
            return await file.read()

    async def put(self, name: str, content: bytes) -> None:
        async with self._client.open(self._folder / name, "wb") as file:
            await file.write(content)


Open = Callable[[], AbstractContextManager[_S3 | _Sftp]]


@contextmanager
def _s3() -> Iterator[_S3]:
    yield _S3()


@contextmanager
def _sftp() -> Iterator[_Sftp]:
    with sftp_server() as server:
        yield _Sftp(server)


def _names(store: ObjectStore) -> list[str]:
    return sorted(meta["path"] for meta in store.list().collect())


def _parts(count: int, many: bool) -> Path:
    """Orders whose `part` names their file."""
    rows = (row | {"part": row["id"] // _SMALL_FILE if many else 0} for row in read(orders(count)))
    write(rows, path := Path("parts.jsonl"))
    return path


def _files(source: Path) -> dict[str, bytes]:
    lines = defaultdict(list)
    for row in read(source):
        lines[f"{row['part']}.jsonl"].append(json.dumps(row) + "\n")
    return {name: "".join(each).encode() for name, each in lines.items()}


@contextmanager
def _reading(open: Open, many: bool, count: int) -> Iterator[Task]:
    async def plain() -> None:
        async with place.connect():
            with OUT.open("w") as file:
                for name in await place.names():
                    lines = (await place.get(name)).splitlines()
                    file.writelines(json.dumps(json.loads(line)) + "\n" for line in lines)

    with open() as place:
        for name, content in _files(_parts(count, many)).items():
            place.store.put(name, content)
        steps = chain(readFile={"connection": "place", "path": "*.jsonl"}, writeFile=WRITE)
        yield Task(steps, plain, take_output, {"place": place.secret})


@contextmanager
def _writing(open: Open, many: bool, count: int) -> Iterator[Task]:
    async def plain() -> None:
        async with place.connect():
            for name, content in _files(source).items():
                await place.put(name, content)

    def collect() -> dict[str, list[object]]:
        contents = {name: bytes(place.store.get(name).bytes()) for name in _names(place.store)}
        place.store.delete(list(contents))
        return {name: list(map(json.loads, content.splitlines())) for name, content in contents.items()}

    source, path = _parts(count, many), "{{message.part}}.jsonl" if many else "0.jsonl"
    with open() as place:
        steps = chain(readFile={"path": str(source)}, writeFile={"connection": "place", "path": path})
        yield Task(steps, plain, collect, {"place": place.secret})


_PLACES: list[tuple[str, str, Open]] = [("s3", "obstore", _s3), ("sftp", "asyncssh", _sftp)]

CASES = [
    Case(f"{verb}-{name}{'-many' * many}", library, 500 if many else 20_000, partial(prepare, open, many))
    for name, library, open in _PLACES
    for verb, prepare in (("read", _reading), ("write", _writing))
    for many in (False, True)
]
