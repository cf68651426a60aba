"""Validation errors in the words of a manifest."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from headrace.spec.names import SPELLINGS

Path = tuple[str | int, ...]

_EXPECTED = {
    "string_type": "text (put it in quotes)",
    "int_type": "a whole number",
    "float_type": "a number",
    "bool_type": "true or false",
    "list_type": "a list, such as [a, b]",
    "dict_type": "a map, such as {key: value}",
    "model_type": "a map, such as {key: value}",
}


class Problem(NamedTuple):
    path: Path  # keys and indexes from the validated value down
    text: str


def problems(error: ValidationError) -> list[Problem]:
    """Each thing that is wrong, and where."""
    return [Problem(each["loc"], _wording(each)) for each in error.errors(include_url=False)]


def explain(error: ValidationError, value: Any = None) -> str:
    """All that is wrong, in one line. Given the `value` that was validated, it calls steps by name."""
    return "; ".join(describe(problem, value) for problem in problems(error))


def describe(problem: Problem, value: Any = None) -> str:
    """Such as "step 'paid': filter.when: is required"."""
    parts, dotted = [], ""
    for key in problem.path:
        value = _child(value, key)
        if dotted in ("steps", "spec.steps") and isinstance(name := _child(value, "name"), str):
            parts, dotted = [f"step {name!r}"], ""
        elif isinstance(key, int):
            dotted += f"[{key}]"
        else:
            dotted += f".{key}" if dotted else key
    return ": ".join(filter(None, [*parts, dotted, problem.text]))


def _child(value: Any, key: str | int) -> Any:
    if isinstance(value, list) and isinstance(key, int):
        return value[key]
    return value.get(key) if isinstance(value, Mapping) else None


def _wording(error: ErrorDetails) -> str:
    context = error.get("ctx", {})
    match error["type"]:
        case "missing":
            return "is required"
        case "extra_forbidden":
            return "unknown field"
        case "value_error":
            return str(context["error"])
        case "string_pattern_mismatch" if context["pattern"] in SPELLINGS:
            return f"{error['input']!r} is not allowed; use {SPELLINGS[context['pattern']]}"
        case kind if kind in _EXPECTED:
            return f"must be {_EXPECTED[kind]}"
        case _:
            return (
                "must " + error["msg"].partition(" should ")[2]
                if " should " in error["msg"]
                else error["msg"]
            )
