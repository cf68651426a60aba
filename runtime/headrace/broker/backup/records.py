"""A file of compressed records, each after its length."""

import zlib
from collections.abc import Iterator
from typing import IO

_LENGTH_BYTES = 4


def write_record(file: IO[bytes], record: bytes) -> None:
    packed = zlib.compress(record, 1)
    file.write(len(packed).to_bytes(_LENGTH_BYTES) + packed)


def read_records(file: IO[bytes]) -> Iterator[bytes]:
    """Raises zlib.error for one that is damaged."""
    while length := file.read(_LENGTH_BYTES):
        yield zlib.decompress(file.read(int.from_bytes(length)))
