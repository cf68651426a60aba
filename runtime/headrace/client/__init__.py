"""The gateway's HTTP API, from Python."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from headrace.client.errors import ApiError

if TYPE_CHECKING:
    from headrace.client.client import Client, Receipt

__all__ = ["ApiError", "Client", "Receipt"]


def __getattr__(name: str) -> Any:
    """Loads aiohttp on first use, so that a command's help and completion need not wait for it."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("headrace.client.client"), name)
