"""A model's JSON Schema as one plain tree, which every generated file starts from."""

import re
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel

Schema = dict[str, Any]


def tree(model: type[BaseModel]) -> Schema:
    """References are inlined, and a field that may be null becomes one that may be left out."""
    whole = model.model_json_schema()
    definitions = whole.pop("$defs")

    def simplify(node: Schema) -> Schema:
        if "anyOf" in node:
            options = [option for option in node.pop("anyOf") if option != {"type": "null"}]
            node = (options[0] if len(options) == 1 else {"anyOf": options}) | node
        if "$ref" in node:
            node = definitions[node.pop("$ref").rpartition("/")[2]] | node
        if node.get("default", "") in (None, [], {}):
            del node["default"]
        if "const" in node:
            node["enum"] = [node.pop("const")]
        if "description" in node:
            node["description"] = re.sub(r"(?<!\n)\n(?!\n)", " ", node["description"])
        return node

    return rewrite(whole, simplify)


def rewrite(node: Schema, change: Callable[[Schema], Schema]) -> Schema:
    """A copy of the tree in which `change` has had each node, parents first."""
    node = change(dict(node))
    if "properties" in node:
        node["properties"] = {name: rewrite(child, change) for name, child in node["properties"].items()}
    for key in ("items", "additionalProperties"):
        if isinstance(node.get(key), dict):
            node[key] = rewrite(node[key], change)
    return node


def spell(value: Any) -> str:
    """A default, as a manifest would write it."""
    if isinstance(value, list):
        return f"[{', '.join(map(spell, value))}]"
    return str(value).lower() if isinstance(value, bool) else str(value)
