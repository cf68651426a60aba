"""Headrace: job queues and data flows on Kubernetes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from headrace.client import ApiError, Client, Receipt
    from headrace.steps.core.errors import BadMessage, Transient

__all__ = ["ApiError", "BadMessage", "Client", "Receipt", "Transient"]


def __getattr__(name: str) -> Any:
    """Loads each name on first use, so that no program pays for the parts that it leaves alone."""
    if name not in __all__:
        raise AttributeError(f"module 'headrace' has no attribute {name!r}")
    module = "headrace.steps.core.errors" if name in ("BadMessage", "Transient") else "headrace.client"
    return getattr(import_module(module), name)
