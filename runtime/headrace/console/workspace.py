"""Where the console finds Queues and Flows: a cluster, or one manifest file."""

from collections.abc import Mapping
from typing import Any, Protocol

from msgspec import Struct

from headrace.client import ApiError, Client
from headrace.spec import Flow

Json = dict[str, Any]

KINDS = {"queues": "Queue", "flows": "Flow"}


def as_map(value: Any) -> Json:
    """A file may have nothing, or anything, where a cluster has a map."""
    return value if isinstance(value, dict) else {}


class Session(Struct):
    """What the console was started on."""

    namespace: str
    context: str | None = None
    file: str | None = None


class Manifest(Struct):
    """A resource as a person edits it."""

    text: str
    manager: str | None = None  # the GitOps tool that applies it


class Workspace(Protocol):
    """Every refusal is an ApiError."""

    session: Session

    async def namespaces(self) -> list[str]: ...

    async def resources(self, namespace: str, plural: str, name: str | None) -> list[Json]:
        """All of a kind; or, given a name, one or none."""

    async def load(self, namespace: str, plural: str, name: str) -> Manifest: ...

    async def create(self, namespace: str, plural: str, text: str) -> Manifest: ...

    async def replace(self, namespace: str, plural: str, name: str, text: str, base: str) -> Manifest:
        """Raises `Conflict` unless `load` would still give the text `base`."""

    async def remove(self, namespace: str, plural: str, name: str) -> None: ...

    async def secrets(self, namespace: str, flow: Flow) -> Mapping[str, Mapping[str, str]]:
        """The Secrets that a test of the flow may use."""

    async def gateway(self, namespace: str) -> Client: ...


class Invalid(ApiError):
    def __init__(self, message: str) -> None:
        super().__init__(400, "Invalid", message)


class Conflict(ApiError):
    def __init__(self, name: str) -> None:
        super().__init__(409, "Conflict", f"{name!r} was changed after you opened it; open it again")
