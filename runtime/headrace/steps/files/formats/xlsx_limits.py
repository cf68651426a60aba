"""Refuses, before it is loaded, a workbook that would fill the memory."""

import re
from collections.abc import Iterable
from functools import partial, reduce
from typing import IO
from zipfile import ZipFile

from headrace.steps.files.formats.rows import FormatError

MAX_UNPACKED = 512 << 20
MAX_CELLS = 20_000_000  # The library gives 32 bytes to each cell above and left of the last, empty or not.

_PIECE = 1 << 20
_STATED_CORNER = re.compile(rb'<dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"')
_FILLED_CELL = re.compile(rb'<c r="([A-Z]{1,3})(\d{1,7})"[^<>]*(?<!/)>')


def check_size(workbook: ZipFile) -> None:
    if sum(part.file_size for part in workbook.infolist()) > MAX_UNPACKED:
        raise FormatError(f"the workbook unpacks to more than {MAX_UNPACKED >> 20} MiB; save it as CSV")
    for name in workbook.namelist():
        if name.startswith("xl/worksheets/"):
            with workbook.open(name) as sheet:
                _check_extent(sheet)


def _check_extent(sheet: IO[bytes]) -> None:
    """The stated extent is quick to read, but counts cells that have nothing but a format."""
    if _area(_STATED_CORNER.findall(sheet.read(_PIECE))) <= MAX_CELLS:
        return
    sheet.seek(0)
    pieces = iter(partial(sheet.read, _PIECE), b"")
    if _area(cell for piece in pieces for cell in _FILLED_CELL.findall(piece)) > MAX_CELLS:
        raise FormatError(
            f"a sheet spans more than {MAX_CELLS:,} cells; delete stray ones far from the table, "
            "or save it as CSV"
        )


def _area(cells: Iterable[tuple[bytes, bytes]]) -> int:
    """From A1 to the last column and row, or as much of that as passes the limit."""
    width = height = 0
    for letters, row in cells:
        width = max(width, reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0))
        height = max(height, int(row))
        if width * height > MAX_CELLS:
            break
    return width * height
