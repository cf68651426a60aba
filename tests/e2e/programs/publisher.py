"""Runs in a pod, as an application would. Publishes 0, 1, 2... to `work` until /tmp/stop exists."""

import asyncio
import os
from pathlib import Path

import headrace

MOST = 20_000


async def main():
    url, token = os.environ["url"], os.environ["publish"]  # noqa: SIM112 (the Secret's keys)
    async with headrace.Client(url, namespace=os.environ["NAMESPACE"], token=token, patience=180) as client:
        stored = 0
        while stored < MOST and not Path("/tmp/stop").exists():
            await client.publish("work", {"number": stored})
            stored += 1
            await asyncio.sleep(0.05)
    print(stored)


asyncio.run(main())
