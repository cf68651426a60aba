"""CSV to messages. Every cell stays text."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any, TextIO

from headrace.formats.csv.delimiter import CANDIDATES, find_delimiter
from headrace.formats.csv.dialect import Dialect
from headrace.formats.footer import without_footer
from headrace.formats.header import MAX_COLUMNS, SAMPLE_ROWS, Header, Row, is_empty, is_figure
from headrace.formats.preamble import check_starts_with_header, count_titles, title_note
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

_MAX_SAMPLE = 1 << 20  # characters
_MAX_CELLS = 1_000_000  # A longer row would take too much memory even as a bad message.
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\s*')
_QUOTE_REMEDY = (
    'write a quote inside a cell twice (""), or set `escape` if the file writes \\", '
    'or `quote: ""` if its cells are not quoted'
)


def read_csv(
    path: Path,
    *,
    encoding: str = "utf-8",
    delimiter: str | None = None,
    quote: str | None = None,
    escape: str = "",
    header_row: int | None = None,
    footer_rows: int | None = None,
    columns: Sequence[str] | None = None,
) -> Iterator[Rows]:
    with open_text(path, encoding, newline="") as stream:
        reader = _Reader(stream, quote, escape)
        named = reader.skip_to_table(header_row)
        reader.choose_delimiter(delimiter or named, starts_with_header=bool(header_row))
        if not (header_row or columns):
            yield from reader.skip_titles()
        if header := Header(columns) if columns else reader.take_header(trusted=bool(header_row)):
            yield from without_footer(reader.chunks(header), footer_rows)


class _Reader:
    def __init__(self, stream: TextIO, quote: str | None, escape: str) -> None:
        self._stream = stream
        self._line = 1  # the next to be read
        self._dialect = Dialect(quote='"' if quote is None else quote, escape=escape)
        self._trusts_quotes = quote is not None
        self._sample: list[Row] = []  # the first rows that are not empty, and not yet taken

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

    def choose_delimiter(self, given: str | None, *, starts_with_header: bool = True) -> None:
        start = self._stream.tell()
        text = read_block(self._stream)[:_MAX_SAMPLE]
        self._stream.seek(start)
        delimiter = given or find_delimiter(text, self._dialect, starts_with_header=starts_with_header)
        if delimiter in (self._dialect.quote, self._dialect.escape):
            raise FormatError(f"{delimiter!r} separates the cells, so it cannot be `quote` or `escape`")
        first_line = io.StringIO(text, newline="").readline()
        spaced = 0 < first_line.count(delimiter) == first_line.count(delimiter + " ")
        self._dialect = self._dialect._replace(delimiter=delimiter, spaced=spaced)
        self._sample = list(islice(self._rows_of(text), SAMPLE_ROWS))

    def skip_titles(self) -> Iterator[Rows]:
        if count := count_titles(self._sample):
            self.skip_to_table(self._sample[count][0])
            self.choose_delimiter(self._dialect.delimiter)
            yield title_note(self._line)

    def take_header(self, *, trusted: bool) -> Header | None:
        if not self._sample:
            return None
        if not trusted:
            check_starts_with_header(self._sample)
        del self._sample[0]
        self._check_cells(text := read_line(self._stream))
        rows, broken = self._parse([text])
        if broken or is_empty(rows[0][1]):
            raise FormatError(f"line {self._line - 1} is no header; check `quote`, `escape` and `headerRow`")
        names = rows[0][1]
        if len(names) > MAX_COLUMNS:
            raise FormatError(f"the header has more than {MAX_COLUMNS:,} columns; check `delimiter`")
        if not self._trusts_quotes and all(len(name) > 2 and name[0] == name[-1] == "'" for name in names):
            raise FormatError("the cells seem to be in single quotes; set `quote` to the one that is used")
        return Header(names)

    def chunks(self, header: Header) -> Iterator[Rows]:
        header.allow_trailing_delimiters(self._sample)
        convert, size, spans_lines = _compile_converter(header), 0, False
        while block := read_block(self._stream, size):
            self._check_cells(block)
            if not spans_lines and (messages := self._convert_regular(block, header, convert)):
                chunk = Rows(messages, range(self._line, self._line + len(messages)))
                self._line += len(messages)
            else:
                lines = io.StringIO(block, newline="").readlines()
                rows, broken = self._parse(lines, len(header.names) + header.spare)
                spans_lines = len(rows) + len(broken) < len(lines)  # Expect the same of the next block.
                chunk = header.apply(rows)
                chunk = chunk._replace(bad=sorted([*chunk.bad, *broken], key=lambda row: row.line))
            size = block_size(len(block), len(chunk.messages))
            yield chunk

    def _check_cells(self, text: str) -> None:
        if len(text) > _MAX_CELLS:
            # Only the first quotes are followed, or the pieces would take as much memory as the cells.
            unquoted = text.split(self._dialect.quote, 1001)[::2] if self._dialect.quote else [text]
            if sum(part.count(self._dialect.delimiter) for part in unquoted) > _MAX_CELLS:
                raise FormatError(
                    f"a row has more than {MAX_COLUMNS:,} columns; check `delimiter` and `format`"
                )

    def _convert_regular(self, block: str, header: Header, convert: Converter) -> list[Any] | None:
        """The quick way, for a block in which every line is one full row of data."""
        lines = block.splitlines()  # It also splits at a form feed and the like, which the count shows.
        if not block.endswith("\n") or len(lines) != block.count("\n") or BYTE_ORDER_MARK in block:
            return None
        try:
            if self._dialect.can_split(block):
                messages = convert(map(str.split, lines, repeat(self._dialect.delimiter)))
            elif self._dialect.escape and any(line.endswith(self._dialect.escape) for line in lines):
                return None  # The line break may be part of a cell.
            else:
                messages = convert(self._dialect.reader(lines, strict=True))
        except (csv.Error, ValueError):
            return None
        return messages if len(messages) == len(lines) and header.would_keep(messages) else None

    def _parse(self, lines: list[str], width: int = 0) -> tuple[list[Row], list[BadRow]]:
        """The rows that start in `lines`. A quoted cell in the last of them may go on in the file."""
        latest = ""

        def rest() -> Iterator[str]:
            nonlocal latest
            while latest := read_line(self._stream):
                yield latest

        reader = self._dialect.reader(chain(lines, rest()), strict=True)
        rows: list[Row] = []
        broken, delimiter = [], self._dialect.delimiter
        end, count, gaps = 0, len(lines), width - 1
        while (done := end) < count:
            line = self._line + done
            try:
                rows.append((line, next(reader)))
            except csv.Error as error:
                if reader.line_num > done + 1 or "expected after" not in str(error):
                    # The start of the next row is unknown, so the rest cannot be read.
                    raise FormatError(
                        f"a quote opened in the row on line {line} is not closed properly; {_QUOTE_REMEDY}"
                    ) from None
                reason = f"text follows a closing quote; {_QUOTE_REMEDY}"
                broken.append(BadRow(line, lines[done].rstrip("\r\n"), reason))
            if (
                (end := reader.line_num) > done + 1
                and (last := latest or lines[end - 1]).count(delimiter) == gaps
                and self._are_two_rows(lines[done], last, width)
            ):
                raise FormatError(
                    f"a quote on line {line} is closed on line {self._line + end - 1}, though both look like "
                    """whole rows; set `quote: ""` if they are, or `quote: '"'` if they are one"""
                )
        self._line += reader.line_num
        return rows, broken

    def _are_two_rows(self, first: str, last: str, width: int) -> bool:
        """Whether a row whose last line has a full row's cells may be several, joined by a stray quote."""
        delimiter = self._dialect.delimiter
        if self._trusts_quotes or self._dialect.escape or first.count(delimiter) != width - 1:
            return False
        if delimiter == "\t":  # Text seldom holds a tab, and many programs write TSV with no quoting.
            return True
        figures = [[is_figure(cell) for cell in line.split(delimiter)] for line in (first, last)]
        return any(figures[0]) and figures[0] == figures[1]

    def _rows_of(self, sample: str) -> Iterator[Row]:
        reader = self._dialect.reader(io.StringIO(sample, newline=""))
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
    spare = [f"spare{place}" for place in range(header.spare)]
    condition = f"if not any([{', '.join(spare)}])" if spare else ""
    source = f"lambda rows: [{{{pairs}}} for [{', '.join(cells + spare)}] in rows {condition}]"
    convert: Converter = eval(source, names)
    return convert
