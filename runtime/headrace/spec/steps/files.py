"""Steps that read and write files."""

from typing import Literal

from pydantic import Field

from headrace.spec.code import Template
from headrace.spec.names import Text
from headrace.spec.steps.base import Connected


class FileStep(Connected):
    format: Literal["csv", "json", "jsonl", "xlsx"] | None = Field(
        None, description="By default, what the extension says."
    )
    delimiter: str | None = Field(None, min_length=1, max_length=1, description="What separates CSV cells.")
    encoding: Text | None = Field(None, description="The text encoding, if not UTF-8.", examples=["cp1252"])
    sheet: Text | None = Field(None, description="The xlsx sheet, if not the first.")


class ReadFile(FileStep):
    """Emits the rows of files. CSV cells stay text; xlsx dates and times become ISO 8601 text."""

    role = "input"

    path: Template = Field(description="A path or glob, local or s3:// or sftp://.", examples=["/data/*.csv"])
    header_row: int | None = Field(None, ge=1, description="The row that names the columns, counted from 1.")
    only_new: bool = Field(
        False, description="Skip a file whose path, size and modification time a completed run has seen."
    )

    @property
    def stateful(self) -> bool:
        return self.only_new


class WriteFile(FileStep):
    """Writes messages to a file, which appears whole or not at all."""

    role = "output"

    path: Template = Field(description="A path, local or s3:// or sftp://.", examples=["/data/out.csv"])
    columns: list[str] | None = Field(None, description="The fields to write, in order.")
    escape_formulas: bool = Field(True, description="Keep text that a spreadsheet would run from running.")
