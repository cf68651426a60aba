"""What a run keeps for its record beside the counts, within a budget."""

from collections import Counter
from typing import Any, NamedTuple

from headrace.engine.redaction import redact
from headrace.language.json import JsonError, dumps, loads
from headrace.spec.runs import Details

MAX_BAD_MESSAGES = 10
MAX_LOG_LINES = 100
_MAX_VALUE_BYTES = 4096
# Separate budgets, so that many log lines cannot displace the bad messages.
_BUDGETS = {"badMessages": 128 * 1024, "logs": 96 * 1024}


class Sample(NamedTuple):
    """How much of each step a test shows."""

    size: int
    bytes_per_step: int


class RunDetails:
    """Bad messages, log lines and figures, by step. A test run also keeps a `sample` of the messages."""

    def __init__(self, sample: Sample | None) -> None:
        self.by_step: Details = {}
        self._sample = sample
        self._spent: Counter[tuple[str, str]] = Counter()  # bytes
        self._full: set[tuple[str, str]] = set()
        size = sample.size if sample else 0
        self._most = {
            "badMessages": MAX_BAD_MESSAGES,
            "logs": max(MAX_LOG_LINES, size),
            "messages": size,
            "shown": size,
        }

    def room(self, step: str, heading: str) -> int:
        """How many more entries it takes."""
        if (step, heading) in self._full:
            return 0
        return self._most[heading] - len(self.by_step.get(step, {}).get(heading, ()))

    def add(self, step: str, heading: str, entry: Any, secrets: frozenset[str]) -> Any:
        """The entry as it was kept, or None if there was no room."""
        if self.room(step, heading) <= 0:
            return None
        entry = redact(_plain(entry), secrets)  # Before cutting, which could leave half a secret.
        sample = None if heading == "badMessages" else self._sample
        if sample:
            account, budget = ("step", step), sample.bytes_per_step
        else:
            account, budget = ("heading", heading), _BUDGETS[heading]
            entry = (
                {key: _cut(part) for key, part in entry.items()} if isinstance(entry, dict) else _cut(entry)
            )
        spent = self._spent[account] + len(dumps(entry)) + 1
        if spent > budget:
            self._full.add((step, heading))
            if sample:
                self.by_step.setdefault(step, {})["note"] = f"the sample stops short, at {budget >> 10:,} KiB"
            return None
        self._spent[account] = spent
        self.by_step.setdefault(step, {}).setdefault(heading, []).append(entry)
        return entry

    def tally(self, step: str, name: str, count: int) -> None:
        figures = self.by_step.setdefault(step, {})
        figures[name] = figures.get(name, 0) + count


def shorten(text: str) -> str:
    whole = text.encode(errors="backslashreplace")
    return whole[:_MAX_VALUE_BYTES].decode(errors="ignore") + ("…" if len(whole) > _MAX_VALUE_BYTES else "")


def _plain(value: Any) -> Any:
    """Returns the value as it reads back from JSON, or a description if JSON cannot hold it."""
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
