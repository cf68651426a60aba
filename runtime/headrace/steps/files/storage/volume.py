"""Files on a pod's volumes, or with `headrace test -f` on the user's own disk."""

import os
import posixpath
import shutil
import stat
from asyncio import to_thread
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from headrace.steps.core.paths import confine
from headrace.steps.files.storage.base import Entry, Upload


class Volume:
    """Works in threads, because a network volume may take any time to answer."""

    def __init__(self, roots: Sequence[Path] | None) -> None:
        self._roots = roots

    async def stat(self, path: str) -> Entry:
        return await to_thread(lambda: _entry(path, self._locate(path).stat()))

    async def entries(self, folder: str) -> list[Entry]:
        return await to_thread(self._entries, folder)

    async def fetch(self, listed: Entry, scratch: Path) -> tuple[Entry, Path]:
        return await to_thread(self._fetch, listed.path)

    async def stage(self, upload: Upload) -> None:
        await to_thread(self._stage, upload)

    async def commit(self, upload: Upload) -> None:
        await to_thread(self._commit, upload)

    async def discard(self, upload: Upload) -> None:
        await to_thread(lambda: self._locate(upload.path).with_name(upload.draft).unlink())

    async def close(self) -> None:
        """Nothing stays open."""

    def _entries(self, folder: str) -> list[Entry]:
        entries = []
        for child in self._locate(folder).iterdir():
            with suppress(FileNotFoundError):  # A dangling link, or removed since it was listed.
                entries.append(_entry(posixpath.join(folder, child.name), child.stat()))
        return entries

    def _fetch(self, path: str) -> tuple[Entry, Path]:
        local = self._locate_file(path)
        return _entry(path, local.stat()), local

    def _stage(self, upload: Upload) -> None:
        target = self._locate_file(upload.path)
        target.parent.mkdir(parents=True, exist_ok=True)
        staged = target.with_name(upload.draft)
        staged.touch()
        with suppress(FileNotFoundError, PermissionError):  # Some network volumes have no modes.
            shutil.copymode(target, staged)
        shutil.copyfile(upload.local, staged)
        _sync(staged)

    def _commit(self, upload: Upload) -> None:
        target = self._locate(upload.path)
        target.with_name(upload.draft).replace(target)
        _sync(target.parent)  # The run is recorded next: a power cut must not take the file back.

    def _locate_file(self, path: str) -> Path:
        found = self._locate(path)
        if found.exists() and not found.is_file():
            raise OSError("it is a folder, a pipe or a device; name a plain file")
        return found

    def _locate(self, path: str) -> Path:
        return confine(path, self._roots)


def _entry(path: str, status: os.stat_result) -> Entry:
    return Entry(path, stat.S_ISDIR(status.st_mode), status.st_size, status.st_mtime)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
