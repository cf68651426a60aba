"""From a request's bytes to jobs. Every message is checked before any is stored, and passed on as it came."""

import re
from codecs import BOM_UTF8
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from headrace.broker.queue.intake import NewJob
from headrace.gateway.problems import Invalid, Problem, TooLarge
from headrace.language.errors import EvaluationError
from headrace.language.json import JsonError, loads
from headrace.language.template import TextTemplate
from headrace.spec.limits import MAX_KEY_LENGTH, MAX_MESSAGE_BYTES

MAX_LINES = 100_000

# Common ways in which text fails to be JSON.
_HINTS = {
    rb"\A\Z": "the message is empty",
    rb"\A.{0,3}\0": "it looks like UTF-16, and JSON must be UTF-8",
    rb"\A[{\[]\Z|,\Z": "JSON Lines has one whole message on each line, as `jq -c` writes them",
    rb"}\r?\n{": "to send one message on each line, set Content-Type: application/jsonl",
    rb"}\r{": "a line must end with a line feed, and these end with a carriage return alone",
    rb"(\A|[:,\[] ?)(NaN|-?Infinity)": "JSON has no NaN or Infinity, so write null",
}


@dataclass(slots=True)
class JobMaker:
    """What the jobs of one request have in common."""

    key: TextTemplate | None
    id: TextTemplate | None
    scope: Mapping[str, Any]
    delay: float = 0.0

    def from_document(self, body: bytes) -> NewJob:
        return self._job(body.removeprefix(BOM_UTF8).strip())

    def from_lines(self, body: bytes, first_line: int) -> list[NewJob]:
        lines = body.removeprefix(BOM_UTF8).removesuffix(b"\n").split(b"\n", MAX_LINES)
        if len(lines) > MAX_LINES:
            raise TooLarge(f"the request has more than {MAX_LINES:,} lines; send it in parts")
        jobs = []
        for number, line in enumerate(lines, first_line):
            if message := line.strip():
                try:
                    jobs.append(self._job(message))
                except Problem as problem:
                    raise Problem(problem.status, problem.reason, f"line {number}: {problem}") from None
        return jobs

    def _job(self, message: bytes) -> NewJob:
        value = checked(message)
        return NewJob(
            message=message,
            key=self._label("key", self.key, value) if self.key else None,
            id=self._label("id", self.id, value) if self.id else None,
            delay=self.delay,
        )

    def _label(self, name: str, template: TextTemplate, message: Any) -> str:
        try:
            label = template.render(message, self.scope)
        except EvaluationError as error:
            raise Invalid(f"{name}: {error}") from None
        if not 0 < len(label) <= MAX_KEY_LENGTH:
            raise Invalid(
                f"the {name} has {len(label):,} characters; it must have from 1 to {MAX_KEY_LENGTH}"
            )
        return label


def checked(message: bytes) -> Any:
    """A message's value, by the worker's own parser: one that only skims lets through what this refuses."""
    if len(message) > MAX_MESSAGE_BYTES:
        limit = f"{MAX_MESSAGE_BYTES >> 20} MiB"
        raise TooLarge(f"the message is too large: it has {len(message):,} bytes, and may have {limit}")
    try:
        return loads(message)
    except JsonError as error:
        raise Invalid(f"{error}; {_hint(message)}") from None


def _hint(message: bytes) -> str:
    for pattern, hint in _HINTS.items():
        if re.search(pattern, message):
            return hint
    return f"it begins {message[:40].decode(errors='replace')!r}"
