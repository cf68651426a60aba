"""Kubernetes Events. They are posted in the background, so that no pass waits for one."""

import asyncio
import logging
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from headrace_operator.kube.client import EVENT, MANAGER, Body, Kube, KubeError
from headrace_operator.kube.kstatus import LONGEST_MESSAGE, timestamp
from headrace_operator.kube.resources import Resource

log = logging.getLogger(__name__)

_MAX_PENDING = 10_000  # past this many, further Events are dropped
_PAUSE_SECONDS = 0.02  # leaves the API server to the writes that matter


class Events:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._waiting: asyncio.Queue[Body] = asyncio.Queue(_MAX_PENDING)

    def add(self, resource: Resource[Any], reason: str, message: str, warning: bool = False) -> None:
        now = timestamp(datetime.now(UTC))
        event = {
            "metadata": {"namespace": resource.namespace, "generateName": f"{resource.name}."},
            "involvedObject": resource.reference | {"namespace": resource.namespace},
            "type": "Warning" if warning else "Normal",
            "reason": reason,
            "message": message[:LONGEST_MESSAGE],
            "source": {"component": MANAGER},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        with suppress(asyncio.QueueFull):
            self._waiting.put_nowait(event)

    async def post_forever(self) -> None:
        while True:
            event = await self._waiting.get()
            try:
                await self._kube.create(EVENT, event)
            except KubeError as error:
                log.info("an Event was not posted: %s", error)
            await asyncio.sleep(_PAUSE_SECONDS)
