"""What `onlyNew` remembers."""

import hashlib
import os
from collections.abc import Iterable
from typing import Any

from headrace.steps.core.errors import StepError
from headrace.steps.files.storage.base import Entry
from headrace.steps.files.storage.globs import MAX_FILES


class Seen:
    """Fingerprints of up to MAX_FILES files, about 1 MiB. The least recently seen are dropped first."""

    def __init__(self, state: Any) -> None:
        marks = {"seen": []} if state is None else state
        marks = marks.get("seen") if isinstance(marks, dict) else None
        if not isinstance(marks, list) or not all(isinstance(mark, str) for mark in marks):
            raise StepError.plain(
                "the state is not that of `onlyNew`; clear it with `headrace state FLOW --reset STEP`"
            )
        self._marks = dict.fromkeys(marks)

    def keep_new(self, files: Iterable[Entry]) -> list[Entry]:
        """Returns the files that have not been seen, and marks the others as recently seen."""
        new = []
        for file in files:
            if _fingerprint(file) in self._marks:
                self.add(file)
            else:
                new.append(file)
        return new

    def add(self, file: Entry) -> None:
        mark = _fingerprint(file)
        self._marks.pop(mark, None)
        self._marks[mark] = None

    def state(self) -> dict[str, list[str]]:
        return {"seen": list(self._marks)[-MAX_FILES:]}


def _fingerprint(file: Entry) -> str:
    return hashlib.blake2b(
        os.fsencode(f"{file.path}\0{file.size}\0{file.modified}"), digest_size=8
    ).hexdigest()
