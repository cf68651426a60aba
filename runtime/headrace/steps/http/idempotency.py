"""Keys by which a receiver can tell a repeated request from a new one."""

from collections import Counter
from hashlib import blake2b
from typing import Any

from headrace.language.json import dumps
from headrace.steps.core.context import Context

_REMEMBERED = 100_000


class Keys:
    """The keys of one step in one run. Each attempt of a job gives a message the same one."""

    def __init__(self) -> None:
        self._seen: Counter[bytes] = Counter()
        self._round = 0

    def next(self, message: Any, context: Context) -> str:
        # Rows read from outside may shift between attempts, so there a position could lend one row's key to
        # another. Elsewhere the position is the better name, as a message may hold the time of its attempt.
        content = b"" if context.repeatable else blake2b(dumps(message), digest_size=16).digest()
        if len(self._seen) == _REMEMBERED:
            self._seen.clear()
            self._round += 1
        self._seen[content] += 1
        job = context.scope["job"]
        name = [
            job["queue"],
            job["flow"],
            context.job_id,
            context.name,
            content,
            self._round,
            self._seen[content],
        ]
        return blake2b(dumps(name), digest_size=16).hexdigest()
