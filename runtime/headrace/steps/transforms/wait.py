import asyncio
from typing import Any

from headrace.spec.steps import pure
from headrace.steps.core.base import EachMessage
from headrace.steps.core.context import Context, Scope


class Wait(EachMessage[pure.Wait]):
    async def handle(self, message: Any, scope: Scope, context: Context) -> Any:
        await asyncio.sleep(self.spec.duration.total_seconds())
        return message
