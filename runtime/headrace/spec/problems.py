"""Validation errors in the words of a manifest."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any, NamedTuple, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails, InitErrorDetails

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


def refusal(path: Path, text: str) -> ValidationError:
    """For a validator to raise when the fault lies further down than the model that it checks."""
    fault = InitErrorDetails(type="value_error", loc=path, input=text, ctx={"error": ValueError(text)})
    return ValidationError.from_exception_data("manifest", [fault])


def problems(error: ValidationError, model: type[BaseModel] | None = None) -> list[Problem]:
    """Each thing that is wrong, and where. Given the `model`, it suggests a field for an unknown one."""
    return [Problem(each["loc"], _wording(each, model)) for each in error.errors(include_url=False)]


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


def _suggestion(model: type[BaseModel], path: Path) -> str:
    """What the last key of the path may have been meant to be."""
    fields = {field.alias or name: field for name, field in model.model_fields.items()}
    key, *rest = path
    if rest:
        inner = _model_in(fields[key].annotation) if isinstance(key, str) and key in fields else None
        return _suggestion(inner or model, tuple(rest))
    if close := get_close_matches(str(key), fields, n=1):
        return f"; did you mean {close[0]}?"
    return f"; choose from {', '.join(fields)}" if fields else ""


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)


def _wording(error: ErrorDetails, model: type[BaseModel] | None) -> str:
    context = error.get("ctx", {})
    match error["type"]:
        case "missing":
            return "is required"
        case "extra_forbidden":
            return "unknown field" + (_suggestion(model, error["loc"]) if model else "")
        case "value_error":
            return str(context["error"])
        case "string_pattern_mismatch" if context["pattern"] in SPELLINGS:
            return f"{error['input']!r} is not allowed; use {SPELLINGS[context['pattern']]}"
        case "string_type" if isinstance(error["input"], dict | list):
            return "must be text, not a map or a list; an expression or a template goes in quotes"
        case "too_short":
            return f"needs at least {context['min_length']}, and has {context['actual_length']}"
        case "too_long":
            return f"may have at most {context['max_length']} entries"
        case kind if kind in _EXPECTED:
            return f"must be {_EXPECTED[kind]}"
        case _:
            return (
                "must " + error["msg"].partition(" should ")[2]
                if " should " in error["msg"]
                else error["msg"]
            )
