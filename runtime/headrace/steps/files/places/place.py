"""What volumes, buckets and SFTP servers have in common.

A place raises OSError: ConnectionError or TimeoutError for an outage, any other for what a person must fix.
"""

import posixpath
import secrets
from pathlib import Path
from typing import NamedTuple, Protocol


class StillChanging(OSError):
    """A file is being written. Like an outage, that passes."""


class Entry(NamedTuple):
    """A file or a folder. Two entries of one path are equal while the file has not changed."""

    path: str
    is_folder: bool = False
    size: int = 0
    modified: float = 0


class Place(Protocol):
    async def stat(self, path: str) -> Entry: ...

    async def entries(self, folder: str) -> list[Entry]: ...

    async def fetch(self, path: str, scratch: Path) -> Path:
        """A local file with the content: `scratch`, unless it is local already."""

    async def stage(self, local: Path, path: str, draft: str) -> None:
        """Does all the work of writing `path` that readers cannot see, under the name `draft` if need be."""

    async def reveal(self, local: Path, path: str, draft: str) -> None:
        """Makes a staged file appear at once, in place of any older one."""

    async def discard(self, path: str, draft: str) -> None:
        """Removes what `stage` left."""

    async def close(self) -> None: ...


def draft_name() -> str:
    """Hidden, so that no glob of ours, and few of others', takes a file that is still being written."""
    return f".headrace-{secrets.token_hex(8)}.part"


def beside(path: str, name: str) -> str:
    return posixpath.join(posixpath.dirname(path), name)
