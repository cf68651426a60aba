"""Follows the fields that hold a source's dates and times through a flow.

In a message such a value is ISO 8601 text, like any other text. A sheet has to tell the two apart.
"""

from collections.abc import Mapping
from functools import lru_cache
from graphlib import TopologicalSorter
from typing import Any

from headrace.engine.graph import Graph
from headrace.language.syntax import Node, parse
from headrace.spec.steps import pure
from headrace.steps.core.base import Input
from headrace.steps.core.context import FieldPath

Paths = set[FieldPath]


def time_fields(graph: Graph, step: str, declared: Mapping[str, Paths]) -> set[str]:
    """The fields of the messages that reach `step`, given the paths that steps have declared so far."""
    nodes = {node.name: node for node in graph.nodes}
    above = {
        name: [each.step for each in node.sources if each.step in nodes and each.port != "errors"]
        for name, node in nodes.items()
    }
    found: dict[str, Paths] = {}
    for name in TopologicalSorter(above).static_order():
        node = nodes[name]
        incoming = [found[each.step] if each.step in above[name] else set() for each in node.sources]
        passed = set() if isinstance(node.step, Input) else _after(node.step.spec, incoming)
        found[name] = passed | declared.get(name, set())
    return {path[0] for name in above[step] for path in found[name] if len(path) == 1}


def _after(spec: Any, incoming: list[Paths]) -> Paths:
    paths = set().union(*incoming)
    match spec:
        case pure.Map():
            return _of_fields(spec.fields, paths)
        case pure.Set():
            kept = {path for path in paths if path[0] not in (*spec.fields, *spec.remove)}
            return kept | _of_fields(spec.fields, paths)
        case pure.Aggregate():
            picks = {
                name: each.min or each.max or each.collect or "null" for name, each in spec.fields.items()
            }
            return _of_fields(spec.group_by | picks, paths)
        case pure.Split():
            return _of_value(_tree(spec.items), paths) - {()}
        case pure.Flatten():
            return {(spec.separator.join(path),) for path in paths}
        case pure.Join(into=str(into)):
            return incoming[0] | {(into, *path) for path in incoming[1]}
    return paths


def _of_fields(fields: Mapping[str, str], paths: Paths) -> Paths:
    return {(name, *path) for name, source in fields.items() for path in _of_value(_tree(source), paths)}


def _of_value(node: Node, paths: Paths) -> Paths:
    """Where an expression's result holds such values unchanged. The empty path is the result itself."""
    if node.kind == "name":
        return paths if node.value == "message" else set()
    if node.kind == "literal":
        return set()
    if node.calls(".", "[]", "[?]"):
        inner, key = _of_value(node.operands[0], paths), node.operands[1]
        if key.kind == "literal" and isinstance(key.value, str):
            return {path[1:] for path in inner if path[:1] == (key.value,)}
        return inner
    if node.value in ("?:", "default", "or", "orValue", "value", "first", "last"):
        return set().union(*(_of_value(operand, paths) for operand in node.operands))
    return set()


_tree = lru_cache(maxsize=1024)(parse)
