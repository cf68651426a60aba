"""The worker that one would write on nats-py: fetch, do, store a record, ack. It survives nothing.

python plain_queue.py URL OPTIONS_AS_JSON
"""

import asyncio
import json
import sys
import time
from collections import defaultdict

import nats
import uvloop


async def main(url: str, at_once: int, batch: int, keys: int, per_second: int, forward: bool) -> None:
    stream = (await nats.connect(url.split(","))).jetstream()
    jobs = await stream.pull_subscribe("jobs.due.*", "worker")
    locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
    print("ready", flush=True)

    async def run(messages: list[nats.aio.msg.Msg]) -> None:
        results = [{"id": json.loads(message.data)["id"]} for message in messages]
        if forward:
            await stream.publish("next", messages[0].data)
        await stream.publish("records", json.dumps(results).encode())
        for message in messages:
            await message.ack()

    async def run_in_turn(messages: list[nats.aio.msg.Msg]) -> None:
        async with locks[messages[0].subject]:
            await run(messages)

    size = batch or 1
    while True:
        began = time.monotonic()
        try:
            fetched = await jobs.fetch(min(at_once * size, 1000), timeout=0.5)
        except TimeoutError:
            continue
        runs = [fetched[start : start + size] for start in range(0, len(fetched), size)]
        await asyncio.gather(*map(run_in_turn if keys else run, runs))
        if per_second:
            await asyncio.sleep(began + len(fetched) / per_second - time.monotonic())


uvloop.run(main(sys.argv[1], **json.loads(sys.argv[2])))
