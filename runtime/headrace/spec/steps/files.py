"""Steps that read and write files."""

import codecs
import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator
from pydantic.alias_generators import to_camel

from headrace.formats.table import FORMATS, UNKNOWN_FORMAT, FormatName, format_by_extension
from headrace.spec.code import Template
from headrace.spec.names import Text
from headrace.spec.steps.base import Connected


def _check_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except (LookupError, ValueError):
        raise ValueError(f"{name!r} is no text encoding; try utf-8, cp1252, iso-8859-15 or utf-16") from None
    return name


def _check_delimiter(delimiter: str) -> str:
    if delimiter in '"\r\n':
        raise ValueError("a quote or a line break cannot separate cells")
    return delimiter


def _check_mark(mark: str) -> str:
    if mark.isspace() or mark.isalnum():
        raise ValueError("a letter, a digit or white space cannot quote or escape")
    return mark


def _check_distinct(names: list[str]) -> list[str]:
    if len(set(names)) < len(names):
        raise ValueError("a column is named twice")
    return names


Mark = Annotated[str, Field(max_length=1), AfterValidator(_check_mark)]
Columns = Annotated[list[Text], Field(min_length=1, max_length=16_384), AfterValidator(_check_distinct)]


class FileStep(Connected):
    at_least_one_of = ("path", "connection")

    path: Template | None = None
    format: FormatName | None = Field(
        None, description="By default what the extension says: .csv, .tsv, .json, .jsonl, .ndjson or .xlsx."
    )
    delimiter: Annotated[str, Field(min_length=1, max_length=1), AfterValidator(_check_delimiter)] | None = (
        Field(
            None,
            description="What separates CSV cells. By default found when reading, and a comma when writing.",
            examples=[";"],
        )
    )
    quote: Mark | None = Field(
        None,
        description="What encloses a CSV cell, or empty text for nothing. By default a double quote.",
        examples=["'"],
    )
    escape: Mark | None = Field(
        None,
        description="What precedes a quote or delimiter inside a CSV cell. By default quotes are doubled.",
        examples=["\\"],
    )
    encoding: Annotated[Text, AfterValidator(_check_encoding)] = Field(
        "utf-8", description="The text encoding.", examples=["cp1252"]
    )
    sheet: Text | None = Field(
        None, description="The xlsx sheet. By default the first visible one with cells."
    )

    def format_of(self, path: str) -> FormatName | None:
        return self.format or format_by_extension(path)

    @property
    def known_format(self) -> FormatName | None:
        """The format, unless it depends on a glob, a template or the connection."""
        return self.format_of(self.path or "")

    @model_validator(mode="after")
    def _check_path(self) -> Self:
        if self.path and self.path.endswith("/"):
            raise ValueError("the path names a folder; add a file's name, or to read a pattern such as *.csv")
        if self.path and not self.known_format and not re.search(r"[*?\]}][^./]*$", self.path):
            raise ValueError(UNKNOWN_FORMAT)
        return self

    @model_validator(mode="after")
    def _check_marks(self) -> Self:
        if self.delimiter and self.delimiter in (self.quote, self.escape):
            raise ValueError("`delimiter` must differ from `quote` and `escape`")
        return self

    def warnings(self) -> list[str]:
        return [
            f"`{to_camel(name)}` has no effect on {self.known_format} files"
            for name in ("delimiter", "quote", "escape", "sheet", "header_row", "footer_rows")
            if getattr(self, name, None) and self.known_format and not FORMATS[self.known_format].takes(name)
        ]


class ReadFile(FileStep):
    """Emits the rows of files. CSV cells stay text; xlsx dates and times become ISO 8601 text.

    A remote file is first copied to the pod's /tmp. Only a workbook's shared texts are held in memory.
    """

    role = "input"

    path: Template | None = Field(
        None,
        description="A path or glob: local, s3:// or sftp://, or what follows the connection's address.",
        examples=["/data/*.csv"],
    )
    header_row: int | None = Field(
        None,
        ge=1,
        description="The line that names the columns, from 1. By default the first below any title.",
    )
    footer_rows: int | None = Field(
        None,
        ge=0,
        le=1000,
        description="How many rows to leave out at the end, not counting empty ones. "
        "Unless it is set, a last row that looks like a total fails the run.",
    )
    columns: Columns | None = Field(None, description="Names for the columns of a table that has no header.")
    only_new: bool = Field(
        False, description="Skip a file whose path, size and modification time a completed run has seen."
    )

    @property
    def stateful(self) -> bool:
        return self.only_new


class WriteFile(FileStep):
    """Writes messages to a file, which appears whole once every step has succeeded, in place of an older one.

    Until then it lies in the pod's /tmp. A path that reads `message` spreads them over up to 10,000 files.
    """

    role = "output"

    path: Template | None = Field(
        None,
        description="A path: local, s3:// or sftp://, or what follows the connection's address.",
        examples=["/data/out.csv"],
    )
    columns: Columns | None = Field(
        None, description="The fields to write, in order. By default all that occur."
    )
    escape_formulas: bool = Field(
        True, description="In CSV, put ' before text that a spreadsheet would run as a formula."
    )
    write_empty: bool = Field(False, description="Write the file even if no message arrives.")

    @model_validator(mode="after")
    def _check_writable(self) -> Self:
        if self.sheet and not re.fullmatch(r"(?!')[^][:*?/\\]{1,31}(?<!')", self.sheet):
            raise ValueError("a sheet's name has up to 31 characters, none of []:*?/\\ and no ' at an end")
        if self.known_format in ("json", "jsonl") and codecs.lookup(self.encoding).name != "utf-8":
            raise ValueError("JSON is written in UTF-8; remove `encoding`")
        return self
