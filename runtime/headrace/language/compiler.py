"""From a syntax tree to Python statements.

Each node becomes a few lines that leave its value in a local. What is constant is computed here, and the
types that are known here pick the overloads, so that many mistakes show before any message does.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from headrace.language import cost
from headrace.language.errors import CompileError, Missing, cause_of, mistake, suggestion
from headrace.language.overloads import (
    OVERLOADS,
    Kinds,
    Overload,
    choose,
    expect,
    no_overload_text,
    refuse,
    wrong_type_text,
)
from headrace.language.program import Operand, Program, Site
from headrace.language.syntax import MAX_NESTING, Node, parse, too_deep
from headrace.language.values import INTERNAL, SCALARS, TYPE_NAMES, Type, export

Form = Callable[["Compiler", Node], Operand]

_SIZED = frozenset({str, bytes, list, dict, *INTERNAL})
# A larger constant is computed for each message, under the cost limit.
_MAX_FOLDED = 100_000


class MissingConstant(CompileError):
    """A look-up in a constant finds nothing."""


def union(possible: Sequence[Kinds]) -> Kinds:
    known = [kinds for kinds in possible if kinds is not None]
    return frozenset().union(*known) if len(known) == len(possible) else None


class Compiler:
    """Compiles one expression. `forms` are the calls that decide themselves which operands to evaluate."""

    def __init__(self, program: Program, names: Sequence[str], forms: dict[str, Form]) -> None:
        self.program = program
        self.paths: set[tuple[str, str]] = set()
        self.uses: set[str] = set()
        self.needs_export = False
        self._names = names
        self._forms = forms
        self._bound: dict[str, Operand] = {}
        self._tested: set[tuple[str, str]] = set()
        self._depth = 0

    def translate(self, source: str, label: str, wanted: type | None) -> Operand:
        self.program.site = Site(label, source, 0)
        tree = parse(source)
        result = self.typed(tree, wanted) if wanted else self.visit(tree)
        self.paths -= self._tested
        if result.constant:
            return self.constant(export(result.value))
        if self.needs_export and not (result.kinds and result.kinds <= SCALARS):
            plain = f"type({result.name}) in {self.program.refer(SCALARS)}"
            return self.program.assign(
                f"{result.name} if {plain} else {self.program.call(export, result.name)}"
            )
        return result

    def mistake(self, cause: str) -> CompileError:
        return mistake(cause, *self.program.site[1:])

    @contextmanager
    def at(self, node: Node) -> Iterator[None]:
        """Lines written and mistakes found in here belong to the node."""
        outer = self.program.site
        self.program.site = outer._replace(offset=node.offset)
        self._depth += 1
        try:
            if self._depth > 2 * MAX_NESTING:
                raise too_deep(outer.source, node.offset)
            yield
        finally:
            self._depth -= 1
            self.program.site = outer

    @contextmanager
    def binding(self, variables: Sequence[Node], values: Sequence[Operand]) -> Iterator[None]:
        if any(variable.kind != "name" for variable in variables):
            raise self.mistake("expected a plain name for the variable")
        outer = self._bound
        self._bound = outer | {
            variable.value: value for variable, value in zip(variables, values, strict=True)
        }
        try:
            yield
        finally:
            self._bound = outer

    @contextmanager
    def forgiving(self) -> Iterator[None]:
        """Fields read in here may be absent."""
        outer = set(self.paths)
        yield
        self.paths = outer

    def visit(self, node: Node) -> Operand:
        with self.at(node):
            if node.kind == "literal":
                return self.constant(node.value)
            if (dotted := self._unbound_name(node)) and dotted in TYPE_NAMES.values():
                return self.constant(Type(dotted))
            if node.kind == "name":
                return self._variable(node.value)
            if node.kind == "method" and (space := self._unbound_name(node.operands[0])):
                qualified = f"{space}.{node.value}"
                if any(name.startswith(f"{space}.") for name in (*OVERLOADS, *self._forms)):
                    node = Node("call", qualified, node.offset, node.operands[1:])
            if form := self._forms.get(node.value):
                return form(self, node)
            if node.value not in OVERLOADS:
                known = [name for name in (*OVERLOADS, *self._forms) if name[0].isalpha()]
                raise self.mistake(f"unknown function {node.value!r}{suggestion(node.value, known)}")
            if node.calls(".", "[]", "[?]"):
                self.note_field(node, tested=node.value == "[?]")
            return self.apply(node.value, list(map(self.visit, node.operands)))

    def typed(self, node: Node, kind: type) -> Operand:
        """A node whose value must be of one type."""
        operand = self.visit(node)
        with self.at(node):
            if operand.kinds is not None and kind not in operand.kinds:
                raise self.mistake(wrong_type_text(kind, operand.kinds))
            if operand.kinds != frozenset({kind}):
                wanted = self.program.refer(kind)
                failure = self.program.call(expect, wanted, operand.name)
                self.program.write(f"if type({operand.name}) is not {wanted}: {failure}")
        return operand._replace(kinds=frozenset({kind}))

    def constant(self, value: Any) -> Operand:
        self.needs_export |= type(value) in INTERNAL
        return Operand(self.program.refer(value), frozenset({type(value)}), True, value)

    def fold(self, function: Callable[..., Any], operands: Sequence[Operand]) -> Operand | None:
        """The function's value, if its arguments are constant."""
        values = [operand.value for operand in operands]
        if not all(operand.constant for operand in operands) or cost.weigh(values) > _MAX_FOLDED:
            return None
        try:
            return self.constant(function(*values))
        except Missing as error:
            raise MissingConstant(*self.mistake(str(error)).args) from None
        except (ValueError, ArithmeticError) as error:
            raise self.mistake(cause_of(error)) from None

    def apply(self, name: str, operands: Sequence[Operand]) -> Operand:
        """Calls an operator or a function."""
        given = [operand.kinds for operand in operands]
        candidates = [overload for overload in OVERLOADS[name] if overload.admits(given)]
        if not candidates:
            raise self.mistake(no_overload_text(name, given))
        if name != "now" and (folded := self.fold(lambda *values: choose(name, *values)(*values), operands)):
            return folded
        for position, check in candidates[0].checks.items():
            self.fold(check, operands[position : position + 1])
        result = Operand(self.program.local(), union([overload.result for overload in candidates]))
        self.needs_export |= bool(result.kinds and result.kinds & INTERNAL)
        self._dispatch(name, candidates, operands, result.name)
        return result

    def spend(self, amount: str) -> None:
        self.program.metered = True
        self.program.write(f"if (fuel := fuel - {amount}) < 0: {self.program.call(cost.exhausted)}")

    def spend_on_failure(self) -> None:
        if self._bound:
            self.spend(str(cost.FAILURE))

    def weigh(self, operands: Sequence[Operand]) -> None:
        """Charges for the size of values, inside loops and bindings: only they can multiply work."""
        for operand in operands if self._bound else ():
            if operand.constant and (weight := cost.weigh(operand.value)) > 1:
                self.spend(str(weight))
            elif not operand.constant and (operand.kinds is None or operand.kinds & _SIZED):
                self.spend(self.program.call(cost.weigh, operand.name))

    def note_field(self, lookup: Node, *, tested: bool) -> None:
        owner, field = lookup.operands
        if owner.kind == "name" and owner.value not in self._bound and field.kind == "literal":
            (self._tested if tested else self.paths).add((owner.value, field.value))

    def _dispatch(
        self, name: str, candidates: list[Overload], operands: Sequence[Operand], result: str
    ) -> None:
        guarded = [(self._guard(overload, operands), overload) for overload in candidates]
        certain = [overload for guard, overload in guarded if not guard]
        if certain and (certain[0].shortcut or certain[0] is candidates[0]):
            self._invoke(certain[0], operands, result)
            return
        for position, (guard, overload) in enumerate(guarded):
            with self.program.block(f"{'elif' if position else 'if'} {guard}" if guard else "else"):
                self._invoke(overload, operands, result)
            if not guard:
                return
        names = [operand.name for operand in operands]
        self.program.write(f"else: {self.program.call(refuse, self.program.refer(name), *names)}")

    def _guard(self, overload: Overload, operands: Sequence[Operand]) -> str:
        """The test of those types that are not known yet."""
        tests = []
        for wanted, operand in zip(overload.parameters, operands, strict=True):
            if wanted is not None and not (operand.kinds and operand.kinds <= wanted):
                left = wanted & (operand.kinds or wanted)
                test = (
                    f"is {self.program.refer(*left)}" if len(left) == 1 else f"in {self.program.refer(left)}"
                )
                tests.append(f"type({operand.name}) {test}")
        return " and ".join(tests)

    def _invoke(self, overload: Overload, operands: Sequence[Operand], result: str) -> None:
        if not overload.flat:
            typed = zip(operands, overload.parameters, strict=True)
            self.weigh([operand._replace(kinds=kinds or operand.kinds) for operand, kinds in typed])
        if overload.slow:
            self.program.check_time()
        names = [operand.name for operand in operands]
        call = self.program.call(overload.function, *names)
        if overload.shortcut:
            self.program.write(f"try: {result} = {overload.shortcut.format(*names, call=call)}")
            self.program.write(f"except Exception: {result} = {call}")
        else:
            self.program.write(f"{result} = {call}")
        if not overload.flat and overload.result and overload.result <= {str, list}:
            self.weigh([Operand(result)])

    def _variable(self, name: str) -> Operand:
        if bound := self._bound.get(name):
            if bound.failure:
                self.program.write(f"if {bound.failure}: raise {bound.failure}")
            return bound
        if name not in self._names:
            hint = suggestion(name, [*self._names, *self._bound])
            raise self.mistake(
                f"unknown name {name!r}{hint}; a field is written message.{name}, text '{name}'"
            )
        self.uses.add(name)
        return Operand(self.program.read(name))

    def _unbound_name(self, node: Node) -> str | None:
        """`a.b.c` as text, if `a` is no variable: the name of a type, or of a family of functions."""
        parts = []
        while node.calls("."):
            node, field = node.operands
            parts.append(field.value)
        if node.kind != "name" or node.value in self._bound or node.value in self._names:
            return None
        return ".".join([node.value, *reversed(parts)])
