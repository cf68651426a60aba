"""Overriding a flow's parameters for one run."""

from collections.abc import Mapping
from contextlib import suppress
from decimal import Decimal
from typing import Any

from headrace.language.json import loads

_KINDS: list[tuple[type | tuple[type, ...], str]] = [
    (bool, "true or false"),
    ((int, float, Decimal), "a number"),
    (str, "text"),
    (list, "a list"),
    (dict, "an object"),
]


def override(defaults: Mapping[str, Any], overrides: Mapping[str, Any]) -> dict[str, Any]:
    if unknown := overrides.keys() - defaults.keys():
        known = f"choose one of {', '.join(defaults)}" if defaults else "it has no `parameters`"
        raise ValueError(f"the flow has no parameter {min(unknown)!r}; {known}")
    return {
        **defaults,
        **{name: _as_type_of(name, defaults[name], value) for name, value in overrides.items()},
    }


def _as_type_of(name: str, default: Any, given: Any) -> Any:
    """`given` with the type of `default`. Text, which is all that a command line has, is read as JSON."""
    value = given
    if isinstance(given, str) and not isinstance(default, str):
        with suppress(ValueError):
            value = loads(given.encode())
    if default is not None and _kind(value) != _kind(default):
        raise ValueError(f"parameter {name!r} must be {_kind(default)}, like its default, not {given!r}")
    if isinstance(default, float) and type(value) is int and abs(value) < 2**53:
        return float(value)  # or `7 / params.rate` would become a division of whole numbers
    return value


def _kind(value: Any) -> str:
    return next((words for types, words in _KINDS if isinstance(value, types)), "null")
