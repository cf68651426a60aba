"""python -m headrace.worker"""

import asyncio
import contextlib
import gc
import logging
import os
import signal
from typing import Any

import uvloop

from headrace.broker import logs
from headrace.broker.errors import Unavailable
from headrace.broker.nats.connection import Login, connect
from headrace.broker.store import Store
from headrace.worker.session import work
from headrace.worker.settings import Settings

log = logging.getLogger("headrace.worker")


def _die_of_callback(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """A callback that raised may have left the dispatcher stuck, and a restart loses nothing."""
    loop.default_exception_handler(context)
    if "handle" in context:
        os._exit(1)


async def main(settings: Settings) -> None:
    asyncio.get_running_loop().set_exception_handler(_die_of_callback)
    stopping = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    while not stopping.is_set():
        try:
            connection = await connect(Login.from_folder(settings.nats_url, settings.login_dir), settings.pod)
            async with contextlib.AsyncExitStack() as closing:
                closing.push_async_callback(connection.close)
                store = Store(connection, settings.namespace)
                closing.push_async_callback(store.close)
                await store.watch()
                await work(store, settings, stopping)
        except Unavailable as error:
            log.warning("waiting for NATS: %s", error)
            await asyncio.sleep(0.5)


if __name__ == "__main__":
    logs.setup()
    gc.freeze()  # What was imported stays for good, so no collection need walk it.
    gc.set_threshold(20_000)  # More than a hundred running jobs hold, so theirs are freed unwalked.
    uvloop.run(main(Settings.model_validate(dict(os.environ))))
