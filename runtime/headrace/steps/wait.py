import asyncio
from typing import Any

from headrace.spec.steps import pure
from headrace.steps.base import EachMessage
from headrace.steps.context import Context, Scope


class Wait(EachMessage[pure.Wait]):
    async def handle(self, message: Any, scope: Scope, context: Context) -> Any:
        await asyncio.sleep(self.spec.duration.total_seconds())
        return message
