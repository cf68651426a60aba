"""The reference pages: every field, with its type, default and meaning."""

import json
from collections.abc import Iterator

from hack.generate.schema import Schema, spell, tree
from headrace.spec import Flow, Queue

_HEADER = "<!-- Generated from the models by `python -m hack.generate`. Do not edit. -->"
_TYPES = {"string": "text", "integer": "whole number", "boolean": "true or false", "object": "map"}
_ROLES = {"input": "Inputs", "transform": "Transforms", "output": "Outputs"}
_STEPS_INTRODUCTION = """\
Each entry of a Flow's `spec.steps` has a `name`, may have `from`, and has exactly one of the kinds below.
[Flows](../flows.md) explains wiring and failures.
[The language](../language.md) explains expressions and templates.
An input runs once per job, or with `from` once per incoming message. An output passes its message on."""


def pages() -> dict[str, str]:
    queue, flow = tree(Queue), tree(Flow)
    step = flow["properties"]["spec"]["properties"]["steps"]["items"]
    kinds = {name: field for name, field in step["properties"].items() if "x-role" in field}
    sections = {
        "queue.md": _resource("Queue", queue),
        "flow.md": _resource("Flow", flow),
        "steps.md": _steps(kinds),
    }
    return {name: "\n\n".join([_HEADER, *blocks]) + "\n" for name, blocks in sections.items()}


def _resource(kind: str, schema: Schema) -> Iterator[str]:
    yield f"# {kind} reference"
    yield f"```sh\nkubectl explain {kind.lower()}.spec --api-version headrace.dev/v1alpha1\n```"
    yield f"{schema['description']} For editors there is a [JSON Schema](../../schemas/{kind.lower()}.json)."
    for part in ("spec", "status"):
        yield f"## {part}"
        yield _table(schema["properties"][part])


def _steps(kinds: dict[str, Schema]) -> Iterator[str]:
    yield "# Step reference"
    yield "```sh\nkubectl explain flow.spec.steps.map --api-version headrace.dev/v1alpha1\n```"
    yield _STEPS_INTRODUCTION
    for role, title in _ROLES.items():
        yield f"## {title}"
        for kind, schema in kinds.items():
            if schema["x-role"] == role:
                yield from (f"### {kind}", schema["description"], _table(schema))


def _table(schema: Schema) -> str:
    rows = [("Field", "Type", "Default", "Meaning"), ("---",) * 4, *_rows(schema, "")]
    return "\n".join(f"| {' | '.join(_cell(text) for text in row)} |" for row in rows)


def _cell(text: str) -> str:
    return text.replace("\n\n", " ").replace("|", r"\|")


def _rows(schema: Schema, prefix: str) -> Iterator[tuple[str, str, str, str]]:
    for name, field in schema.get("properties", {}).items():
        path = prefix + name
        if "x-role" in field and prefix == "steps[].":
            continue  # These have a page of their own.
        default = f"`{spell(field['default'])}`" if field.get("default", "") != "" else ""
        example = f" Example: `{json.dumps(field['examples'][0])}`." if "examples" in field else ""
        required = name in schema.get("required", ())
        yield f"`{path}`", _type(field), "required" if required else default, field["description"] + example
        yield from _rows(field, f"{path}.")
        for key, suffix in [("items", "[]."), ("additionalProperties", ".NAME.")]:
            if isinstance(field.get(key), dict):
                yield from _rows(field[key], path + suffix)


def _type(field: Schema) -> str:
    if "enum" in field:
        return ", ".join(f"`{choice}`" for choice in field["enum"] if choice)
    if "items" in field:
        return f"list of {_type(field['items'])}"
    if isinstance(field.get("additionalProperties"), dict):
        return f"map of {_type(field['additionalProperties'])}"
    if "maximum" in field:
        return f"{field['minimum']:,} to {field['maximum']:,}"
    if "anyOf" in field:
        return "quantity"
    kind: str = field.get("x-language") or field.get("format") or field.get("type", "any JSON")
    return _TYPES.get(kind, kind)
