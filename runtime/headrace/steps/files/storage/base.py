"""What volumes, buckets and SFTP servers have in common.

A storage raises OSError: ConnectionError or TimeoutError for an outage, any other for what a person must fix.
"""

import secrets
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol


class StillChanging(OSError):
    """A file is being written. It is retried like an outage."""

    def __str__(self) -> str:
        return "the file changed while it was read; have it uploaded under another name, then renamed"


class Entry(NamedTuple):
    """A file or a folder. Two entries of one path are equal while the file has not changed."""

    path: str
    is_folder: bool = False
    size: int = 0
    modified: float = 0


@dataclass(frozen=True)
class Upload:
    """A local file to store at `path`. It is staged under a hidden name, which no glob matches."""

    local: Path
    path: str
    draft: str = field(default_factory=lambda: f".headrace-{secrets.token_hex(8)}.part")


class Storage(Protocol):
    async def stat(self, path: str) -> Entry: ...

    async def entries(self, folder: str) -> list[Entry]: ...

    async def fetch(self, listed: Entry, scratch: Path) -> tuple[Entry, Path]:
        """Returns the file's current entry and a local copy: `scratch`, or a local file itself."""

    async def stage(self, upload: Upload) -> None:
        """Does all the work that readers cannot see, in a draft beside the target if need be."""

    async def commit(self, upload: Upload) -> None:
        """Makes a staged file appear at once, in place of any older one."""

    async def discard(self, upload: Upload) -> None:
        """Removes what `stage` left."""

    async def close(self) -> None: ...
