"""Where finished jobs leave the disk.

Only what a stored checkpoint no longer needs is removed. No later checkpoint can need it again, so this is
safe even in a dispatcher that has been replaced.
"""

import asyncio
from dataclasses import dataclass
from itertools import islice
from typing import Self

from headrace.broker.formats import Flag
from headrace.broker.layout import BACKUP_PIN, Log
from headrace.broker.queue.state import QueueState
from headrace.broker.storage import QueueStorage

DELETES_PER_PASS = 64  # Each costs a sync.


@dataclass(frozen=True)
class Needed:
    """What a checkpoint refers to."""

    floors: dict[Log, int]  # of the streams
    segments: set[int]  # the messages of `held`

    @classmethod
    def by(cls, state: QueueState) -> Self:
        ids = [segment.id for log in state.logs.values() for segment in log.segments]
        floors = {log: state.logs[log].floor for log in (Log.BACKLOG, Log.DELAYED)}
        return cls(floors, {*ids, *(id + 1 for id in ids)})


class Remover:
    def __init__(self, storage: QueueStorage, floors: dict[Log, int], segments: set[int]) -> None:
        self._storage = storage
        self._floors = floors
        self._segments = segments

    async def run_pass(self, needed: Needed, written: set[int], checkpoint: int) -> bool:
        """`written` are the segments' messages since the last pass. Says whether more is left."""
        storage = self._storage
        self._segments |= written
        floors = {log: floor for log, floor in needed.floors.items() if floor > self._floors[log]}
        garbage = self._segments - needed.segments
        if not (floors or garbage) or (await storage.kv.get(BACKUP_PIN, Flag))[0]:
            return False
        for log, floor in floors.items():
            await storage.log_streams[log].purge_below(floor)
            self._floors[log] = floor
        first = min(needed.segments, default=checkpoint)
        if removed := {seq for seq in garbage if seq < first}:
            await storage.held.purge_below(first)
        singles = list(islice(garbage - removed, DELETES_PER_PASS))
        await asyncio.gather(*map(storage.held.delete, singles))
        self._segments -= removed.union(singles)
        return len(singles) == DELETES_PER_PASS
