"""Limits on the work that one expression or template may do for one message."""

from collections.abc import Iterable, Iterator
from time import monotonic, thread_time
from typing import Any, NoReturn, TypeVar

from headrace.language.errors import EvaluationError
from headrace.language.values import Optional

# An operation costs 1, and so do each item and each 8 characters that it handles inside a loop or a binding.
MAX_COST = 5_000_000
FAILURE = 40  # what raising an error and passing over it costs
MAX_TEXT = 16 * 2**20
# Operations differ a thousandfold in what they take, so time is limited too. The event loop waits meanwhile.
MAX_SECONDS = 1
CHECK_EVERY = 0.01  # seconds

T = TypeVar("T")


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


def check_time(cpu_start: float | None) -> tuple[float, float]:
    """Raises if the time limit is used up. Returns when to call it next, and the `cpu_start` for that call.

    It counts CPU time, so that a pod which is throttled or frozen does not blame the message. That clock is
    slow to read, so callers watch the monotonic clock, and first call this after CHECK_EVERY, with None.
    """
    if cpu_start is None:
        cpu_start = thread_time()
    elif thread_time() - cpu_start > MAX_SECONDS:
        raise EvaluationError(
            f"the time limit of {MAX_SECONDS:g}s for one message is used up; split it into smaller ones first"
        )
    return monotonic() + CHECK_EVERY, cpu_start


def timed(items: Iterable[T]) -> Iterator[T]:
    """The items, for a loop that must end within the time limit."""
    check_at, cpu_start = monotonic() + CHECK_EVERY, None
    for item in items:
        if monotonic() > check_at:
            check_at, cpu_start = check_time(cpu_start)
        yield item


def check_length(characters: int) -> None:
    if characters > MAX_TEXT:
        raise EvaluationError(f"the text would be longer than the limit of {MAX_TEXT:,} characters")
