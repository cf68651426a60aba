"""What a run keeps for its record beside the counts, within a budget."""

from collections.abc import Collection
from typing import Any

from headrace.engine.redaction import redact
from headrace.language.json import JsonError, dumps, loads
from headrace.spec.runs import Details

MAX_BAD_MESSAGES = 10
MAX_LOG_LINES = 100
_MAX_VALUE_BYTES = 4096
# Apart, so that a talkative flow cannot crowd out its bad messages.
_BUDGETS = {"badMessages": 128 * 1024, "logs": 96 * 1024}


class Notebook:
    """In a test, which has a `sample` size, it also keeps messages, and cuts nothing short."""

    def __init__(self, sample: int | None) -> None:
        self.details: Details = {}
        self._testing = sample is not None
        self._room = dict(_BUDGETS)
        self._most = {
            "badMessages": MAX_BAD_MESSAGES,
            "logs": max(MAX_LOG_LINES, sample or 0),
            "messages": sample or 0,
            "shown": sample or 0,
        }

    def room(self, step: str, heading: str) -> int:
        """How many more entries it takes."""
        return self._most[heading] - len(self.details.get(step, {}).get(heading, ()))

    def add(self, step: str, heading: str, entry: Any, secrets: Collection[str]) -> Any:
        """The entry as it was kept, or None if there was no room."""
        if self.room(step, heading) <= 0:
            return None
        entry = redact(_plain(entry), secrets)  # Before cutting, which could leave half a secret.
        if not self._testing:
            entry = (
                {key: _cut(part) for key, part in entry.items()} if isinstance(entry, dict) else _cut(entry)
            )
            self._room[heading] -= len(dumps(entry)) + 1
            if self._room[heading] < 0:
                return None
        self.details.setdefault(step, {}).setdefault(heading, []).append(entry)
        return entry

    def tally(self, step: str, name: str, count: int) -> None:
        figures = self.details.setdefault(step, {})
        figures[name] = figures.get(name, 0) + count


def shorten(text: str) -> str:
    whole = text.encode(errors="backslashreplace")
    return whole[:_MAX_VALUE_BYTES].decode(errors="ignore") + ("…" if len(whole) > _MAX_VALUE_BYTES else "")


def _plain(value: Any) -> Any:
    """As a reader of the record will see it. What JSON cannot hold is described instead."""
    try:
        return loads(dumps(value))
    except JsonError as error:
        if isinstance(value, dict) and "error" in value and value.get("message") is not None:
            return _plain(value | {"message": None})
        return f"({error})"


def _cut(value: Any) -> Any:
    if isinstance(value, str):
        return shorten(value)
    written = dumps(value)
    return value if len(written) <= _MAX_VALUE_BYTES else shorten(written.decode())
