"""One NATS server, or a cluster of them, on loopback."""

import json
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Self
from urllib.request import urlopen

from hack.process import Process, free_port, listens, wait_for
from hack.tools import tool

CONFIG = """
server_name: {name}
listen: "127.0.0.1:{port}"
http: "127.0.0.1:{monitor}"
max_payload: 8MB
jetstream {{store_dir: {name}, sync_interval: "{sync}"{limit}}}
"""
CLUSTER = 'cluster {{name: test, listen: "127.0.0.1:{port}", no_advertise: true, routes: {routes}}}\n'
ACCOUNTS = 'include "auth.conf"\nresolver {{type: full, dir: {name}-accounts}}\n'


class Nats:
    """`sync` is `always` or a duration. With `accounts`, the folder must hold the operator's auth.conf."""

    def __init__(
        self, folder: Path, servers: int = 1, sync: str = "2m", accounts: bool = False, disk: str = ""
    ) -> None:
        self.ports = [free_port() for _ in range(servers)]
        self.url = ",".join(f"nats://127.0.0.1:{port}" for port in self.ports)
        self.servers: dict[str, Process] = {}
        self._monitors = [free_port() for _ in range(servers)]
        peers = [free_port() for _ in range(servers)]
        routes = json.dumps([f"nats://127.0.0.1:{port}" for port in peers])
        limit = disk and f", max_file_store: {disk}"
        for number, port in enumerate(self.ports):
            name = f"nats-{number}"
            config = CONFIG.format(
                name=name, port=port, monitor=self._monitors[number], sync=sync, limit=limit
            )
            config += CLUSTER.format(port=peers[number], routes=routes) if servers > 1 else ""
            config += ACCOUNTS.format(name=name) if accounts else ""
            (folder / f"{name}.conf").write_text(config)
            command: list[str | Path] = [tool("nats-server"), "--config", f"{name}.conf"]
            self.servers[name] = Process(command, folder / f"{name}.log", ready=partial(listens, port))

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    def start(self) -> None:
        for server in self.servers.values():
            server.start()
        wait_for(self.healthy, "NATS to be healthy")

    def kill(self) -> None:
        for server in self.servers.values():
            server.kill()

    def healthy(self) -> bool:
        return all(_ask(port, "healthz") for port in self._monitors)

    def leader_of(self, stream_prefix: str) -> Process:
        """The server that leads the first stream whose name begins so; any, while there is no leader."""
        for port in self._monitors:
            for account in (_ask(port, "jsz?accounts=true&streams=true") or {}).get("account_details", ()):
                for stream in account.get("stream_detail", ()):
                    leader = stream.get("cluster", {}).get("leader")
                    if stream["name"].startswith(stream_prefix) and leader in self.servers:
                        return self.servers[leader]
        return self.servers["nats-0"]


def _ask(port: int, path: str) -> Any:
    with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/{path}", timeout=5) as answer:
        return json.load(answer)
    return None
