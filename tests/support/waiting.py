import asyncio
import inspect
import time


async def eventually(condition, what="the condition", timeout=60):
    """The first true value of `condition`, which may be a plain or an async function."""
    deadline = time.monotonic() + timeout
    while True:
        value = condition()
        if value := await value if inspect.isawaitable(value) else value:
            return value
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        await asyncio.sleep(0.02)
