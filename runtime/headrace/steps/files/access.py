"""How a step reaches its files during one run."""

import glob
import os
import posixpath
import re
import shutil
import tempfile
from asyncio import to_thread
from collections.abc import Awaitable, Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import NamedTuple, TypeVar
from urllib.parse import unquote, urlsplit

from headrace.formats.rows import FormatError
from headrace.steps.core.connection import Connection, secrets_in
from headrace.steps.core.context import Context
from headrace.steps.core.errors import BadMessage, StepError, Transient
from headrace.steps.files.storage.base import StillChanging, Storage
from headrace.steps.files.storage.volume import Volume

T = TypeVar("T")

# Not urlsplit: in a path, ? is a wildcard, and # and % are parts of names.
_ADDRESS = re.compile(r"(?P<server>[A-Za-z][\w+]*://[^/]*)(?P<path>.*)", re.DOTALL)


class Location(NamedTuple):
    storage: Storage
    path: str


class Access:
    """Opens each storage once, and closes it and removes the scratch files when the run ends."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._storages: dict[str, Storage] = {}
        self._numbers = count()

    def locate(self, written: str, *, is_glob: bool = False) -> Location:
        """Where a step's `path` leads, given its connection."""
        for secret in secrets_in(written):
            self._context.conceal(secret)
        connection = self._context.connection()
        server, path = _resolve(written, connection, is_glob)
        if server not in self._storages:
            with as_step_errors(path):
                self._storages[server] = self._open(server, connection.values if connection else {})
            self._context.cleanup.push_async_callback(self._storages[server].close)
        return Location(self._storages[server], path)

    async def identify(self, location: Location) -> Hashable:
        """Returns a key that is equal for the same file, whichever step located it."""
        if isinstance(location.storage, Volume):
            return await to_thread(os.path.realpath, location.path)
        server = next(server for server, storage in self._storages.items() if storage is location.storage)
        secret = connection.values if (connection := self._context.connection()) else {}
        return server, secret.get("endpoint"), secret.get("username"), location.path

    async def attempt(self, path: str, call: Callable[[], Awaitable[T]]) -> T:
        """Awaits a call on a storage, again after an outage as far as the step's `retry` allows."""

        async def once() -> T:
            with as_step_errors(path):
                return await call()

        return await self._context.retry(once)

    def scratch_file(self) -> Path:
        return self._scratch / str(next(self._numbers))

    @cached_property
    def _scratch(self) -> Path:
        folder = tempfile.mkdtemp(prefix="headrace-")
        self._context.cleanup.push_async_callback(to_thread, shutil.rmtree, folder, ignore_errors=True)
        return Path(folder)

    def _open(self, server: str, secret: Mapping[str, str]) -> Storage:
        try:
            url = urlsplit(server)
            host, port = url.hostname, url.port
        except ValueError:
            raise OSError("the host or the port of the address is malformed") from None
        if url.scheme in ("", "file") and not host:
            return Volume(self._context.roots)
        if url.scheme == "s3" and host:
            from headrace.steps.files.storage.s3 import Bucket

            return Bucket(url.netloc, secret, self._context.log)
        if url.scheme == "sftp" and host:
            from headrace.steps.files.storage.sftp import SftpServer

            login = {"username": url.username, "password": url.password}
            from_url = {key: unquote(part) for key, part in login.items() if part}
            return SftpServer(host, port or 22, {**from_url, **secret})
        raise OSError("write a local path, s3://BUCKET/KEY or sftp://HOST/PATH; for HTTP there is `readHttp`")


@contextmanager
def as_step_errors(path: str) -> Iterator[None]:
    """Turns storage and format errors into StepErrors. The summary omits the path, which may hold data."""
    try:
        yield
    except (OSError, FormatError) as error:
        cause = getattr(error, "strerror", None) or str(error) or "timed out"
        kind = Transient if isinstance(error, ConnectionError | TimeoutError | StillChanging) else StepError
        raise kind(f"{path}: {cause}", summary=cause) from None


def _resolve(written: str, connection: Connection | None, is_glob: bool) -> tuple[str, str]:
    """The server, empty for a local file, and the path on it."""
    server, path = _split(written)
    if connection and server and connection.url:
        connection.address(written)  # Refuses another host than the Secret's.
    elif connection and not server:
        if ".." in path.split("/"):
            raise BadMessage(f"{path!r} climbs out of the `url` of the Secret {connection.name!r}")
        server, base = _split(connection.require("url"))
        base = unquote(base)
        path = f"{glob.escape(base) if is_glob else base}/{path}" if path else base
    if path.endswith("/") or not path:
        raise BadMessage(f"the path {path!r} names no file; end it in a file's name, or in a pattern to read")
    path = re.sub("^/+", "/", posixpath.normpath(path))
    if server.lower().startswith("s3:"):
        return server, path.removeprefix("/")
    return server, path.removeprefix("/~/") if server else path


def _split(address: str) -> tuple[str, str]:
    found = _ADDRESS.fullmatch(address)
    return (found["server"], found["path"]) if found else ("", address)
