"""The API that the page calls."""

import asyncio
import re
from functools import cache
from typing import Any, TypeVar

import msgspec
from aiohttp import web

from headrace.client import ApiError
from headrace.console import drafts
from headrace.console.gitops import manager_of
from headrace.console.workspace import Invalid, Json, Workspace, as_map
from headrace.language.json import dumps, loads
from headrace.spec import Flow, Queue
from headrace.spec.names import LABEL_PATTERN, SPELLINGS

MAX_BODY = 4 << 20
WORKSPACE = web.AppKey("workspace", Workspace)

_NAME = "[a-z0-9][-a-z0-9]*"
_NAMESPACE = f"/api/namespaces/{{namespace:{_NAME}}}"
_ALL = _NAMESPACE + "/{plural:queues|flows}"
_ONE = _ALL + "/{name}"
_GATEWAY = _NAMESPACE + "/gateway"
# The page's calls to the gateway. No other is proxied.
_READS = f"/(journal|notifications|queues/{_NAME}(/jobs)?|flows/{_NAME}/(progress|result))"
_WRITES = f"/(queues/{_NAME}/(messages|purge|cancel|redrive)|flows/{_NAME}/runs)"
# What a list shows, of either kind. Steps and pods are left out, as they are most of a resource.
_LISTED_SPEC = {"group", "workers", "paused", "active", "deletionPolicy", "queue", "trigger"}
_LISTED_STATUS = {"phase", "consumer", "jobs", "updatedAt", "lastRun", "nextRunAt", "webhookUrl"}

T = TypeVar("T")

routes = web.RouteTableDef()


class Text(msgspec.Struct):
    text: str


class Edit(Text):
    base: str


@routes.get("/api/session")
async def session(request: web.Request) -> web.Response:
    return _answer(request.app[WORKSPACE].session)


@routes.get("/api/models")
async def models(_: web.Request) -> web.Response:
    return _answer(_schemas())


@routes.post("/api/check")
async def check(request: web.Request) -> web.Response:
    return _answer(await asyncio.to_thread(drafts.check, (await _body(request, Text)).text))


@routes.post("/api/split")
async def split(request: web.Request) -> web.Response:
    return _answer(await asyncio.to_thread(drafts.split, (await _body(request, Text)).text))


@routes.get("/api/namespaces")
async def namespaces(request: web.Request) -> web.Response:
    return _answer(await request.app[WORKSPACE].namespaces())


@routes.get(_ALL)
async def list_resources(request: web.Request) -> web.Response:
    found = await request.app[WORKSPACE].resources(**request.match_info, name=request.query.get("name"))
    return _answer([_row(resource) for resource in found])


@routes.post(_ALL)
async def create(request: web.Request) -> web.Response:
    text = (await _body(request, Text)).text
    drafts.validated(text, request.match_info["plural"])
    return _answer(await request.app[WORKSPACE].create(**request.match_info, text=text))


@routes.get(_ONE)
async def load(request: web.Request) -> web.Response:
    return _answer(await request.app[WORKSPACE].load(**_one(request)))


@routes.put(_ONE)
async def replace(request: web.Request) -> web.Response:
    edit, one = await _body(request, Edit), _one(request)
    if drafts.validated(edit.text, one["plural"]).metadata.name != one["name"]:
        raise Invalid(f"the name must stay {one['name']!r}; to make a copy, download the YAML and import it")
    return _answer(await request.app[WORKSPACE].replace(**one, text=edit.text, base=edit.base))


@routes.delete(_ONE)
async def remove(request: web.Request) -> web.Response:
    await request.app[WORKSPACE].remove(**_one(request))
    return _answer(None)


@routes.post(_NAMESPACE + "/tests")
async def test(request: web.Request) -> web.Response:
    trial = await _body(request, drafts.DraftTrial)
    return _answer(await drafts.test(trial, request.app[WORKSPACE], request.match_info["namespace"]))


@routes.post(_GATEWAY + f"/flows/{{flow:{_NAME}}}/trials")
async def test_in_pod(request: web.Request) -> web.Response:
    """Unlike a proxied call, this waits for as long as the run lasts."""
    trial, flow = await _body(request, drafts.Trial), request.match_info["flow"]
    client = await request.app[WORKSPACE].gateway(request.match_info["namespace"])
    return _answer(
        await client.trial(
            flow, trial.input, params=trial.params, sample=drafts.SAMPLE, dry_run=trial.dry_run
        )
    )


@routes.get(_GATEWAY + f"{{path:{_READS}}}", allow_head=False)
@routes.post(_GATEWAY + f"{{path:{_WRITES}}}")
async def gateway(request: web.Request) -> web.Response:
    """Proxies a call unchanged, so that its numbers keep their digits."""
    client = await request.app[WORKSPACE].gateway(request.match_info["namespace"])
    body = await _read(request) or None
    answer = await client.request(request.method, request.match_info["path"], query=request.query, body=body)
    return web.Response(body=answer, content_type="application/json")


@cache
def _schemas() -> Json:
    return {"queues": Queue.model_json_schema(), "flows": Flow.model_json_schema()}


def _one(request: web.Request) -> dict[str, str]:
    """The namespace, plural and name of a resource. A name of `.` would address the whole collection."""
    if not re.fullmatch(LABEL_PATTERN, name := request.match_info["name"]):
        raise Invalid(f"{name!r} cannot be a name, which has only {SPELLINGS[LABEL_PATTERN]}")
    return request.match_info


def _row(resource: Json) -> Json:
    metadata, spec, status = (as_map(resource.get(part)) for part in ("metadata", "spec", "status"))
    stalls = (
        each["message"]
        for each in status.get("conditions") or ()
        if each["type"] == "Stalled" or each.get("reason") == "SecretMissing"  # Someone must make it.
    )
    return {
        "name": metadata["name"],
        "createdAt": metadata.get("creationTimestamp"),
        "manager": manager_of(metadata),
        "stalled": next(stalls, None),
        "spec": {key: spec[key] for key in _LISTED_SPEC if key in spec},
        "status": {key: status[key] for key in _LISTED_STATUS if key in status},
    }


async def _read(request: web.Request) -> bytes:
    try:
        return await request.read()
    except web.HTTPRequestEntityTooLarge:
        raise ApiError(413, "TooLarge", f"the console takes at most {MAX_BODY >> 20} MiB at once") from None


async def _body(request: web.Request, shape: type[T]) -> T:
    try:
        return msgspec.convert(loads(await _read(request)), shape)
    except (ValueError, msgspec.ValidationError) as error:
        raise Invalid(str(error)) from None


def _answer(value: Any) -> web.Response:
    return web.Response(body=dumps(value), content_type="application/json")
