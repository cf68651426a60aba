"""Checking and testing manifests that are not stored yet."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from msgspec import Struct
from pydantic import ValidationError

from headrace.console.text import print_manifest, read_all, read_one, split_documents
from headrace.console.workspace import KINDS, Invalid, Json, Workspace, as_map
from headrace.engine import Plan, try_flow
from headrace.engine.direct import DirectHost, direct_job
from headrace.spec import Flow, Queue
from headrace.spec.documents import Document
from headrace.spec.manifests import as_stored
from headrace.spec.problems import Problem, describe, problems
from headrace.spec.runs import RunRecord
from headrace.spec.schedule import next_times
from headrace.spec.triggers import Trigger
from headrace.spec.warnings import warnings_for

SAMPLE = 100

_PLURALS = {kind: plural for plural, kind in KINDS.items()}


class CheckResult(Struct, rename="camel"):
    problems: list[Json]
    warnings: list[Json]
    next_times: list[datetime]


class ImportedManifest(Struct):
    """One manifest of a file to import."""

    kind: str
    plural: str | None
    name: str
    text: str
    error: str | None


class Trial(Struct, rename="camel", kw_only=True):
    input: Any = None
    params: Json | None = None
    dry_run: bool = True


class DraftTrial(Trial):
    text: str


def validated(text: str, plural: str) -> Queue | Flow:
    document = read_one(text)
    resource, wrong = _examine(document, plural)
    if resource is None:
        raise Invalid(_describe_all(wrong, document))
    return resource


def check(text: str) -> CheckResult:
    """A draft's errors and warnings, each with its place."""
    try:
        document = read_one(text)
    except Invalid as error:
        return CheckResult([_problem_json(Problem((), str(error)))], [], [])
    resource, wrong = _examine(document, "queues" if document.value.get("kind") == "Queue" else "flows")
    of_spec = warnings_for(resource.spec) if isinstance(resource, Flow) else []
    warnings = [*document.warnings, *(Problem(("spec", *path), text) for path, text in of_spec)]
    return CheckResult(
        list(map(_problem_json, wrong)), list(map(_problem_json, warnings)), _next_times(document.value)
    )


def split(text: str) -> list[ImportedManifest]:
    read_all(text, "the file")  # so that an error has the file's line, not a document's
    parts = split_documents(text)[::2]
    return [found for part in parts for each in read_all(part) for found in _manifests_in(each, part)]


async def test(trial: DraftTrial, workspace: Workspace, namespace: str) -> RunRecord:
    """Runs a draft in this process, as `headrace test -f` would."""
    flow = validated(trial.text, "flows")
    assert isinstance(flow, Flow)
    host = DirectHost(await workspace.secrets(namespace, flow))
    if not workspace.session.file:
        host.roots = await _mount_paths(workspace, namespace, flow.spec.queue)
    plan = Plan(flow.metadata.name, flow.spec)
    try:
        job = direct_job(plan, trial.input, trial.params)
        return await try_flow(plan, job, host, sample=SAMPLE, dry_run=trial.dry_run)
    finally:
        await plan.close()


def _examine(document: Document, plural: str) -> tuple[Queue | Flow | None, list[Problem]]:
    """The resource, or else what is wrong with it."""
    try:
        resource = as_stored(Queue, document.value) if plural == "queues" else as_stored(Flow, document.value)
    except ValidationError as error:
        return None, [*document.errors, *problems(error, Queue if plural == "queues" else Flow)]
    return None if document.errors else resource, document.errors


async def _mount_paths(workspace: Workspace, namespace: str, queue: str) -> list[Path]:
    """A draft may use the paths that it could in a pod, and no others."""
    return [
        Path(mount["mountPath"])
        for resource in await workspace.resources(namespace, "queues", queue)
        for mount in resource.get("spec", {}).get("pod", {}).get("volumeMounts", ())
    ]


def _next_times(manifest: Json) -> list[datetime]:
    """The next scheduled times. Only the trigger has to be valid for them."""
    with suppress(ValidationError, KeyError, TypeError):
        return next_times(Trigger.model_validate(manifest["spec"]["trigger"]), datetime.now(UTC))
    return []


def _problem_json(problem: Problem) -> Json:
    unconnected = problem.path[-1:] == ("from",) and "at least 1" in problem.text
    return {"path": problem.path, "message": "connect this step to a source" if unconnected else problem.text}


def _manifests_in(document: Document, text: str | None = None) -> Iterator[ImportedManifest]:
    """The document's manifest, or those of its List, which have no text of their own."""
    manifest = document.value
    kind, name = str(manifest.get("kind")), str(as_map(manifest.get("metadata")).get("name", ""))
    if kind.endswith("List") and isinstance(manifest.get("items"), list):
        for item in _items(document):
            yield from _manifests_in(item)
    elif kind not in _PLURALS:
        yield ImportedManifest(kind, None, name, "", None)
    elif wrong := _examine(document, _PLURALS[kind])[1]:
        yield ImportedManifest(kind, _PLURALS[kind], name, "", _describe_all(wrong, document))
    else:
        text = text or print_manifest(manifest | {"spec": manifest.get("spec") or {}})
        yield ImportedManifest(kind, _PLURALS[kind], name, text, None)


def _items(document: Document) -> Iterator[Document]:
    for index, item in enumerate(document.value["items"]):
        if isinstance(item, dict):
            own = [Problem(path[2:], text) for path, text in document.errors if path[:2] == ("items", index)]
            yield Document(document.file, item, errors=own)


def _describe_all(wrong: list[Problem], document: Document) -> str:
    return "; ".join(describe(problem, document.value) for problem in wrong)
