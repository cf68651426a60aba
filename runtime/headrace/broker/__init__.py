"""The one door to NATS: all that knows a stream's name, a subject or a stored format."""

import sys
from importlib import import_module

# nats-py loads aiohttp if it can, for WebSockets. We use none, and it would be a sixth of a worker's memory.
if "aiohttp" not in sys.modules:
    sys.modules["aiohttp"] = None  # type: ignore[assignment]
    import_module("nats")
    del sys.modules["aiohttp"]
