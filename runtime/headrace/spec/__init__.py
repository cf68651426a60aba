"""The models of Queue and Flow: the one source of the CRDs, validation, reference pages and forms."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from headrace.spec.flow import FlowSpec
    from headrace.spec.problems import explain
    from headrace.spec.queue import QueueSpec
    from headrace.spec.resources import Flow, Queue
    from headrace.spec.status import FlowStatus, QueueStatus

__all__ = ["Flow", "FlowSpec", "FlowStatus", "Queue", "QueueSpec", "QueueStatus", "explain"]


def __getattr__(name: str) -> Any:
    """Loads pydantic on first use, so that a command which needs only `spec.runs` starts quickly."""
    if name not in __all__:
        raise AttributeError(name)
    return getattr(import_module("headrace.spec." + ("problems" if name == "explain" else "resources")), name)
