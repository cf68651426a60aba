"""Compiled CEL expressions."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, Protocol

from headrace.language.compiler import Compiler
from headrace.language.errors import CompileError, EvaluationError
from headrace.language.forms import FORMS, map_of
from headrace.language.loops import LOOPS
from headrace.language.program import Operand, Program
from headrace.language.scope import NAMES as NAMES
from headrace.language.scope import Reader, Scope


class Each(Protocol):
    def __call__(
        self, messages: Sequence[Any], scope: Scope, origins: Any = None, until: float = ...
    ) -> tuple[list[Any], dict[int, EvaluationError]]: ...


class Compiled(Reader):
    """One Python function made of expressions. Its results may share structure with the message."""

    _result: Operand

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__(names)
        self._program = Program()

    @cached_property
    def evaluate(self) -> Callable[[Any, Scope], Any]:
        """The value for one message. Raises EvaluationError."""
        return self._program.for_one(self._result.name)  # type: ignore[no-any-return]

    @cached_property
    def each(self) -> Each:
        """The values for a chunk, with None where one failed; and the errors, by index.

        Once the monotonic clock passes `until` it stops early, after at least one message.
        """
        return self._program.for_each(self._result.name)  # type: ignore[no-any-return]

    def _add(self, source: str, label: str = "", wanted: type | None = None) -> Operand:
        compiler = Compiler(self._program, self._names, FORMS | LOOPS)
        try:
            result = compiler.translate(source, label, wanted)
        except CompileError as error:
            raise CompileError(f"{label}{error}") from None
        except RecursionError:
            raise CompileError(f"{label}the expression is nested too deeply; split it over steps") from None
        self.uses |= compiler.uses
        self.paths |= compiler.paths
        return result


class Expression(Compiled):
    def __init__(self, source: str, names: Sequence[str] = NAMES) -> None:
        super().__init__(names)
        self._result = self._add(source)


class Condition(Compiled):
    """An expression that must give a bool."""

    def __init__(self, source: str, names: Sequence[str] = NAMES) -> None:
        super().__init__(names)
        self._result = self._add(source, wanted=bool)


class Fields(Compiled):
    """Named expressions that together give a new map."""

    def __init__(self, sources: Mapping[str, str], names: Sequence[str] = NAMES) -> None:
        super().__init__(names)
        values = [self._add(source, f"field {name!r}: ") for name, source in sources.items()]
        keys = [Operand(self._program.refer(name)) for name in sources]
        self._result = map_of(self._program, keys, values)
