"""The table of file formats. A format's code, and with it its library, is loaded on first use."""

from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from pkgutil import resolve_name
from typing import Any, Literal, NamedTuple

from headrace.formats.rows import Rows, Writer

FormatName = Literal["csv", "json", "jsonl", "xlsx"]


class Format(NamedTuple):
    extensions: Mapping[str, Mapping[str, Any]]  # each with the options that it implies
    reader: str  # as module:name
    read_options: tuple[str, ...]
    writer: str
    write_options: tuple[str, ...]

    def takes(self, option: str) -> bool:
        return option in self.read_options or option in self.write_options

    def read(self, local: Path, name: str, settings: object) -> Iterator[Rows]:
        """Reads the local copy of the file `name`. The options are attributes of `settings`."""
        rows: Iterator[Rows] = _load(self.reader)(local, **self._options(self.read_options, name, settings))
        return rows

    def write(self, local: Path, name: str, settings: object) -> Writer:
        writer: Writer = _load(self.writer)(local, **self._options(self.write_options, name, settings))
        return writer

    def _options(self, options: tuple[str, ...], name: str, settings: object) -> dict[str, Any]:
        given = {option: value for option in options if (value := getattr(settings, option)) is not None}
        return {**self.extensions.get(_extension(name), {}), **given}


FORMATS: dict[FormatName, Format] = {
    "csv": Format(
        extensions={".csv": {}, ".tsv": {"delimiter": "\t"}},
        reader="csv.read:read_csv",
        read_options=("encoding", "delimiter", "quote", "escape", "header_row", "footer_rows", "columns"),
        writer="csv.write:CsvWriter",
        write_options=("encoding", "delimiter", "quote", "escape", "columns", "escape_formulas"),
    ),
    "json": Format(
        extensions={".json": {}},
        reader="json.read:read_json",
        read_options=("encoding",),
        writer="json.write:JsonWriter",
        write_options=("columns",),
    ),
    "jsonl": Format(
        extensions={".jsonl": {}, ".ndjson": {}},
        reader="json.read:read_json_lines",
        read_options=("encoding",),
        writer="json.write:JsonLinesWriter",
        write_options=("columns",),
    ),
    "xlsx": Format(
        extensions={".xlsx": {}},
        reader="xlsx.read:read_xlsx",
        read_options=("sheet", "header_row", "footer_rows", "columns"),
        writer="xlsx.write:XlsxWriter",
        write_options=("sheet", "columns"),
    ),
}

UNKNOWN_FORMAT = "the extension names no format; set `format` to csv, json, jsonl or xlsx"


def format_by_extension(path: str) -> FormatName | None:
    extension = _extension(path)
    return next((name for name, entry in FORMATS.items() if extension in entry.extensions), None)


def _extension(path: str) -> str:
    return PurePosixPath(path).suffix.lower()


def _load(name: str) -> Any:
    return resolve_name(f"headrace.formats.{name}")
