"""Laying messages out as rows."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from headrace.formats.header import MAX_COLUMNS
from headrace.language.json import JsonError

T = TypeVar("T")


class Unwritable(ValueError):
    """One message cannot be written in this format; the others can."""


class Columns:
    """The columns that the user chose, or else every key in the order first seen."""

    def __init__(self, chosen: Sequence[str] | None) -> None:
        self.names = dict.fromkeys(chosen or ())
        self.chosen = bool(chosen)

    def pick(self, message: Any) -> dict[str, Any]:
        """The part of a message that is to be written."""
        if not isinstance(message, dict):
            raise Unwritable("only an object can be a row; put a `map` step before this one")
        if not self.chosen:
            if len(message) + len(self.names) > MAX_COLUMNS and len(self.names | message) > MAX_COLUMNS:
                raise Unwritable(f"the file would have more than {MAX_COLUMNS:,} columns; set `columns`")
            return message
        if self.names.keys().isdisjoint(message):
            raise Unwritable(f"the message has none of `columns`; its keys are {list(message)}")
        return {name: message.get(name) for name in self.names}

    def lay_out(self, cells: dict[str, Any]) -> list[Any]:
        """One value for each column so far. A new key adds a column, so earlier rows may be shorter."""
        if not cells.keys() <= self.names.keys():
            self.names.update(dict.fromkeys(cells))
        return list(map(cells.get, self.names))


def convert_each(messages: list[Any], convert: Callable[[Any], T]) -> tuple[list[T], dict[int, str]]:
    """Returns the converted messages, and by index the reason for each that could not be converted."""
    converted, rejected = [], {}
    for index, message in enumerate(messages):
        try:
            converted.append(convert(message))
        except (Unwritable, JsonError) as error:
            rejected[index] = str(error)
    return converted, rejected


def check_encodable(cells: dict[str, Any], encoding: str) -> None:
    for name, cell in cells.items():
        try:
            f"{name}{cell}".encode(encoding)
        except UnicodeEncodeError as error:
            character = error.object[error.start]
            raise Unwritable(
                f"column {name!r} holds {character!r}, which {encoding} lacks; remove it or change `encoding`"
            ) from None
