"""CSV to messages. Every cell stays text."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any, TextIO

from headrace.formats.csv.delimiter import CANDIDATES, find_delimiter
from headrace.formats.header import (
    MAX_COLUMNS,
    SAMPLE_ROWS,
    Header,
    Row,
    check_starts_with_header,
    is_empty,
    noting_a_total,
)
from headrace.formats.rows import BadRow, FormatError, Rows
from headrace.formats.text import (
    BYTE_ORDER_MARK,
    MAX_RECORD,
    block_size,
    open_text,
    read_block,
    read_line,
)

csv.field_size_limit(MAX_RECORD)

Converter = Callable[[Iterable[list[str]]], list[Any]]

_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*')
_BROKEN_QUOTES = 'text follows a closing quote; write a quote inside a cell twice ("")'


def read_csv(
    path: Path,
    *,
    encoding: str = "utf-8",
    delimiter: str | None = None,
    header_row: int | None = None,
    columns: Sequence[str] | None = None,
) -> Iterator[Rows]:
    with open_text(path, encoding, newline="") as stream:
        reader = _Reader(stream)
        named = reader.skip_to_table(header_row)
        sample = reader.peek()
        delimiter = delimiter or named or find_delimiter(sample, starts_with_header=bool(header_row))
        reader.choose_dialect(sample, delimiter)
        header = Header(columns) if columns else reader.take_header(sample, trusted=bool(header_row))
        if header:
            yield from noting_a_total(reader.chunks(header))


class _Reader:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._line = 1  # the next to be read
        self._dialect: dict[str, Any] = {}

    def skip_to_table(self, header_row: int | None) -> str | None:
        """Skips the lines above the header. Returns the delimiter, if Excel's `sep=` line names it."""
        named = None
        while True:
            start = self._stream.tell()
            text = read_line(self._stream)
            if not text and header_row and self._line > 1:
                raise FormatError(f"the file has nothing from line {header_row} on; check `headerRow`")
            if self._line == 1 and (hint := _EXCEL_HINT.fullmatch(text)):
                named = hint[1]
            elif not text or (self._line >= (header_row or 1) and text.strip(CANDIDATES + '" \r\n')):
                self._stream.seek(start)
                return named
            self._line += 1

    def peek(self) -> str:
        start = self._stream.tell()
        sample = read_block(self._stream)
        self._stream.seek(start)
        return sample

    def choose_dialect(self, sample: str, delimiter: str) -> None:
        first_line = io.StringIO(sample, newline="").readline()
        spaced = 0 < first_line.count(delimiter) == first_line.count(delimiter + " ")  # As in `id, name`.
        self._dialect = {"delimiter": delimiter, "skipinitialspace": spaced}

    def take_header(self, sample: str, *, trusted: bool) -> Header | None:
        first_rows = list(islice(self._rows_of(sample), SAMPLE_ROWS))
        if not first_rows:
            return None
        if not trusted:
            check_starts_with_header(first_rows)
        rows, broken = self._parse([read_line(self._stream)])
        if broken or is_empty(rows[0][1]):
            raise FormatError(f"line {self._line - 1} is no header; check its quotes, and `headerRow`")
        if len(rows[0][1]) > MAX_COLUMNS:
            raise FormatError(f"the header has more than {MAX_COLUMNS:,} columns; check `delimiter`")
        return Header(rows[0][1])

    def chunks(self, header: Header) -> Iterator[Rows]:
        convert, size, spans_lines = _compile_converter(header), 0, False
        while block := read_block(self._stream, size):
            if not spans_lines and (messages := self._convert_regular(block, header, convert)):
                chunk = Rows(messages, range(self._line, self._line + len(messages)))
                self._line += len(messages)
            else:
                lines = io.StringIO(block, newline="").readlines()
                rows, broken = self._parse(lines)
                spans_lines = len(rows) + len(broken) < len(lines)  # Expect the same of the next block.
                chunk = header.apply(rows)
                chunk = chunk._replace(bad=sorted([*chunk.bad, *broken], key=lambda row: row.line))
            size = block_size(len(block), len(chunk.messages))
            yield chunk

    def _convert_regular(self, block: str, header: Header, convert: Converter) -> list[Any] | None:
        """The quick way, for a block in which every line is one full row of data."""
        lines = block.splitlines()  # It also splits at a form feed and the like, which the count shows.
        if not block.endswith("\n") or len(lines) != block.count("\n") or BYTE_ORDER_MARK in block:
            return None
        try:
            if '"' in block or self._dialect["skipinitialspace"]:
                messages = convert(csv.reader(lines, strict=True, **self._dialect))
            else:
                messages = convert(map(str.split, lines, repeat(self._dialect["delimiter"])))
        except (csv.Error, ValueError):
            return None
        return messages if len(messages) == len(lines) and header.would_keep(messages) else None

    def _parse(self, lines: list[str]) -> tuple[list[Row], list[BadRow]]:
        """The rows that start in `lines`. A quoted cell in the last of them may go on in the file."""
        rest = iter(partial(read_line, self._stream), "")
        reader = csv.reader(chain(lines, rest), strict=True, **self._dialect)
        rows: list[Row] = []
        broken = []
        while (done := reader.line_num) < len(lines):
            line = self._line + done
            try:
                rows.append((line, next(reader)))
            except csv.Error as error:
                if reader.line_num > done + 1 or "expected after" not in str(error):
                    # The start of the next row is unknown, so the rest cannot be read.
                    raise FormatError(
                        f"a quote opened in the row on line {line} is not closed properly; "
                        'close it, or write a quote inside a cell twice ("")'
                    ) from None
                broken.append(BadRow(line, lines[done].rstrip("\r\n"), _BROKEN_QUOTES))
        self._line += reader.line_num
        return rows, broken

    def _rows_of(self, sample: str) -> Iterator[Row]:
        reader = csv.reader(io.StringIO(sample, newline=""), **self._dialect)
        line = self._line
        for cells in reader:
            if not is_empty(cells):
                yield line, cells
            line = self._line + reader.line_num


def _compile_converter(header: Header) -> Converter:
    """A comprehension with one dict display, twice as quick as `dict(zip())`. Raises ValueError if ragged.

    Its source is made of positions alone; the names from the file are passed as values.
    """
    names = {f"name{place}": name for place, name in enumerate(header.names)}
    cells = [f"cell{place}" for place in range(len(names))]
    pairs = ", ".join(f"{name}: {cell}" for name, cell in zip(names, cells, strict=True))
    convert: Converter = eval(f"lambda rows: [{{{pairs}}} for [{', '.join(cells)}] in rows]", names)
    return convert
