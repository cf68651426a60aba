"""Finding the files that a path names, the same way in every storage."""

import posixpath
import re
from collections.abc import AsyncIterator
from contextlib import suppress
from fnmatch import fnmatchcase

from headrace.steps.files.storage.base import Entry, Storage

MAX_FILES = 50_000
MAX_DEPTH = 32

_ESCAPED = re.compile(r"\[([*?[])\]")
_HIDDEN = (".", "~$")  # The second starts the lock file that Office keeps beside an open workbook.


async def find(storage: Storage, pattern: str) -> list[Entry]:
    """In the order of their paths. A glob may match nothing, but the folder in which it starts must exist."""
    parts = pattern.split("/")
    plain = next((index for index, part in enumerate(parts) if _is_glob(part)), None)
    if plain is None:
        try:
            entry = await storage.stat(_literal(pattern))
        except FileNotFoundError as error:
            remedy = "correct `path`, or use a glob if the file may be absent"
            raise FileNotFoundError(f"{error.strerror or error}; {remedy}") from None
        if entry.is_folder:
            raise IsADirectoryError("it is a folder; add a pattern such as /*.csv")
        return [entry]
    folder = _literal("/".join(parts[:plain])) or ("/" if plain else "")
    found = {}
    async for entry in _walk(storage, folder, [part for part in parts[plain:] if part], depth=0):
        found[entry.path] = entry
        if len(found) > MAX_FILES:
            raise OSError(f"more than {MAX_FILES:,} files match; narrow the pattern, or move old files away")
    return sorted(found.values())


async def _walk(storage: Storage, folder: str, parts: list[str], depth: int) -> AsyncIterator[Entry]:
    if depth > MAX_DEPTH:
        raise OSError(f"folders are nested more than {MAX_DEPTH} deep; does a link lead in a circle?")
    entries = await storage.entries(folder)
    any_depth = parts[0] == "**"
    part, *rest = (parts[1:] or ["*"]) if any_depth else parts
    for entry in entries:
        name = posixpath.basename(entry.path)
        if not entry.is_folder:
            if not rest and _matches(name, part):
                yield entry
            continue
        for inner, applies in (
            (rest, rest and _matches(name, part)),
            (parts, any_depth and _matches(name, "*")),
        ):
            if applies:
                with suppress(FileNotFoundError):  # Removed since it was listed.
                    async for below in _walk(storage, entry.path, inner, depth + 1):
                        yield below


def _matches(name: str, part: str) -> bool:
    if name == part:  # Whoever writes report[1].csv means the file of that name.
        return True
    return fnmatchcase(name, part) and (part.startswith(_HIDDEN) or not name.startswith(_HIDDEN))


def _is_glob(part: str) -> bool:
    return re.search(r"[*?]|\[.+\]", _ESCAPED.sub("_", part)) is not None


def _literal(pattern: str) -> str:
    return _ESCAPED.sub(r"\1", pattern)
