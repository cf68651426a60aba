"""The Python source that expressions become.

No text of the user's gets into it: every literal, field name and function is a numbered global, and every
variable a numbered local. It sees no builtins but the few named here.
"""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from textwrap import indent
from time import monotonic
from traceback import walk_tb
from typing import Any, NamedTuple

from headrace.language.cost import CHECK_EVERY, MAX_COST, check_time
from headrace.language.errors import EvaluationError, cause_of, place
from headrace.language.overloads import Kinds
from headrace.language.syntax import too_deep

# Python's compiler allows 20 nested loops and `try` blocks, and 100 levels of indentation.
_MAX_BLOCKS, _MAX_INDENT = 15, 90

_ONE = """\
def run(message, scope):
    try:
{setup}
{body}
        return {result}
    except Exception as error:
        raise explain(error) from None
"""
_EACH = """\
def run(messages, scope, origins=None, until=inf):
    values, errors = [], {{}}
{setup}
    for message in messages:
        try:
{body}
            values.append({result})
        except Exception as error:
            errors[len(values)] = explain(error)
            values.append(None)
        if {now_and_then}clock() > until:
            break
    return values, errors
"""


class Operand(NamedTuple):
    """A value in the generated code, and what is known of it beforehand."""

    name: str
    kinds: Kinds = None
    constant: bool = False
    value: Any = None
    failure: str | None = None  # of a binding: the local that holds an error to raise if it is used


class Site(NamedTuple):
    """The place in an expression that a line of Python comes from."""

    label: str
    source: str
    offset: int


class Program:
    def __init__(self) -> None:
        self.site = Site("", "", 0)
        self.lines: list[str] = []
        self.inputs: dict[str, str] = {}  # from the scope: its name, and the local that holds it
        self.metered = False
        self._timed = False
        self._sites: list[Site] = []
        self._globals: dict[str, Any] = {}
        self._numbers = count()
        self._blocks: list[str] = []

    def local(self) -> str:
        return f"v{next(self._numbers)}"

    def refer(self, value: Any) -> str:
        """The name of a global that holds the value."""
        name = f"g{next(self._numbers)}"
        self._globals[name] = value
        return name

    def call(self, function: Callable[..., Any], *arguments: str) -> str:
        return f"{self.refer(function)}({', '.join(arguments)})"

    def read(self, name: str) -> str:
        return name if name == "message" else self.inputs.setdefault(name, self.local())

    def write(self, line: str) -> None:
        self.lines.append(f"{'    ' * len(self._blocks)}{line}  #{len(self._sites)}")
        self._sites.append(self.site)

    def assign(self, code: str, kinds: Kinds = None) -> Operand:
        name = self.local()
        self.write(f"{name} = {code}")
        return Operand(name, kinds)

    def check_time(self) -> None:
        self._timed = True
        self.write(f"if clock() > check_at: check_at, cpu_start = {self.call(check_time, 'cpu_start')}")

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        self.write(f"{header}:")
        self._blocks.append(header)
        try:
            counted = sum(one.startswith(("for", "try")) for one in self._blocks)
            if counted > _MAX_BLOCKS or len(self._blocks) > _MAX_INDENT:
                raise too_deep(self.site.source, self.site.offset)
            yield
        finally:
            self._blocks.pop()

    def for_one(self, result: str) -> Any:
        return self._define(_ONE, 2, 2, result, self._reads(), [])

    def for_each(self, result: str) -> Any:
        reads, per_message = self._reads(), []
        if origin := reads.pop("origin", None):
            per_message = [f"{origin} if origins is None else origins[len(values)]"]
        return self._define(_EACH, 1, 3, result, reads, per_message)

    def _reads(self) -> dict[str, str]:
        return {name: f"{local} = scope[{self.refer(name)}]" for name, local in self.inputs.items()}

    def _define(
        self,
        frame: str,
        setup_level: int,
        body_level: int,
        result: str,
        reads: dict[str, str],
        first: list[str],
    ) -> Any:
        fuel = [f"fuel = {MAX_COST}"] if self.metered else []
        timer = [f"check_at, cpu_start = clock() + {CHECK_EVERY}, None"] if self._timed else []
        body = [*first, *fuel, *timer, *self.lines]
        source = frame.format(
            setup=indent("\n".join(reads.values()), "    " * setup_level),
            body=indent("\n".join(body), "    " * body_level),
            result=result,
            # Other programs take time in proportion to the message, so 16 messages cannot take long.
            now_and_then="" if self._timed else "not len(values) & 15 and ",
        )

        def explain(error: Exception) -> EvaluationError:
            lines = source.splitlines()
            passed = [lines[at - 1] for one, at in walk_tb(error.__traceback__) if one.f_globals is namespace]
            _, marked, number = passed[-1].partition("#")
            if not marked:
                raise error  # The scope is at fault, not the message.
            site = self._sites[int(number)]
            return EvaluationError(f"{site.label}{cause_of(error)}, {place(site.source, site.offset)}")

        builtins = {one.__name__: one for one in (type, len, int, float, Exception)}
        namespace: dict[str, Any] = {"__builtins__": builtins, "explain": explain, **self._globals}
        namespace |= {"clock": monotonic, "inf": math.inf}
        exec(compile(source, "<expression>", "exec"), namespace)
        return namespace["run"]
