"""Estimates a step's memory, so that the run fails with a clear error before the pod runs out of it."""

from sys import getsizeof
from typing import Any

from headrace.spec.steps.pure import Holding
from headrace.steps.core.errors import StepError

ENTRY_BYTES = 100  # a place in a set or a dict, with the room that it needs to grow
_CONTAINERS = {dict, list, tuple, frozenset}


def footprint(value: Any) -> int:
    """About the bytes that a value takes. A part that it shares with others counts as its own."""
    size, kind = getsizeof(value), type(value)
    if kind not in _CONTAINERS:
        return size
    if kind is dict:
        size, value = size + sum(map(len, value)), value.values()
    for part in value:
        size += footprint(part) if type(part) in _CONTAINERS else getsizeof(part)
    return size


def check_held(size: int, spec: Holding, things: str, remedy: str) -> None:
    if size > spec.max_bytes:
        raise StepError.plain(
            f"its {things} take more than {spec.max_memory}; "
            f"raise `maxMemory` and the pod's memory with it, or {remedy}"
        )
