"""CEL's comprehensions, with one variable or two."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

from headrace.language.compiler import Compiler, Form
from headrace.language.forms import keep_failure, operands_of
from headrace.language.functions import containers
from headrace.language.overloads import kinds
from headrace.language.program import Operand
from headrace.language.syntax import Node


@contextmanager
def _loop(compiler: Compiler, node: Node, variables: Sequence[Node]) -> Iterator[list[Operand]]:
    """Lines written in here run for each item of the node's first operand. The loop is paid for up front."""
    program = compiler.program
    walk = containers.items if len(variables) == 1 else containers.pairs
    walked = program.assign(program.call(walk, compiler.visit(node.operands[0]).name)).name
    compiler.spend(f"len({walked}) * {sum(operand.size() for operand in node.operands[1:])}")
    values = [Operand(program.local()) for _ in variables]
    header = f"for {', '.join(value.name for value in values)} in {walked}"
    with program.block(header), compiler.binding(variables, values):
        program.check_time()
        yield values


def _test_of(compiler: Compiler, node: Node) -> tuple[Sequence[Node], Node]:
    _, *variables, test = operands_of(compiler, node, f"list.{node.value}(item, condition)", 3, 4)
    return variables, test


def _quantifier(decisive: bool, compiler: Compiler, node: Node) -> Operand:
    """`exists` and `all`: as with `||` and `&&`, one decisive item settles it, even if others fail."""
    variables, test = _test_of(compiler, node)
    program = compiler.program
    result, failure = program.assign(str(not decisive), kinds(bool)), program.assign("None").name
    with _loop(compiler, node, variables):
        with program.block("try"):
            program.write(f"{result.name} = {compiler.typed(test, bool).name}")
        keep_failure(compiler, failure)
        program.write(f"if {result.name} is {decisive}: break")
    program.write(f"if {failure} and {result.name} is {not decisive}: raise {failure}")
    return result


def _exists_one(compiler: Compiler, node: Node) -> Operand:
    variables, test = _test_of(compiler, node)
    count = compiler.program.assign("0").name
    with _loop(compiler, node, variables):
        compiler.program.write(f"{count} += {compiler.typed(test, bool).name}")
    return compiler.program.assign(f"{count} == 1", kinds(bool))


def _filter(compiler: Compiler, node: Node) -> Operand:
    _, variable, test = operands_of(compiler, node, "list.filter(item, condition)", 3)
    result = compiler.program.assign("[]", kinds(list))
    with _loop(compiler, node, [variable]) as (item,):
        compiler.program.write(f"if {compiler.typed(test, bool).name}: {result.name}.append({item.name})")
    return result


def _transform(arity: int, compiler: Compiler, node: Node) -> Operand:
    """`map` and the `transform…` family: variables, an optional condition, and what each item becomes."""
    usage = f"list.{node.value}({'item' if arity == 1 else 'key, value'}, [condition,] expression)"
    _, *rest = operands_of(compiler, node, usage, arity + 2, arity + 3)
    *tests, body = rest[arity:]
    program, to_list = compiler.program, node.value in ("map", "transformList")
    result = program.assign("[]", kinds(list)) if to_list else program.assign("{}", kinds(dict))
    compiler.needs_export |= not to_list
    with _loop(compiler, node, rest[:arity]) as (key, *_), ExitStack() as conditions:
        for test in tests:
            conditions.enter_context(program.block(f"if {compiler.typed(test, bool).name}"))
        value = compiler.visit(body)
        compiler.weigh([value])
        if to_list:
            program.write(f"{result.name}.append({value.name})")
        elif node.value == "transformMap":
            program.write(program.call(containers.put, result.name, key.name, value.name))
        else:
            program.write(program.call(containers.put_all, result.name, value.name))
    return result


LOOPS: dict[str, Form] = {
    "all": partial(_quantifier, False),
    "exists": partial(_quantifier, True),
    "exists_one": _exists_one,
    "existsOne": _exists_one,
    "filter": _filter,
    "map": partial(_transform, 1),
    "transformList": partial(_transform, 2),
    "transformMap": partial(_transform, 2),
    "transformMapEntry": partial(_transform, 2),
}
