"""`python -m headrace.gateway`."""

import asyncio
import logging
import signal
from pathlib import Path

import uvloop
from prometheus_client import start_http_server

from headrace.broker import logs
from headrace.broker.access.auth import Access, AccessSettings
from headrace.gateway.server import serving

log = logging.getLogger("headrace.gateway")


class Settings(AccessSettings):
    seed_file: Path
    host: str = "0.0.0.0"
    port: int = 8080
    metrics_port: int = 9090  # apart from the API, because metrics name namespaces and need no token


async def run(settings: Settings) -> None:
    access = await Access.open(settings, settings.seed_file.read_text(), name="gateway")
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    start_http_server(settings.metrics_port, settings.host)
    async with serving(access, settings.host, settings.port) as port:
        log.info("listening on port %d", port)
        await stop.wait()
    await access.close()


logs.setup()
uvloop.run(run(Settings()))
