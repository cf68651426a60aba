import itertools
import re
from pathlib import Path
from urllib.parse import quote

import pytest

from headrace.gateway.routing import PREFIX

MANUAL = Path(__file__).parents[2] / "docs/api.md"
TYPES = {"object": dict, "array": list, "string": str, "integer": int, "boolean": bool, "null": type(None)}


@pytest.fixture
async def document(team):
    async with team.session.get(f"{team.gateway.url}/v1/openapi.json") as response:
        return await response.json()


def resolve(document, schema):
    return document["components"]["schemas"][schema["$ref"].split("/")[-1]] if "$ref" in schema else schema


def body_fields(document, operation):
    body = operation.get("requestBody", {}).get("content", {}).get("application/json", {})
    return resolve(document, body.get("schema", {})).get("properties", {})


def fits(document, schema, value):
    """Stricter than JSON Schema in one way: a field that is not described does not fit."""
    schema = resolve(document, schema)
    if "anyOf" in schema:
        return any(fits(document, choice, value) for choice in schema["anyOf"])
    if value not in schema.get("enum", [value]) or not isinstance(
        value, TYPES.get(schema.get("type"), object)
    ):
        return False
    if (fields := schema.get("properties")) is not None:
        named = set(schema["required"]) <= value.keys() <= fields.keys()
        return named and all(fits(document, fields[name], value[name]) for name in value)
    return "items" not in schema or all(fits(document, schema["items"], item) for item in value)


async def test_answers_are_as_described(team, document):
    step = {"name": "read", "readSql": {"url": "sqlite:///a.db", "query": "select 1", "cursor": ["id"]}}
    await team.put_flow("shop", steps=[step], trigger={"webhook": {}})
    await team.client().publish_many("orders", ["a", "b", "c"], id="{{message}}")
    await team.client().cancel("orders", "a")
    requests = {
        "publish": {"json": 1},
        "webhook": {"json": 1, "token": team.token("webhook.shop")},
        "in_force": {"params": {"generation": 1}},
        "purge": {"json": {"states": ["dead"]}},
        "cancel": {"json": {"id": "b"}},
        "redrive": {"json": {"all": True}},
        "result": {"params": {"job": "c"}},
        "set_state": {"json": 1},
        "rotate": {"json": {"key": "view"}},
    }
    # One never ends and the other needs a worker, so here they show their refusals.
    refused = {"follow_journal": {"params": {"cursor": "x"}}, "trial": {"json": {"sample": -1}}}

    for path, operations in document["paths"].items():
        address = path.removeprefix(PREFIX).format(queue="orders", flow="shop", step="read")
        for method, operation in operations.items():
            name = operation["operationId"]
            answer = await team.send(method, address, **(requests | refused).get(name, {}))
            [content] = operation["responses"]["default" if name in refused else "200"]["content"].values()
            assert (answer.status == 200) == (name not in refused), (name, answer)
            assert fits(document, content["schema"], answer.json), (name, answer)
            assert operation["summary"]


async def test_the_manual_lists_every_route_with_what_it_takes(document):
    described = {}
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            described[f"{method.upper()} {path.removeprefix(PREFIX)}"] = [
                *(f"?{each['name']}" for each in operation["parameters"] if each["in"] == "query"),
                *body_fields(document, operation),
            ]

    rows = re.findall(r"^\| `([A-Z]+ /\S+)` \|(.*?)\|", MANUAL.read_text(), re.MULTILINE)
    assert {route: re.findall(r"`(\S+)`", takes) for route, takes in rows} == described


ODD = ["", " a b\r\n", "*.>", "é\0", "-1", "9" * 30, "0001-01-01", "line:" + "9" * 30, "dead:0~x", "W10="]


async def test_no_odd_value_of_any_parameter_is_taken_for_a_fault_of_the_gateway(team, document):
    await team.put_flow("shop")
    await team.client().publish("orders", 1, id="a")
    await team.client().cancel("orders", "a")
    usual = {"queue": "orders", "flow": "shop", "step": "same"}
    faults = []
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            if operation["operationId"] in ("follow_journal", "trial", "result"):  # These would wait.
                continue
            places = [
                (each["in"], each["name"]) for each in operation["parameters"] if each["in"] != "header"
            ]
            places += [("body", name) for name in body_fields(document, operation)]
            for (place, name), value in itertools.product(places, ODD):
                parts = usual | ({name: quote(value, safe="")} if place == "path" else {})
                body = {"all": True} if operation["operationId"] == "redrive" else {}
                answer = await team.send(
                    method,
                    path.removeprefix(PREFIX).format(**parts),
                    params={name: value} if place == "query" else None,
                    json=body | ({name: value} if place == "body" else {}),
                )
                if answer.status >= 500:
                    faults.append((operation["operationId"], name, value, answer.json["message"]))
    assert faults == []
