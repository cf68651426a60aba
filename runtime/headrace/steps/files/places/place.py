"""What volumes, buckets and SFTP servers have in common.

A place raises OSError: ConnectionError or TimeoutError for an outage, any other for what a person must fix.
"""

import secrets
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol


class StillChanging(OSError):
    """A file is being written. Like an outage, that passes."""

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
    """A local file on its way to `path`. Its draft is hidden, so that no glob takes half a file."""

    local: Path
    path: str
    draft: str = field(default_factory=lambda: f".headrace-{secrets.token_hex(8)}.part")


class Place(Protocol):
    async def stat(self, path: str) -> Entry: ...

    async def entries(self, folder: str) -> list[Entry]: ...

    async def fetch(self, listed: Entry, scratch: Path) -> tuple[Entry, Path]:
        """The file as it is now, and a local one with its content: `scratch`, unless it is local already."""

    async def stage(self, upload: Upload) -> None:
        """Does all the work that readers cannot see, in a draft beside the target if need be."""

    async def reveal(self, upload: Upload) -> None:
        """Makes a staged file appear at once, in place of any older one."""

    async def discard(self, upload: Upload) -> None:
        """Removes what `stage` left."""

    async def close(self) -> None: ...
