"""Reading a text file in bounded pieces."""

import codecs
import re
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
_UNPACK = "unpack it first"
_SIGNATURES = {
    rb"PK(\x03\x04|\x05\x06|\x07\x08)": f"a zip archive; {_UNPACK}, or for a workbook set `format: xlsx`",
    rb"\x1f\x8b": f"compressed with gzip; {_UNPACK}",
    rb"BZh[1-9]1AY&SY": f"compressed with bzip2; {_UNPACK}",
    rb"\xfd7zXZ\x00": f"compressed with xz; {_UNPACK}",
    rb"\x28\xb5\x2f\xfd": f"compressed with Zstandard; {_UNPACK}",
    rb"7z\xbc\xaf\x27\x1c|Rar!\x1a\x07|(?s:.{257})ustar(\x00|  \x00)": f"an archive; {_UNPACK}",
    rb"\xd0\xcf\x11\xe0": "an xls workbook, or one with a password; save it as xlsx or CSV",
    rb"PAR1\x15": "a Parquet file; export it as CSV or JSON",
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype html|html[ >]|\?xml )": "HTML or XML; export the data as CSV",
    rb"%PDF-\d": "a PDF document; export the data as CSV or JSON",
}


@contextmanager
def open_text(path: Path, encoding: str, *, newline: str | None = None) -> Iterator[TextIO]:
    _check_start(path, encoding)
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


def _check_start(path: Path, encoding: str) -> None:
    """Refuses a file whose first bytes show that it is no such text. It might still decode."""
    with path.open("rb") as file:
        start = file.read(512)
    for signature, kind in _SIGNATURES.items():
        if re.match(signature, start):
            raise FormatError(f"the file is not text but {kind}")
    if start.startswith(codecs.BOM_UTF8) and not codecs.lookup(encoding).name.startswith("utf-8"):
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
