"""What every format's reader yields and every format's writer does."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, runtime_checkable

CHUNK_SIZE = 1000  # messages


class FormatError(ValueError):
    """A whole file cannot be read or written. The text names the cause and the remedy, and quotes no data."""


class BadRow(NamedTuple):
    line: int
    content: Any
    reason: str


class Rows(NamedTuple):
    """A chunk of a file. Each message has the line on which it starts."""

    messages: list[Any]
    lines: Sequence[int]
    bad: Sequence[BadRow] = ()
    notes: Sequence[str] = ()  # warnings for the step's log
    times: Sequence[str] = ()  # the fields whose ISO 8601 text stands for a date or a time


class Writer(Protocol):
    """Builds one local file. It holds nothing open between calls, so a run may have thousands."""

    def add(self, messages: list[Any]) -> dict[int, str]:
        """Writes the messages that fit the format. Returns the reasons for the others, by index."""

    def finish(self) -> None:
        """Completes the file. May take long."""


@runtime_checkable
class KeepsTimes(Protocol):
    """A writer whose format has dates and times, apart from text."""

    time_fields: set[str]
