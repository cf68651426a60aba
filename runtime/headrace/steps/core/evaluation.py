"""Working out a value for each message of a chunk, and rejecting the messages for which that fails."""

from collections.abc import Callable
from typing import Any, TypeVar

from headrace.language.expression import Compiled
from headrace.steps.core.base import BAD_MESSAGE
from headrace.steps.core.chunk import Chunk
from headrace.steps.core.context import Context
from headrace.steps.core.errors import BadMessage

T = TypeVar("T")


def evaluate(code: Compiled, chunk: Chunk, context: Context) -> tuple[Chunk, list[Any]]:
    """The good messages, and the value of each."""
    values, errors = code.each(chunk.messages, context.scope, chunk.origins)
    if not errors:
        return chunk, values
    for index, error in errors.items():
        context.reject(chunk.messages[index], error, chunk.origin(index))
    good = [index for index in range(len(values)) if index not in errors]
    return chunk.pick(good), [values[index] for index in good]


def attempt(work: Callable[[int], T], chunk: Chunk, context: Context) -> tuple[Chunk, list[T]]:
    """As `evaluate`, for a function of a message's index."""
    good, values = [], []
    for index, message in enumerate(chunk.messages):
        try:
            values.append(work(index))
            good.append(index)
        except BAD_MESSAGE as error:
            context.reject(message, error, chunk.origin(index))
    return (chunk if len(good) == len(chunk.messages) else chunk.pick(good)), values


def spread(chunk: Chunk, lists: list[list[Any]]) -> Chunk:
    """The items of one list per message, each with its message's origin."""
    indexes = (index for index, items in enumerate(lists) for _ in items)
    return chunk.derive([item for items in lists for item in items], indexes)


def as_object(message: Any, what: str = "the message") -> dict[str, Any]:
    if isinstance(message, dict):
        return message
    raise BadMessage(f"{what} is not an object; make one with a `map` step")
