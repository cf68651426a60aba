"""Running a file format's reader or writer on its own."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from headrace.formats.rows import Rows, Writer


def read_bytes(reader: Callable[..., Iterator[Rows]], content: str | bytes, **options: Any) -> Rows:
    """All the chunks of a file as one."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "file")
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        chunks = list(reader(path, **options))
    return Rows(*([item for chunk in chunks for item in chunk[part]] for part in range(len(Rows._fields))))


def write_bytes(kind: Callable[..., Writer], *chunks: list[Any], **options: Any) -> tuple[bytes, list[str]]:
    """The file, and the reasons for the messages that did not fit."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "file")
        writer = kind(path, **options)
        reasons = [reason for chunk in chunks for reason in writer.add(chunk).values()]
        writer.finish()
        return path.read_bytes(), reasons
