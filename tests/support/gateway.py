"""The real gateway on a real NATS, with no Kubernetes. Tests play the operator."""

import secrets
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import aiohttp

from hack.nats import Nats
from hack.process import Process, free_port, listens
from headrace.broker.access import accounts, tokens
from headrace.broker.access.auth import Access, AccessSettings
from headrace.broker.access.keys import Keys, new_seed
from headrace.broker.access.tenant import Tenant
from headrace.broker.formats import FlowEntry, QueueEntry
from headrace.broker.store import Store
from headrace.client import Client
from headrace.language.json import loads
from tests.support.waiting import eventually

PASS_ON = [{"name": "same", "filter": {"when": "true"}}]


@dataclass
class Gateway:
    url: str
    metrics_url: str
    seed: str
    process: Process
    nats: Nats


@contextmanager
def running_gateway(folder: Path, sync: str = "2m") -> Iterator[Gateway]:
    seed, port, metrics_port = new_seed(), free_port(), free_port()
    (folder / "seed").write_text(seed)
    (folder / "auth.conf").write_text(accounts.server_config(Keys(seed)))
    nats = Nats(folder, sync=sync, accounts=True)
    settings = {
        "HEADRACE_NATS_URL": nats.url,
        "HEADRACE_SEED_FILE": str(folder / "seed"),
        "HEADRACE_HOST": "127.0.0.1",
        "HEADRACE_PORT": str(port),
        "HEADRACE_METRICS_PORT": str(metrics_port),
    }
    process = Process(
        [sys.executable, "-m", "headrace.gateway"], folder / "gateway.log", settings, lambda: listens(port)
    )
    with nats, process:
        url, metrics_url = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{metrics_port}/metrics"
        yield Gateway(url, metrics_url, seed, process, nats)


@dataclass
class Answer:
    status: int
    json: Any


@dataclass
class Team:
    """A namespace, with the queue `orders`."""

    gateway: Gateway
    access: Access
    tenant: Tenant
    store: Store
    session: aiohttp.ClientSession
    generation: int = 0

    @property
    def name(self) -> str:
        return self.tenant.namespace

    def token(self, key: str = "manage") -> str:
        return tokens.issue(self.access.keys, self.tenant, key)

    def client(self, key: str = "manage", url: str | None = None, patience: float = 60) -> Client:
        url = url or self.gateway.url
        return Client(
            url, namespace=self.name, token=self.token(key), patience=patience, session=self.session
        )

    def worker(self, folder: Path, queue: str = "orders") -> Process:
        login, ready = self.access.logins.worker(self.tenant), folder / f"{queue}.ready"
        (folder / "login").mkdir(exist_ok=True)
        for name, text in {"jwt": login.jwt, "seed": login.seed}.items():
            (folder / "login" / name).write_text(text or "")
        settings = {
            "HEADRACE_NAMESPACE": self.name,
            "HEADRACE_QUEUE": queue,
            "HEADRACE_POD": queue,
            "HEADRACE_NATS_URL": login.url,
            "HEADRACE_LOGIN_DIR": str(folder / "login"),
            "HEADRACE_READY_FILE": str(ready),
        }
        command = [sys.executable, "-m", "headrace.worker"]
        return Process(command, folder / f"{queue}.log", settings, ready.exists)

    async def send(self, method: str, path: str, body: bytes | None = None, **request: Any) -> Answer:
        """One request, as any HTTP client would make it. `token=None` sends none."""
        token = request.pop("token", self.token())
        headers = ({"Authorization": f"Bearer {token}"} if token else {}) | request.pop("headers", {})
        url = f"{self.gateway.url}/v1/namespaces/{self.name}{path}"
        async with self.session.request(method, url, data=body, headers=headers, **request) as response:
            return Answer(response.status, loads(await response.read()))

    async def put_queue(self, name: str, **spec: Any) -> None:
        """Returns once the gateway knows of it, and so of all that was put before."""
        self.generation += 1
        await self.store.put_queue(QueueEntry(name, self.generation, spec), 1)
        await eventually(
            lambda: self.client().in_force(name, self.generation), "the gateway to see the queue"
        )

    async def put_flow(self, name: str, **spec: Any) -> None:
        defaults = {"queue": "orders", "trigger": {"manual": {}}, "steps": PASS_ON}
        await self.store.put_flow(FlowEntry(name, 1, defaults | spec))
        await self.put_queue("orders", **self.store.catalog.queues["orders"].spec)

    async def jobs(self, queue: str = "orders") -> list[dict[str, Any]]:
        jobs, cursor = [], None
        while True:
            page = await self.client().jobs(queue, limit=1000, cursor=cursor)
            jobs += page["jobs"]
            if (cursor := page["next"]) is None:
                return jobs

    async def messages(self, queue: str = "orders") -> list[Any]:
        return [job["message"] for job in await self.jobs(queue)]


@asynccontextmanager
async def new_team(gateway: Gateway) -> AsyncIterator[Team]:
    access = await Access.open(AccessSettings(nats_url=gateway.nats.url), gateway.seed, name="test")
    await access.directory.prepare(1)
    tenant = await access.admit(f"team-{secrets.token_hex(4)}", secrets.token_hex(8))
    store = await access.prepare(tenant, 1)
    try:
        async with aiohttp.ClientSession() as session:
            team = Team(gateway, access, tenant, store, session)
            await team.put_queue("orders")
            yield team
    finally:
        await access.close()
