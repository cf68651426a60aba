"""Keeps what a message cannot express of a database's value, so that a copied row is equal.

In a message, JSON's `null` is the same as NULL, and an array has no bounds. The value stays an ordinary one.
Its field's name carries the database's own form, which a column of the same format takes instead.
"""

from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple


class Original(NamedTuple):
    value: Any  # as the message has it
    format: str  # json, blob, or the type of an array
    stored: str | bytes


class _FieldName(str):
    original: Original


def attach(message: dict[str, Any], field: str, original: Original) -> dict[str, Any]:
    """A message that equals the given one."""
    name = _FieldName(field)
    name.original = original._replace(value=message[field])
    return {name if key == field else key: value for key, value in message.items()}


def find(messages: list[dict[str, Any]]) -> Iterator[tuple[int, str, Original]]:
    """The index of the message, the field and the original, for each value that no step has replaced."""
    if _FieldName in set(map(type, chain.from_iterable(messages))):
        for index, message in enumerate(messages):
            for name, value in message.items():
                if type(name) is _FieldName and value is name.original.value:
                    yield index, name, name.original
