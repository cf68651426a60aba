"""Calls that decide themselves which operands to evaluate: logic, literals of lists and maps, and macros."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from headrace.language.compiler import Compiler, Form, MissingConstant, union
from headrace.language.errors import CompileError, Missing
from headrace.language.functions import containers
from headrace.language.overloads import kinds
from headrace.language.program import Operand, Program
from headrace.language.syntax import Node
from headrace.language.values import NOTHING, Optional


def operands_of(compiler: Compiler, node: Node, usage: str, *counts: int) -> Sequence[Node]:
    if len(node.operands) not in counts:
        raise compiler.mistake(f"{node.value} is written {usage}")
    return node.operands


def keep_failure(compiler: Compiler, failure: str) -> None:
    """Ends a `try` block by keeping the first error, in case nothing else settles the result."""
    with compiler.program.block("except Exception as error"):
        compiler.program.write(f"{failure} = {failure} or error")
        compiler.spend_on_failure()


def _logic(decisive: bool, compiler: Compiler, node: Node) -> Operand:
    """`||` and `&&`: one decisive operand settles it, even if others fail."""
    program, start = compiler.program, len(compiler.program.lines)
    result, failure = program.assign(str(not decisive), kinds(bool)), program.assign("None").name
    undecided = f"{result.name} is {not decisive}"
    known, mistakes = [], []
    for operand in node.operands:
        try:
            with program.block(f"if {undecided}"):
                with program.block("try"):
                    known.append(compiler.typed(operand, bool))
                    program.write(f"{result.name} = {known[-1].name}")
                keep_failure(compiler, failure)
        except CompileError as error:
            mistakes.append(error)
    program.write(f"if {failure} and {undecided}: raise {failure}")
    settled = any(operand.value is decisive for operand in known)
    if mistakes and not settled:
        raise mistakes[0]
    if settled or all(operand.constant for operand in known):
        del program.lines[start:]
        return compiler.constant(decisive == settled)
    return result


def _conditional(compiler: Compiler, node: Node) -> Operand:
    test, then, otherwise = node.operands
    condition, program = compiler.typed(test, bool), compiler.program
    if condition.constant:
        return compiler.visit(then if condition.value else otherwise)
    result, possible = program.local(), []
    for header, branch in ((f"if {condition.name}", then), ("else", otherwise)):
        with program.block(header):
            value = compiler.visit(branch)
            program.write(f"{result} = {value.name}")
        possible.append(value.kinds)
    return Operand(result, union(possible))


def _element(compiler: Compiler, node: Node) -> Operand:
    """An item of a list or a value of a map; after `?`, an optional that is left out when empty."""
    return compiler.typed(node.operands[0], Optional) if node.calls("?") else compiler.visit(node)


def _list(compiler: Compiler, node: Node) -> Operand:
    optional = [item.calls("?") for item in node.operands]
    operands = [_element(compiler, item) for item in node.operands]

    def build(*values: Any) -> list[Any]:
        marked = zip(values, optional, strict=True)
        return [value.value if maybe else value for value, maybe in marked if not maybe or value.present]

    if folded := compiler.fold(build, operands):
        return folded
    compiler.weigh(operands)
    names = [operand.name for operand in operands]
    code = compiler.program.call(build, *names) if any(optional) else f"[{', '.join(names)}]"
    return compiler.program.assign(code, kinds(list))


def _map(compiler: Compiler, node: Node) -> Operand:
    optional = [entry.operands[1].calls("?") for entry in node.operands]
    operands = [_element(compiler, part) for entry in node.operands for part in entry.operands]
    keys, values = operands[::2], operands[1::2]

    def build(*parts: Any) -> dict[Any, Any]:
        entries: dict[Any, Any] = {}
        for key, value, maybe in zip(parts[::2], parts[1::2], optional, strict=True):
            if not maybe or value.present:
                containers.put(entries, key, value.value if maybe else value)
        return entries

    compiler.needs_export |= any(key.kinds != kinds(str) for key in keys)
    if folded := compiler.fold(build, operands):
        return folded
    compiler.weigh(operands)
    if not any(optional) and len({key.value for key in keys if type(key.value) is str}) == len(keys):
        return map_of(compiler.program, keys, values)
    return compiler.program.assign(compiler.program.call(build, *(one.name for one in operands)), kinds(dict))


def map_of(program: Program, keys: Sequence[Operand], values: Sequence[Operand]) -> Operand:
    entries = ", ".join(f"{key.name}: {value.name}" for key, value in zip(keys, values, strict=True))
    return program.assign(f"{{{entries}}}", kinds(dict))


def _has(compiler: Compiler, node: Node) -> Operand:
    (lookup,) = operands_of(compiler, node, "has(message.field)", 1)
    if not lookup.calls(".", "[]", "[?]"):
        raise compiler.mistake("has is written has(message.field)")
    compiler.note_field(lookup, tested=True)
    return compiler.apply("has", list(map(compiler.visit, lookup.operands)))


def _default(compiler: Compiler, node: Node) -> Operand:
    wanted, fallback = operands_of(compiler, node, "default(value, fallback)", 2)
    program, start = compiler.program, len(compiler.program.lines)
    result = program.local()
    try:
        with compiler.forgiving(), program.block("try"):
            program.write(f"{result} = {compiler.visit(wanted).name}")
    except MissingConstant:
        del program.lines[start:]
        return compiler.visit(fallback)
    with program.block(f"except {program.refer(Missing)}"):
        program.write(f"{result} = None")
        compiler.spend_on_failure()
    program.write(f"if type({result}) is {program.refer(Optional)}: {result} = {result}.value")
    with program.block(f"if {result} is None"):
        program.write(f"{result} = {compiler.visit(fallback).name}")
    return Operand(result)


def _bind(compiler: Compiler, node: Node) -> Operand:
    variable, value, body = operands_of(compiler, node, "cel.bind(name, value, expression)", 3)
    program = compiler.program
    failure = program.assign("None").name
    with program.block("try"):
        bound = compiler.visit(value)
        program.write("pass")
    keep_failure(compiler, failure)
    with compiler.binding([variable], [bound._replace(failure=failure)]):
        return compiler.visit(body)


def _or(compiler: Compiler, node: Node) -> Operand:
    first, second = operands_of(compiler, node, f"optional.{node.value}(other)", 2)
    optional, program, unwrap = (
        compiler.typed(first, Optional).name,
        compiler.program,
        node.value == "orValue",
    )
    result = program.assign(f"{optional}.value" if unwrap else optional, None if unwrap else kinds(Optional))
    with program.block(f"if not {optional}.present"):
        other = compiler.visit(second) if unwrap else compiler.typed(second, Optional)
        program.write(f"{result.name} = {other.name}")
    return result


def _map_optional(compiler: Compiler, node: Node) -> Operand:
    target, variable, body = operands_of(compiler, node, f"optional.{node.value}(name, expression)", 3)
    optional, program = compiler.typed(target, Optional).name, compiler.program
    result = program.assign(program.refer(NOTHING), kinds(Optional))
    with program.block(f"if {optional}.present"):
        with compiler.binding([variable], [program.assign(f"{optional}.value")]):
            if node.value == "optMap":
                mapped = compiler.apply("optional.of", [compiler.visit(body)])
            else:
                mapped = compiler.typed(body, Optional)
        program.write(f"{result.name} = {mapped.name}")
    return result


def _extreme(compiler: Compiler, node: Node) -> Operand:
    """`math.least` and `math.greatest` take a list, or any number of numbers."""
    values = compiler.visit(node.operands[0]) if len(node.operands) == 1 else _list(compiler, node)
    if values.kinds != kinds(list):
        name = values.name
        code = f"{name} if type({name}) is {compiler.program.refer(list)} else [{name}]"
        values = compiler.program.assign(code, kinds(list))
    return compiler.apply(node.value, [values])


FORMS: dict[str, Form] = {
    "||": partial(_logic, True),
    "&&": partial(_logic, False),
    "?:": _conditional,
    "[…]": _list,
    "{…}": _map,
    "has": _has,
    "default": _default,
    "cel.bind": _bind,
    "or": _or,
    "orValue": _or,
    "optMap": _map_optional,
    "optFlatMap": _map_optional,
    "math.least": _extreme,
    "math.greatest": _extreme,
}
