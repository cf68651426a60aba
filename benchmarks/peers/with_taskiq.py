"""taskiq on a Redis stream, which acknowledges jobs as the others do."""

import asyncio

from draining import AT_ONCE, BROKER, JOBS, RESULTS, drain
from taskiq_redis import RedisAsyncResultBackend, RedisStreamBroker

broker = RedisStreamBroker(BROKER, max_connection_pool_size=1000).with_result_backend(
    RedisAsyncResultBackend(RESULTS, max_connection_pool_size=1000)
)


@broker.task("job")
async def job(message: dict[str, object]) -> dict[str, object]:
    return {"id": message["id"]}


async def fill() -> None:
    await broker.startup()
    for message in JOBS:
        await job.kiq(message)
    await broker.shutdown()


if __name__ == "__main__":
    asyncio.run(fill())
    options = ["--workers=1", f"--max-async-tasks={AT_ONCE}", f"--max-prefetch={AT_ONCE}", "--no-parse"]
    drain("taskiq", "worker", "with_taskiq:broker", *options, "--log-level=ERROR")
