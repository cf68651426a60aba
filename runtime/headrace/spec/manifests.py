"""Reads manifests as `kubectl apply` and the operator would, with no cluster."""

import base64
import codecs
import pathlib
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from pydantic import ValidationError

from headrace.spec.documents import Document, YamlError, read_documents
from headrace.spec.names import GROUP
from headrace.spec.problems import Path, Problem, describe, problems
from headrace.spec.resources import Flow, Queue
from headrace.spec.warnings import warnings_among, warnings_for

Kind = TypeVar("Kind", Queue, Flow)

MAX_FILE_BYTES = 16 << 20
_SUFFIXES = (".yaml", ".yml", ".json")


class Finding(NamedTuple):
    file: str
    line: int
    text: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.text}"


class _Entry(NamedTuple):
    """One resource: a document, or an item of a List."""

    document: Document
    path: Path
    value: dict[str, Any]

    @property
    def metadata(self) -> dict[str, Any]:
        return metadata if isinstance(metadata := self.value.get("metadata"), dict) else {}

    def findings(self, found: Iterable[Problem], under: Path = ()) -> list[Finding]:
        title = f"{self.value.get('kind')} {self.metadata.get('name', 'with no name')}"
        return [
            Finding(
                self.document.file,
                self.document.line((*self.path, *under, *path)),
                f"{title}: {describe(Problem((*under, *path), text), self.value)}",
            )
            for path, text in found
        ]

    def own(self, found: list[Problem]) -> list[Finding]:
        """Those of the document's problems that lie in this resource."""
        size = len(self.path)
        return self.findings(Problem(path[size:], text) for path, text in found if path[:size] == self.path)


@dataclass
class Manifests:
    """The valid Queues and Flows of some files, their Secrets, and what is wrong. Other kinds are left."""

    queues: list[Queue] = field(default_factory=list)
    flows: list[Flow] = field(default_factory=list)
    errors: list[Finding] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)
    _secrets: list[tuple[_Entry, dict[str, str]]] = field(default_factory=list, repr=False)
    _flow_entries: list[_Entry] = field(default_factory=list, repr=False)

    def secrets(self, namespace: str | None = None) -> dict[str, dict[str, str]]:
        """The Secrets that a flow in that namespace can name."""
        return {
            str(entry.metadata.get("name")): values
            for entry, values in self._secrets
            if _may_share_namespace(namespace, entry.metadata.get("namespace"))
        }

    def _read(self, text: str, file: str) -> None:
        try:
            for document in read_documents(text, file):
                self._add(document, (), document.value)
        except YamlError as error:
            self.errors.append(Finding(file, error.line, str(error)))

    def _add(self, document: Document, path: Path, value: Any) -> None:
        if not isinstance(value, dict) or not {"apiVersion", "kind"} <= value.keys():
            text = "not a manifest: it needs `apiVersion` and `kind`"
            self.errors.append(Finding(document.file, document.line(path), text))
            return
        entry, kind, version = _Entry(document, path, value), str(value["kind"]), str(value["apiVersion"])
        if kind.endswith("List") and isinstance(value.get("items"), list):
            for index, item in enumerate(value["items"]):
                self._add(document, (*path, "items", index), item)
        elif (version, kind) == ("v1", "Secret"):
            self._add_secret(entry)
        elif GROUP.partition(".")[0] in version or (kind in ("Queue", "Flow") and "." not in version):
            self._add_resource(entry, kind)

    def _add_secret(self, entry: _Entry) -> None:
        values = {}
        for part in ("data", "stringData"):
            given = entry.value.get(part) or {}
            for key, text in given.items() if isinstance(given, dict) else [("", None)]:
                try:
                    values[key] = _secret_text(text, encoded=part == "data")
                except ValueError as error:
                    self.errors += entry.findings([Problem((part, key), str(error))])
        self._secrets.append((entry, values))

    def _add_resource(self, entry: _Entry, kind: str) -> None:
        self.errors += entry.own(entry.document.errors)
        self.warnings += entry.own(entry.document.warnings)
        if kind == "Queue":
            self.queues += self._validate(Queue, entry, self.queues)
        elif kind == "Flow":
            for flow in self._validate(Flow, entry, self.flows):
                self.flows.append(flow)
                self._flow_entries.append(entry)
        else:
            self.errors += entry.findings([Problem(("kind",), "must be Queue or Flow")])

    def _validate(self, model: type[Kind], entry: _Entry, earlier: list[Kind]) -> list[Kind]:
        """The resource, or nothing if it is not valid."""
        try:
            resource = as_stored(model, entry.value)
        except ValidationError as error:
            self.errors += entry.findings(problems(error, model))
            return []
        name = resource.metadata.namespace, resource.metadata.name
        if any(name == (other.metadata.namespace, other.metadata.name) for other in earlier):
            self.warnings += entry.findings([Problem((), "is written twice, and the later one counts")])
        return [resource]

    def _finish(self) -> "Manifests":
        for flow, entry in zip(self.flows, self._flow_entries, strict=True):
            namespace = flow.metadata.namespace
            flows = [
                other for other in self.flows if _may_share_namespace(namespace, other.metadata.namespace)
            ]
            queues = [
                queue for queue in self.queues if _may_share_namespace(namespace, queue.metadata.namespace)
            ]
            self.warnings += entry.findings(
                [*warnings_for(flow.spec), *warnings_among(flow, flows, queues)], ("spec",)
            )
        self.errors.sort()
        self.warnings.sort()
        return self


def parse(text: str, file: str) -> Manifests:
    manifests = Manifests()
    manifests._read(text, file)
    return manifests._finish()


def load(paths: Iterable[str | pathlib.Path]) -> Manifests:
    """Reads files, the manifests in folders, and for `-` standard input. Raises OSError."""
    manifests = Manifests()
    for path in map(pathlib.Path, paths):
        for file in sorted(f for f in path.iterdir() if f.suffix in _SUFFIXES) if path.is_dir() else [path]:
            try:
                manifests._read(_text(file), str(file))
            except ValueError as error:
                manifests.errors.append(Finding(str(file), 1, str(error)))
    return manifests._finish()


def _text(file: pathlib.Path) -> str:
    with sys.stdin.buffer if str(file) == "-" else file.open("rb") as stream:
        data = stream.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise ValueError(f"larger than {MAX_FILE_BYTES >> 20} MiB; split it")
    try:
        return data.decode(
            "utf-16" if data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig"
        )
    except UnicodeError:
        raise ValueError("not UTF-8 text; save it as UTF-8") from None


def as_stored(model: type[Kind], value: dict[str, Any]) -> Kind:
    """Validates what the API server would keep, which is neither the status nor a null in a typed field."""
    value = _without(value, ("status",))
    try:
        return model.model_validate(value, by_name=False)
    except ValidationError as error:
        for each in error.errors():
            value = _without(value, each["loc"]) if each["input"] is None else value
        return model.model_validate(value, by_name=False)


def _without(value: Any, path: Path) -> Any:
    first, rest = path[0], path[1:]
    if isinstance(value, list) and rest:
        return [_without(item, rest) if index == first else item for index, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    if not rest:
        return {key: item for key, item in value.items() if key != first}
    return {key: _without(item, rest) if key == first else item for key, item in value.items()}


def _secret_text(text: Any, encoded: bool) -> str:
    if not isinstance(text, str):
        raise ValueError("must be text (put it in quotes)")
    if not encoded:
        return text
    try:
        return base64.b64decode(text.replace("\n", ""), validate=True).decode(errors="surrogateescape")
    except ValueError:
        raise ValueError("is not base64; plain text goes under `stringData`") from None


def _may_share_namespace(one: str | None, other: str | None) -> bool:
    """Whether two resources may end up in the same namespace."""
    return one is None or other is None or one == other
