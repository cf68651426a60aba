"""The gateway's HTTP API, from Python."""

from headrace.client.client import Client, Receipt
from headrace.client.errors import ApiError

__all__ = ["ApiError", "Client", "Receipt"]
