"""Limits on the work that one expression or template may do for one message."""

from typing import Any, NoReturn

from headrace.language.errors import EvaluationError
from headrace.language.values import Optional

# An operation costs 1, and so do each item and each 8 characters that it handles inside a loop or a binding.
MAX_COST = 5_000_000
FAILURE = 40  # what raising an error and passing over it costs
MAX_TEXT = 16 * 2**20


def weigh(value: Any) -> int:
    kind = type(value)
    if kind is str or kind is bytes:
        return 1 + len(value) // 8
    if kind is list:
        return 1 + sum(map(weigh, value))
    if kind is dict:
        return 1 + len(value) + sum(map(weigh, value.values()))
    return weigh(value.value) if kind is Optional else 1


def exhausted() -> NoReturn:
    raise EvaluationError(
        f"the cost limit of {MAX_COST:,} operations is used up; split the list into messages first"
    )


def check_length(characters: int) -> None:
    if characters > MAX_TEXT:
        raise EvaluationError(f"the text would be longer than the limit of {MAX_TEXT:,} characters")
