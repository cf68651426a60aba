"""Fields that hold expressions, templates or code. `x-language` tells a form which editor to show."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from headrace.language import expression, template

JOB_FIELDS = ("id", "attempt", "queue", "flow", "key", "queuedAt", "scheduledAt", "input", "headers")

_parameters: ContextVar[Collection[str] | None] = ContextVar("parameters", default=None)


@contextmanager
def declared(parameters: Collection[str]) -> Iterator[None]:
    """While this lasts, code that reads any other field of `params` is refused."""
    token = _parameters.set(parameters)
    try:
        yield
    finally:
        _parameters.reset(token)


def _check_paths(paths: Collection[tuple[str, ...]]) -> None:
    known = {"params": _parameters.get(), "job": JOB_FIELDS, "origin": ("file", "line")}
    for name, *rest in sorted(paths):
        fields = known.get(name)
        if rest and fields is not None and rest[0] not in fields:
            remedy = f"choose one of {', '.join(fields)}" if fields else "declare it under `parameters`"
            raise ValueError(f"{name} has no field {rest[0]!r}; {remedy}")


def _expression(
    *more_names: str, build: Callable[[str, Sequence[str]], expression.Compiled] = expression.Expression
) -> AfterValidator:
    def check(source: str) -> str:
        _check_paths(build(source, (*expression.NAMES, *more_names)).paths)
        return source

    return AfterValidator(check)


def _check_template(structure: Any) -> Any:
    _check_paths(template.Template(structure).paths)
    return structure


def _language(name: str, multiline: bool = False) -> Any:
    return Field(json_schema_extra={"x-language": name, "x-multiline": multiline})


Expression = Annotated[str, _language("expression"), _expression()]
Condition = Annotated[str, _language("expression"), _expression(build=expression.Condition)]
ResponseExpression = Annotated[str, _language("expression"), _expression("response")]
Template = Annotated[str, _language("template"), AfterValidator(_check_template)]
LongTemplate = Annotated[str, _language("template", multiline=True), AfterValidator(_check_template)]
JsonTemplate = Annotated[Any, _language("template", multiline=True), AfterValidator(_check_template)]
Sql = Annotated[str, _language("sql", multiline=True), Field(min_length=1)]
Python = Annotated[str, _language("python", multiline=True), Field(min_length=1)]
