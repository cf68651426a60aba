"""The Secrets that the operator gives a namespace, and the few looks that it takes at a user's."""

import time
from base64 import b64decode, b64encode
from collections.abc import Iterable, Mapping

from headrace.broker.access import tokens
from headrace.broker.access.keys import Keys
from headrace.broker.access.tenant import Tenant
from headrace.broker.access.tokens import ACCESS_SECRET, VIEW_SECRET, Role
from headrace.broker.link import Login
from headrace.spec.pod import KeyReference
from headrace_operator.deployment import LABELS, LOGIN_SECRET
from headrace_operator.kube import SECRET, Body, Kube
from headrace_operator.settings import Settings

Values = dict[str, str]

# The operator may not watch Secrets, so it looks again after so many seconds.
RECHECK = 15.0
RECHECK_MISSING = 1.5


def render(
    keys: Keys, tenant: Tenant, login: Login, webhooks: Iterable[str], settings: Settings
) -> dict[str, Values]:
    """The values of a namespace's Secrets, by name."""
    gateway = {"url": settings.gateway_url, "service": f"{settings.namespace}/headrace-gateway:80"}
    names = [Role.PUBLISH.value, Role.MANAGE.value, *map(tokens.webhook_key, webhooks)]
    files = {"jwt": login.jwt, "seed": login.seed, "ca.crt": login.ca}
    return {
        ACCESS_SECRET: gateway | {key: tokens.issue(keys, tenant, key) for key in names},
        VIEW_SECRET: gateway | {"token": tokens.issue(keys, tenant, Role.VIEW)},
        LOGIN_SECRET: {name: text for name, text in files.items() if text},
    }


def secret(namespace: str, name: str, values: Mapping[str, str]) -> Body:
    data = {key: b64encode(value.encode()).decode() for key, value in values.items()}
    return SECRET.body(namespace, name, {"labels": LABELS}, data=data)


def value_in(body: Body | None, key: str) -> bytes | None:
    encoded = (body or {}).get("data", {}).get(key)
    return b64decode(encoded) if encoded else None


async def keep(kube: Kube, wanted: Body) -> None:
    """Applies a Secret unless it is already so."""
    live = await kube.get(SECRET, wanted["metadata"]["namespace"], wanted["metadata"]["name"])
    if live is None or live.get("data", {}) != wanted["data"]:
        await kube.apply(SECRET, wanted)


class Secrets:
    """One namespace's. Each is asked for again only when what we know of it has grown old."""

    def __init__(self, kube: Kube, namespace: str) -> None:
        self._kube = kube
        self._namespace = namespace
        self._given: dict[str, tuple[float, Values]] = {}
        self._may_exist = True  # whether ours may: an earlier operator could have made them
        self._found: dict[tuple[str, str | None], tuple[float, bytes | None]] = {}

    async def give(self, wanted: dict[str, Values]) -> None:
        self._may_exist = True
        for name, values in wanted.items():
            good_until, given = self._given.get(name, (0, None))
            if values != given or time.monotonic() > good_until:
                await keep(self._kube, secret(self._namespace, name, values))
                self._given[name] = time.monotonic() + RECHECK, values

    async def take_back(self) -> None:
        self._given.clear()
        for name in (ACCESS_SECRET, VIEW_SECRET, LOGIN_SECRET) if self._may_exist else ():
            await self._kube.delete(SECRET, self._namespace, name)
        self._may_exist = False

    async def exists(self, name: str) -> bool:
        return await self._look(name, None) is not None

    async def read(self, reference: KeyReference) -> bytes | None:
        return await self._look(reference.name, reference.key)

    async def _look(self, name: str, key: str | None) -> bytes | None:
        good_until, value = self._found.get((name, key), (0, None))
        if time.monotonic() > good_until:
            if key is None:
                value = b"" if await self._kube.exists(SECRET, self._namespace, name) else None
            else:
                value = value_in(await self._kube.get(SECRET, self._namespace, name), key)
            self._found[name, key] = time.monotonic() + (RECHECK_MISSING if value is None else RECHECK), value
        return value
