"""Working out a value for each message of a chunk, and rejecting the messages for which that fails."""

from collections.abc import Callable, Iterator
from time import monotonic
from typing import Any, TypeVar

from headrace.language.errors import EvaluationError
from headrace.language.expression import Compiled
from headrace.steps.core.base import BAD_MESSAGE, TURN
from headrace.steps.core.chunk import Chunk
from headrace.steps.core.context import Context
from headrace.steps.core.errors import BadMessage

T = TypeVar("T")


def evaluate(code: Compiled, chunk: Chunk, context: Context) -> tuple[Chunk, list[Any]]:
    """The good messages, and the value of each. Call it first in a Transform: it may postpone messages."""
    values, errors = code.each(chunk.messages, context.scope, chunk.origins, context.pause_at)
    if left := len(chunk.messages) - len(values):
        context.postponed, chunk = left, chunk.cut(0, len(values))
    return _without_errors(chunk, values, errors, context)


def evaluate_in_parts(code: Compiled, chunk: Chunk, context: Context) -> Iterator[tuple[Chunk, list[Any]]]:
    """As `evaluate`, for an AsyncStep, which should yield after each part."""
    while chunk.messages:
        values, errors = code.each(chunk.messages, context.scope, chunk.origins, monotonic() + TURN)
        yield _without_errors(chunk.cut(0, len(values)), values, errors, context)
        chunk = chunk.cut(len(values), len(chunk.messages))


def _without_errors(
    chunk: Chunk, values: list[Any], errors: dict[int, EvaluationError], context: Context
) -> tuple[Chunk, list[Any]]:
    if not errors:
        return chunk, values
    for index, error in errors.items():
        context.reject(chunk.messages[index], error, chunk.origin(index))
    good = [index for index in range(len(values)) if index not in errors]
    return chunk.pick(good), [values[index] for index in good]


def attempt(
    work: Callable[[int], T], chunk: Chunk, context: Context, *, may_postpone: bool = False
) -> tuple[Chunk, list[T]]:
    """As `evaluate`, for a function of a message's index. Only a step's first pass `may_postpone`."""
    good, values = [], []
    for index, message in enumerate(chunk.messages):
        if may_postpone and index and monotonic() > context.pause_at:
            context.postponed = len(chunk.messages) - index
            break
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
