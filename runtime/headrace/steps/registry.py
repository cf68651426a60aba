"""Finds the code of a kind of step. A module, and with it its driver, is loaded only when a flow needs it."""

from importlib import import_module
from typing import Any

from headrace.spec.steps.base import StepSpec
from headrace.steps.base import Step

_KINDS = {
    "values": "values:Values",
    "readFile": "files.read:ReadFile",
    "readSql": "sql.read:ReadSql",
    "readHttp": "http.read:ReadHttp",
    "filter": "filter:Filter",
    "map": "map:Map",
    "set": "set:Set",
    "flatten": "flatten:Flatten",
    "split": "split:Split",
    "batch": "batch:Batch",
    "aggregate": "aggregate:Aggregate",
    "join": "join:Join",
    "dedupe": "dedupe:Dedupe",
    "wait": "wait:Wait",
    "python": "python.step:RunPython",
    "http": "http.send:Http",
    "sql": "sql.run:RunSql",
    "writeSql": "sql.write:WriteSql",
    "writeFile": "files.write:WriteFile",
    "publish": "publish:PublishStep",
    "email": "email:Email",
    "log": "log:Log",
}


def build(kind: str, spec: StepSpec) -> Step[Any]:
    module, _, name = _KINDS[kind].partition(":")
    step: Step[Any] = getattr(import_module(f"headrace.steps.{module}"), name)(spec)
    return step
