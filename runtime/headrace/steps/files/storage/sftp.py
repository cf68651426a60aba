"""Files on an SFTP server, which must show a host key that the connection knows."""

import os
import posixpath
import socket
import stat
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import asyncssh

from headrace.steps.files.storage.base import Entry, StillChanging, Upload

_PART = 4 << 20
_KEYSCAN = "check the output of `ssh-keyscan -p PORT HOST` with the server's owner, and put it there"


class SftpServer:
    """Connects at first use, and again after a connection is lost."""

    def __init__(self, host: str, port: int, secret: Mapping[str, str]) -> None:
        self._host, self._port, self._secret = host, port, secret
        self._connection: asyncssh.SSHClientConnection | None = None
        self._client: asyncssh.SFTPClient | None = None
        self._folders = {""}  # known to be there
        self._renamed: set[Upload] = set()  # a rename was sent for these

    async def stat(self, path: str) -> Entry:
        async with self._session() as sftp:
            return _entry(path, await sftp.stat(path))

    async def entries(self, folder: str) -> list[Entry]:
        entries = []
        async with self._session() as sftp:
            for child in await sftp.readdir(folder or "."):
                name = os.fsdecode(child.filename)
                if name in (".", "..") or "/" in name:
                    continue
                path, is_link = posixpath.join(folder, name), stat.S_ISLNK(child.attrs.permissions or 0)
                with suppress(asyncssh.SFTPNoSuchFile):  # A dangling link.
                    entries.append(_entry(path, await sftp.stat(path) if is_link else child.attrs))
        return entries

    async def fetch(self, listed: Entry, scratch: Path) -> tuple[Entry, Path]:
        """Tries once more if the file changed since it was listed. It must not change during a download."""
        before = listed
        for _ in range(2):
            async with self._session() as sftp:
                await sftp.get(listed.path, scratch, follow_symlinks=True, sparse=False, max_requests=32)
            is_whole = scratch.stat().st_size == before.size
            # Some servers remove, lock or empty a file once it is downloaded. Ours is then the only copy.
            try:
                after = await self.stat(listed.path)
            except OSError as error:
                if is_whole or isinstance(error, FileNotFoundError):
                    return before, scratch
                raise
            if after == before or (is_whole and not after.size):
                return before, scratch
            before = after
        raise StillChanging

    async def stage(self, upload: Upload) -> None:
        async with self._session() as sftp:
            if await sftp.isdir(upload.path):
                raise IsADirectoryError("it is a folder; name a file")
            folder = posixpath.dirname(upload.path)
            if folder not in self._folders and not await sftp.isdir(folder):
                await sftp.makedirs(folder, exist_ok=True)
            self._folders.add(folder)
            async with sftp.open(_draft_path(upload), "wb", max_requests=32) as draft:
                with upload.local.open("rb") as file:
                    while part := file.read(_PART):
                        await draft.write(part)

    async def commit(self, upload: Upload) -> None:
        async with self._session() as sftp:
            if upload in self._renamed and not await sftp.exists(_draft_path(upload)):
                await self.stage(upload)  # The reply to the earlier try was lost.
            self._renamed.add(upload)
            try:
                await sftp.posix_rename(_draft_path(upload), upload.path)
            except asyncssh.SFTPOpUnsupported:
                # The protocol's own rename replaces nothing, so here the name is missing for a moment.
                with suppress(asyncssh.SFTPNoSuchFile):
                    await sftp.remove(upload.path)
                await sftp.rename(_draft_path(upload), upload.path)

    async def discard(self, upload: Upload) -> None:
        async with self._session() as sftp:
            await sftp.remove(_draft_path(upload))

    async def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = self._client = None

    @asynccontextmanager
    async def _session(self) -> AsyncIterator[asyncssh.SFTPClient]:
        try:
            if not self._client or not self._connection or self._connection.is_closed():
                self._connection = await self._connect()
                self._client = await self._connection.start_sftp_client(path_errors="surrogateescape")
            yield self._client
        except asyncssh.Error as error:
            cause = _cause_of(error)
            if isinstance(cause, ConnectionError):
                await self.close()
            raise cause from None

    async def _connect(self) -> asyncssh.SSHClientConnection:
        if "username" not in self._secret:
            raise OSError("SFTP needs a `connection` with `username`, and `password` or `privateKey`")
        known_hosts, keys = self._known_hosts(), self._keys()
        try:
            # Only the connection's values count: no agent, key or configuration of the local user.
            return await asyncssh.connect(
                self._host,
                self._port,
                username=self._secret["username"],
                password=self._secret.get("password"),
                client_keys=keys,
                known_hosts=known_hosts,
                config=None,
                agent_path=None,
                gss_host=None,
                x509_trusted_certs=None,
                connect_timeout=30,
                keepalive_interval=15,
            )
        except OSError as error:
            why = "its name is unknown" if isinstance(error, socket.gaierror) else "no connection"
            raise ConnectionError(f"the SFTP server cannot be reached: {why}") from None

    def _known_hosts(self) -> asyncssh.SSHKnownHosts:
        if "knownHosts" not in self._secret:
            raise OSError(f"the connection has no `knownHosts` to recognise the server by; {_KEYSCAN}")
        try:
            return asyncssh.import_known_hosts(self._secret["knownHosts"])
        except ValueError:
            raise OSError(f"the connection's `knownHosts` is not in OpenSSH's format; {_KEYSCAN}") from None

    def _keys(self) -> list[asyncssh.SSHKey] | None:
        if "privateKey" not in self._secret:
            return None
        try:
            return [asyncssh.import_private_key(self._secret["privateKey"])]
        except ValueError:
            raise OSError(
                "the connection's `privateKey` must be an OpenSSH or PEM key with no passphrase"
            ) from None


def _draft_path(upload: Upload) -> str:
    return posixpath.join(posixpath.dirname(upload.path), upload.draft)


def _entry(path: str, attrs: asyncssh.SFTPAttrs) -> Entry:
    return Entry(path, stat.S_ISDIR(attrs.permissions or 0), attrs.size or 0, attrs.mtime or 0)


def _cause_of(error: asyncssh.Error) -> OSError:
    match error:
        case asyncssh.HostKeyNotVerifiable():
            return OSError(f"the server's host key is not in the connection's `knownHosts`; {_KEYSCAN}")
        case asyncssh.PermissionDenied():
            return PermissionError(
                "the server refused the login; check `username`, and `password` or `privateKey`"
            )
        case asyncssh.SFTPNoSuchFile() | asyncssh.SFTPNoSuchPath():
            return FileNotFoundError("no such file or folder; a path from the home folder starts with /~/")
        case asyncssh.SFTPPermissionDenied():
            return PermissionError("permission denied; ask the server's owner for access")
        case asyncssh.SFTPConnectionLost() | asyncssh.SFTPNoConnection() | asyncssh.ConnectionLost():
            return ConnectionError("the connection to the SFTP server was lost")
    return OSError(f"the SFTP server answered: {error.reason}")
