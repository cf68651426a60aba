"""JSON Schemas with which an editor completes and checks a manifest."""

import json

from hack.generate.schema import Schema, rewrite, tree
from headrace.spec.resources import Resource


def text(resource: type[Resource]) -> str:
    schema = {"$schema": "http://json-schema.org/draft-07/schema#"} | rewrite(tree(resource), _standard)
    return json.dumps(schema, indent=1) + "\n"


def _standard(node: Schema) -> Schema:
    return {key: value for key, value in node.items() if key != "title" and not key.startswith("x-")}
