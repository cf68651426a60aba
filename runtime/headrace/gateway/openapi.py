"""The OpenAPI document, made from the same signatures that check requests."""

import inspect
import re
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import msgspec

from headrace.gateway.fields import describe_field
from headrace.gateway.problems import Error
from headrace.gateway.routing import JSON, JSON_LINES, Route, Who

Json = dict[str, Any]

_SECURITY = {
    "bearer": {
        "type": "http",
        "scheme": "bearer",
        "description": "From the namespace's Secret headrace-access or headrace-view.",
    },
    "webhook": {
        "type": "apiKey",
        "in": "query",
        "name": "token",
        "description": "The key `webhook.<flow>` of the Secret headrace-access.",
    },
}
_IDEMPOTENCY_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "Any text. The same request sent again with it stores only what is missing.",
    "schema": {"type": "string"},
}


def document(routes: Sequence[Route]) -> Json:
    shapes = [Error, *(shape for route in routes for shape in (route.body, route.answer) if shape)]
    references, schemas = msgspec.json.schema_components(
        shapes, schema_hook=describe_field, ref_template="#/components/schemas/{name}"
    )
    schema_of = dict(zip(shapes, references, strict=True))
    paths: dict[str, Json] = {}
    for route in routes:
        paths.setdefault(route.path, {})[route.method.lower()] = _operation(route, schema_of)
    return {
        "openapi": "3.1.0",
        "info": {"title": "Headrace", "version": version("headrace")},
        "paths": paths,
        "components": {"schemas": schemas, "securitySchemes": _SECURITY},
    }


def _operation(route: Route, schema_of: dict[Any, Json]) -> Json:
    summary, _, description = inspect.cleandoc(route.handler.__doc__ or "").partition("\n\n")
    operation: Json = {
        "operationId": route.name,
        "summary": summary,
        "description": description,
        "security": [{"webhook": []} if route.who is Who.WEBHOOK else {"bearer": list(route.who.value)}],
        "parameters": _parameters(route),
        "responses": {
            "200": {
                "description": "Done.",
                "content": {JSON_LINES if route.streams else JSON: {"schema": schema_of[route.answer]}},
            },
            "default": {"description": "Refused.", "content": {JSON: {"schema": schema_of[Error]}}},
        },
    }
    if route.body:
        operation["requestBody"] = {"content": {JSON: {"schema": schema_of[route.body]}}}
    elif route.raw:
        operation["requestBody"] = {"required": True, "content": {kind: {"schema": {}} for kind in route.raw}}
    return operation


def _parameters(route: Route) -> list[Json]:
    parameters: list[Json] = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in re.findall(r"{(\w+)}", route.path)
    ]
    if route.query:
        definitions = msgspec.json.schema(route.query, schema_hook=describe_field)["$defs"]
        query = definitions[route.query.__name__]
        for name, schema in query["properties"].items():
            given = schema.get("anyOf", [schema])[0]  # a query has no null
            given = definitions[given["$ref"].rpartition("/")[2]] if "$ref" in given else given
            parameters.append(
                {"name": name, "in": "query", "required": name in query["required"], "schema": given}
            )
    if route.who in (Who.SENDERS, Who.WEBHOOK):
        parameters.append(_IDEMPOTENCY_KEY)
    return parameters
