"""A list that moves to disk as it grows."""

import os
import pickle
import tempfile
import weakref
from collections.abc import Iterator
from typing import IO, Generic, TypeVar

T = TypeVar("T")

_BYTES_IN_MEMORY = 1 << 20


class Spool(Generic[T]):
    """Keeps its order, and can be read many times. Its file has no name, so a crash leaves nothing behind."""

    def __init__(self) -> None:
        self._newest: list[T] = []
        self._size = 0
        self._file: IO[bytes] | None = None
        self._page_sizes: list[int] = []

    def add(self, item: T, size: int) -> None:
        """`size` is a guess at the bytes that the item takes in memory."""
        self._newest.append(item)
        self._size += size
        if self._size >= _BYTES_IN_MEMORY:
            self._spill()

    def __iter__(self) -> Iterator[T]:
        offset = 0
        for size in self._page_sizes:
            assert self._file
            yield from pickle.loads(os.pread(self._file.fileno(), size, offset))
            offset += size
        yield from self._newest

    def _spill(self) -> None:
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the spool)
            weakref.finalize(self, self._file.close)
        self._page_sizes.append(self._file.write(pickle.dumps(self._newest, pickle.HIGHEST_PROTOCOL)))
        self._file.flush()
        self._newest, self._size = [], 0
