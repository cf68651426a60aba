"""Refuses, before it is loaded, a workbook that would fill the memory."""

import re
from functools import partial, reduce
from typing import IO
from zipfile import ZipFile

from headrace.formats.rows import FormatError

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
    """Checks a sheet's size. The size that it states may be missing, or count cells that are empty."""
    stated = _STATED_CORNER.search(sheet.read(_PIECE))
    if stated and _column(stated[1]) * int(stated[2]) <= MAX_CELLS:
        return
    sheet.seek(0)
    width = 0
    for piece in iter(partial(sheet.read, _PIECE), b""):
        if cells := _FILLED_CELL.findall(piece):
            width = max(width, *map(_column, {letters for letters, _ in cells}))
            if width * int(cells[-1][1]) > MAX_CELLS:
                raise FormatError(
                    f"one of the workbook's sheets spans more than {MAX_CELLS:,} cells; "
                    "delete stray ones far from its table, or save the sheet to read as CSV"
                )


def _column(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters, 0)
