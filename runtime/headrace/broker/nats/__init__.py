"""A JetStream client over nats-py. It knows nothing of jobs."""

import sys
from importlib import import_module

# nats-py loads aiohttp if it can, for WebSockets. We use none, and it would be a sixth of a worker's memory.
if "aiohttp" not in sys.modules:
    sys.modules["aiohttp"] = None  # type: ignore[assignment]
    import_module("nats")
    del sys.modules["aiohttp"]
