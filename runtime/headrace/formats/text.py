"""Reading a text file in bounded pieces."""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from headrace.formats.rows import CHUNK_SIZE, FormatError

BLOCK = 1 << 16
MAX_RECORD = 32 << 20
BYTE_ORDER_MARK = "\ufeff"
TOO_LONG = f"is longer than {MAX_RECORD >> 20} MiB"

_MOST_BLOCKS = 4


@contextmanager
def open_text(path: Path, encoding: str, *, newline: str | None = None) -> Iterator[TextIO]:
    _check_mark(path, encoding)
    with path.open(encoding=encoding, newline=newline) as stream:
        try:
            if stream.read(1) != BYTE_ORDER_MARK:
                stream.seek(0)
            yield stream
        except UnicodeError:
            raise FormatError(
                f"line {_first_undecodable_line(path, encoding)} is not {encoding} text; set `encoding` to "
                "the one the file was saved in, such as cp1252 (Windows, western) or utf-16"
            ) from None


def read_line(stream: TextIO) -> str:
    line = stream.readline(MAX_RECORD)
    if len(line) == MAX_RECORD:
        raise FormatError(f"a line {TOO_LONG}; check `format`")
    return line


def read_block(stream: TextIO, size: int = 0) -> str:
    """The next whole lines, about `size` or else BLOCK characters of them; empty at the end of the file."""
    return stream.read(size or BLOCK) + read_line(stream)


def block_size(characters: int, rows: int) -> int:
    """Returns how many characters to read next. Long rows get more, or each chunk would hold only a few."""
    return min(max(BLOCK, characters * CHUNK_SIZE // max(rows, 1)), _MOST_BLOCKS * BLOCK)


def _check_mark(path: Path, encoding: str) -> None:
    """Refuses a UTF-8 byte order mark under another encoding, which could garble text with no error."""
    with path.open("rb") as file:
        is_marked = file.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8
    if is_marked and not codecs.lookup(encoding).name.startswith("utf-8"):
        raise FormatError(
            f"the file starts with the byte order mark of UTF-8, so it is not {encoding} text; "
            "remove `encoding`"
        )


def _first_undecodable_line(path: Path, encoding: str) -> int:
    decoder, line = codecs.getincrementaldecoder(encoding)(), 1
    with path.open("rb") as file:
        while piece := file.readline(BLOCK):
            try:
                line += decoder.decode(piece).count("\n")
            except UnicodeError:
                break
    return line
