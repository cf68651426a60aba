"""Finds the code of a kind of step. A module, and with it its driver, is loaded only when a flow needs it."""

from importlib import import_module
from typing import Any

from headrace.spec.steps.base import StepSpec
from headrace.steps.core.base import Step

_KINDS = {
    "values": "transforms.values:Values",
    "readFile": "files.read:ReadFile",
    "readSql": "sql.read:ReadSql",
    "readHttp": "http.read:ReadHttp",
    "filter": "transforms.filter:Filter",
    "map": "transforms.map:Map",
    "set": "transforms.set:Set",
    "flatten": "transforms.flatten:Flatten",
    "split": "transforms.split:Split",
    "batch": "transforms.batch:Batch",
    "aggregate": "transforms.aggregate:Aggregate",
    "join": "transforms.join:Join",
    "dedupe": "transforms.dedupe:Dedupe",
    "wait": "transforms.wait:Wait",
    "python": "python.step:RunPython",
    "http": "http.send:Http",
    "sql": "sql.run:RunSql",
    "writeSql": "sql.write:WriteSql",
    "writeFile": "files.write:WriteFile",
    "publish": "publish:PublishStep",
    "email": "email.step:Email",
    "log": "transforms.log:Log",
}


def build(kind: str, spec: StepSpec) -> Step[Any]:
    module, _, name = _KINDS[kind].partition(":")
    step: Step[Any] = getattr(import_module(f"headrace.steps.{module}"), name)(spec)
    return step
