"""What the engine needs from a pod: Secrets, state, shared rate limits and a place for notices."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from headrace.broker.formats import RaisedNotice
from headrace.broker.store import Store
from headrace.broker.tasks import persistently
from headrace.engine import Notice

SECRET_FRESH = 1.0  # seconds


class Secrets:
    """Mounted Secrets: a folder each, which is empty while the Secret does not exist."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._read: dict[str, tuple[float, dict[str, str]]] = {}

    def __contains__(self, name: str) -> bool:
        return bool(self._values(name))

    def __getitem__(self, name: str) -> Mapping[str, str]:
        if values := self._values(name):
            return values
        raise KeyError(name)

    def _values(self, name: str) -> dict[str, str]:
        read_at, values = self._read.get(name, (-SECRET_FRESH, {}))
        if time.monotonic() >= read_at + SECRET_FRESH:
            files = (path for path in (self._folder / name).glob("*") if path.is_file())
            # Bytes that are not UTF-8 stay marked, so that only a step that needs the key is refused.
            values = {path.name: path.read_bytes().decode(errors="surrogateescape") for path in files}
            self._read[name] = time.monotonic(), values
        return values


class PodHost:
    def __init__(self, store: Store, secrets: Secrets, roots: Sequence[Path]) -> None:
        self.roots: Sequence[Path] | None = roots
        self._store = store
        self._secrets = secrets
        self._turns: dict[str, asyncio.Lock] = {}

    def secret(self, name: str) -> Mapping[str, str]:
        return self._secrets[name]

    async def load_state(self, flow: str, step: str) -> Any:
        return await persistently(lambda: self._store.state.get(flow, step))

    async def throttle(self, name: str, interval: float) -> None:
        # A pod books one turn at a time, so that a cancelled run wastes at most that one.
        async with self._turns.setdefault(name, asyncio.Lock()):
            await asyncio.sleep(await persistently(lambda: self._store.reserve_turn(name, interval)))

    async def admit_notice(self, flow: str, phase: str, channel: str) -> int:
        return await persistently(lambda: self._store.notices.admit(flow, phase, channel))

    async def record_notice(self, notice: Notice) -> None:
        raised = RaisedNotice(
            time.time(),
            notice.flow,
            notice.job,
            notice.phase,
            notice.channel,
            notice.text,
            notice.count,
            notice.error,
        )
        await persistently(lambda: self._store.notices.add(raised))
