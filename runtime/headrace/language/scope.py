"""What expressions and templates see."""

from collections.abc import Mapping, Sequence
from typing import Any

NAMES = ("message", "params", "job", "origin")

# The values of all names but `message`. One is read only where it is used, so it may be made on demand.
Scope = Mapping[str, Any]


class Reader:
    """The base of expressions and templates. It records which names and fields they read."""

    def __init__(self, names: Sequence[str]) -> None:
        self.uses: frozenset[str] = frozenset()
        self.paths: frozenset[tuple[str, str]] = frozenset()  # the fields of those names that must be there
        self._names = names
