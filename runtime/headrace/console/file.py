"""Queues and Flows in one file. A change touches the text of one document and nothing around it."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from headrace.client import ApiError, Client
from headrace.console.text import as_one_part, read_all, read_one, split_documents
from headrace.console.workspace import KINDS, Conflict, Json, Manifest, Session, as_map
from headrace.spec import Flow
from headrace.spec.manifests import parse
from headrace.spec.names import GROUP


class FileWorkspace:
    """It reads the file for every call, so an edit made elsewhere is seen at once. It has one namespace."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.session = Session("default", file=str(path))

    async def namespaces(self) -> list[str]:
        return [self.session.namespace]

    async def resources(self, namespace: str, plural: str, name: str | None) -> list[Json]:
        documents = read_all(self._read(), str(self._path))
        return [each.value for each in documents if _is_resource(each.value, KINDS[plural], name)]

    async def load(self, namespace: str, plural: str, name: str) -> Manifest:
        parts, place = self._find(plural, name)
        return Manifest(parts[place])

    async def create(self, namespace: str, plural: str, text: str) -> Manifest:
        name = read_one(text).value["metadata"]["name"]
        if await self.resources(namespace, plural, name):
            raise ApiError(409, "AlreadyExists", f"{self._path} has a {KINDS[plural]} named {name!r} already")
        old = self._read()
        self._write(
            [_with_final_newline(old), "---\n" if old.strip() else "", _with_final_newline(as_one_part(text))]
        )
        return await self.load(namespace, plural, name)

    async def replace(self, namespace: str, plural: str, name: str, text: str, base: str) -> Manifest:
        parts, place = self._find(plural, name)
        if parts[place] != base:
            raise Conflict(name)
        parts[place] = _with_final_newline(as_one_part(text))
        self._write(parts)
        return await self.load(namespace, plural, name)

    async def remove(self, namespace: str, plural: str, name: str) -> None:
        parts, place = self._find(plural, name)
        start = max(place - 1, 0)
        del parts[start : start + 2]  # with one of its separators
        self._write(parts)

    async def secrets(self, namespace: str, flow: Flow) -> Mapping[str, Mapping[str, str]]:
        return parse(self._read(), str(self._path)).secrets(flow.metadata.namespace)

    async def gateway(self, namespace: str) -> Client:
        raise ApiError(404, "NoCluster", "a file has no jobs and no journal; run the console without -f")

    def _find(self, plural: str, name: str) -> tuple[list[str], int]:
        """The file's parts, and the place of a resource among them."""
        parts = split_documents(self._read())
        positions = [
            place
            for place in range(0, len(parts), 2)
            if name in parts[place]
            for each in read_all(parts[place], str(self._path))
            if _is_resource(each.value, KINDS[plural], name)
        ]
        if not positions:
            raise ApiError(404, "NotFound", f"{self._path} has no {KINDS[plural]} named {name!r}")
        if len(positions) > 1:
            found = f"{self._path} has {len(positions)} {plural} named {name!r}"
            raise ApiError(409, "Ambiguous", f"{found}; give each its own name or its own file")
        return parts, positions[0]

    def _read(self) -> str:
        try:
            return self._path.read_bytes().decode("utf-8-sig").replace("\r\n", "\n")
        except FileNotFoundError:
            return ""
        except (OSError, UnicodeError) as error:
            raise ApiError(500, "FileError", f"cannot read {self._path}: {error}") from None

    def _write(self, parts: list[str]) -> None:
        """The file is replaced whole or not at all, and keeps its mode, its line ends and any link to it."""
        real = self._path.resolve()
        fresh = real.with_name(f".{real.name}.saving")
        try:
            real.touch()
            newline = "\r\n" if b"\r\n" in real.read_bytes() else "\n"
            fresh.touch(0o600)  # It may hold Secrets.
            fresh.write_text("".join(parts).replace("\r\n", "\n"), "utf-8", newline=newline)
            shutil.copymode(real, fresh)
            fresh.replace(real)
        except OSError as error:
            raise ApiError(500, "FileError", f"cannot write {self._path}: {error.strerror}") from None


def _is_resource(document: Json, kind: str, name: str | None) -> bool:
    named = as_map(document.get("metadata")).get("name")
    is_ours = str(document.get("apiVersion")).startswith(f"{GROUP}/")
    return is_ours and document.get("kind") == kind and isinstance(named, str) and name in (None, named)


def _with_final_newline(text: str) -> str:
    return text if text.endswith("\n") or not text else text + "\n"
