"""What expressions and templates see."""

from collections.abc import Mapping
from typing import Any

NAMES = ("message", "params", "job", "origin")

# The values of all names but `message`. One is read only where it is used, so it may be made on demand.
Scope = Mapping[str, Any]
