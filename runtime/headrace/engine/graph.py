"""A flow's steps, built and joined. Nothing here belongs to a run."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import TopologicalSorter
from typing import Any, NamedTuple

from headrace.spec.steps import Choice
from headrace.spec.steps.base import Retrying
from headrace.spec.wiring import JOB, Source
from headrace.steps import registry
from headrace.steps.core.base import AsyncStep, Input, Step, Transform
from headrace.steps.core.connection import Connection, secrets_in
from headrace.steps.transforms.join import Join


class Edge(NamedTuple):
    target: "Node"
    held: bool  # the RIGHT of a join


@dataclass(eq=False)
class Node:
    index: int
    name: str
    step: Step[Any]
    sources: list[Source]
    attached: bool  # a notification wants its files
    outputs: list[Edge] = field(default_factory=list)
    else_edges: list[Edge] = field(default_factory=list)
    errors: list[Edge] = field(default_factory=list)
    single_pass: bool = False  # it is done after one call, on one message at most
    repeatable: bool = True  # nothing outside the job decides what it takes, or in what order
    reads_ahead: bool = False  # it is an input that reads on while a step below it waits

    @cached_property
    def edges(self) -> list[Edge]:
        return self.outputs + self.else_edges + self.errors


class Graph:
    def __init__(
        self,
        steps: Mapping[str, Choice],
        wiring: Mapping[str, list[Source]],
        attached: Collection[str] = (),
        parallel: bool = False,
    ) -> None:
        self.nodes = [
            Node(index, name, registry.build(step.kind, step.settings), wiring[name], name in attached)
            for index, (name, step) in enumerate(steps.items())
        ]
        self.starts = _right_sides_first(_link(self.nodes))
        self.parallel = parallel and len(self.starts) > 1
        _classify(self.nodes, self.parallel)
        self.secrets = frozenset(_inline_secrets(steps.values()))
        self._connections: dict[str, tuple[Mapping[str, str], Connection]] = {}

    def connection(self, name: str, values: Mapping[str, str]) -> Connection:
        """The same object for as long as the Secret has the same values."""
        if name not in self._connections or self._connections[name][0] != values:
            self._connections[name] = dict(values), Connection(name, values)
        return self._connections[name][1]


def _link(nodes: list[Node]) -> list[Edge]:
    """Gives each node its edges, and returns the edges that start at the job's input."""
    by_name = {node.name: node for node in nodes}
    starts: list[Edge] = []
    for node in nodes:
        for position, source in enumerate(node.sources):
            edge = Edge(node, held=isinstance(node.step, Join) and position == 1)
            if above := by_name.get(source.step):
                {"": above.outputs, "else": above.else_edges, "errors": above.errors}[source.port].append(
                    edge
                )
            else:
                starts.append(edge)
    return starts


def _classify(nodes: list[Node], parallel: bool) -> None:
    by_name = {node.name: node for node in nodes}
    above = {node: [by_name[each.step] for each in node.sources if each.step != JOB] for node in nodes}
    for node in TopologicalSorter(above).static_order():
        step, merges = node.step, len(node.sources) > 1
        passes = isinstance(step, Transform) and not step.expands and type(step).finish is Step.finish
        node.single_pass = passes and not merges and all(each.single_pass for each in above[node])
        node.repeatable = not (parallel and merges) and all(
            each.repeatable and not isinstance(each.step.spec, Retrying) for each in above[node]
        )
        node.reads_ahead = isinstance(step, Input) and any(
            isinstance(edge.target.step, AsyncStep) for edge in _below(node.edges)
        )


def _below(edges: list[Edge]) -> set[Edge]:
    """Returns these edges and all edges downstream of them."""
    found, fresh = set(edges), list(edges)
    while fresh:
        further = set(fresh.pop().target.edges) - found
        found |= further
        fresh += further
    return found


def _right_sides_first(starts: list[Edge]) -> list[Edge]:
    """Keeps the order, except that an input of a join's RIGHT goes before the inputs of its LEFT."""
    reach = {start: _below([start]) for start in starts}
    ordered: list[Edge] = []
    seen: set[Edge] = set()

    def place(start: Edge) -> None:
        seen.add(start)
        rights = {Edge(edge.target, held=True) for edge in reach[start] if not edge.held} - reach[start]
        for other in starts:
            if other not in seen and rights & reach[other]:
                place(other)
        ordered.append(start)

    for start in starts:
        if start not in seen:
            place(start)
    return ordered


def _inline_secrets(steps: Collection[Choice]) -> Iterator[str]:
    for step in steps:
        for address in ("url", "path"):
            yield from secrets_in(getattr(step.settings, address, None) or "")
