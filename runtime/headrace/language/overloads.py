"""The table of operators and functions. A Python function's annotations are its signature in CEL."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from inspect import unwrap
from types import NoneType, UnionType
from typing import Annotated, Any, NamedTuple, NoReturn, TypeVar, get_args, get_origin

from headrace.language.errors import EvaluationError
from headrace.language.values import type_name

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")

# The exact Python types that a value may have; None for any.
Kinds = frozenset[type] | None


class Overload(NamedTuple):
    function: Callable[..., Any]
    parameters: tuple[Kinds, ...]
    result: Kinds
    # Inline Python that saves the call of `function`. If it raises, `function` is called after all.
    shortcut: str | None
    # The `check` of each `Annotated[str, check]`, by position. It runs on constants at compile time.
    checks: dict[int, Callable[[Any], object]]
    # Takes the same time however large its arguments are, so the cost limit does not weigh them.
    flat: bool
    # One call may take much of the time limit, which is therefore checked before it.
    slow: bool

    def admits(self, arguments: Sequence[Kinds]) -> bool:
        return len(arguments) == len(self.parameters) and all(
            given is None or wanted is None or given & wanted
            for given, wanted in zip(arguments, self.parameters, strict=True)
        )


OVERLOADS: defaultdict[str, list[Overload]] = defaultdict(list)


def kinds(annotation: Any) -> Kinds:
    if annotation is Any:
        return None
    if get_origin(annotation) is Annotated:
        annotation = get_args(annotation)[0]
    members = get_args(annotation) if isinstance(annotation, UnionType) else [annotation or NoneType]
    return frozenset(get_origin(member) or member for member in members)


def declare(
    name: str,
    function: Callable[..., Any],
    parameters: Sequence[Any],
    result: Any,
    shortcut: str | None = None,
    *,
    flat: bool = False,
    slow: bool = False,
) -> None:
    """Adds an overload. Of those that fit a call, the first declared is taken."""
    checks = {at: get_args(one)[1] for at, one in enumerate(parameters) if get_origin(one) is Annotated}
    overload = Overload(function, tuple(map(kinds, parameters)), kinds(result), shortcut, checks, flat, slow)
    OVERLOADS[name].append(overload)


def define(
    name: str, shortcut: str | None = None, *, flat: bool = False, slow: bool = False
) -> Callable[[F], F]:
    """Declares the decorated function, once for each number of arguments that it takes."""

    def decorate(function: F) -> F:
        *parameters, result = function.__annotations__.values()
        for count in range(len(parameters) - len(unwrap(function).__defaults__ or ()), len(parameters) + 1):
            declare(name, function, parameters[:count], result, shortcut, flat=flat, slow=slow)
        return function

    return decorate


def choose(name: str, *arguments: Any) -> Callable[..., Any]:
    """The function of the overload that fits these values."""
    given = [frozenset({type(argument)}) for argument in arguments]
    for overload in OVERLOADS[name]:
        if overload.admits(given):
            return overload.function
    raise EvaluationError(no_overload_text(name, given))


def refuse(name: str, *arguments: Any) -> NoReturn:
    raise EvaluationError(no_overload_text(name, [frozenset({type(argument)}) for argument in arguments]))


def no_overload_text(name: str, arguments: Sequence[Kinds]) -> str:
    """Says why no overload fits, and what would."""
    given = [_described(argument) for argument in arguments]
    if not name[0].isalpha():
        mixed = "string" in given and {"int", "double"} & set(given)
        hint = " (convert one with int(), decimal() or string())" if mixed else ""
        return f"cannot apply {name} to {' and '.join(given)}{hint}"
    signatures = dict.fromkeys(f"({', '.join(map(_described, one.parameters))})" for one in OVERLOADS[name])
    return f"{name} takes {' or '.join(signatures)}, not ({', '.join(given)})"


def _described(possible: Kinds) -> str:
    return "|".join(sorted({type_name(kind) for kind in possible})) if possible else "any"


def expect(kind: type[T], value: Any) -> T:
    if type(value) is not kind:
        raise EvaluationError(wrong_type_text(kind, frozenset({type(value)})))
    return value


def wrong_type_text(kind: type, given: Kinds) -> str:
    return f"expected {type_name(kind)} but got {_described(given)}"
