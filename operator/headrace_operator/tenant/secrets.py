"""The Secrets that the operator gives a namespace, and its checks of the Secrets that flows name."""

import time
from base64 import b64decode, b64encode
from collections.abc import Mapping

from headrace.broker.access import tokens
from headrace.broker.access.keys import Keys
from headrace.broker.access.tenant import Tenant
from headrace.broker.access.tokens import ACCESS_SECRET, VIEW_SECRET, Role
from headrace.broker.nats.connection import Login
from headrace_operator.kube.client import SECRET, Body, Kube, KubeError
from headrace_operator.kube.kstatus import Condition, Problems, reconciling, stalled
from headrace_operator.kube.resources import SeenFlow
from headrace_operator.settings import Settings
from headrace_operator.tenant import rotations
from headrace_operator.workloads.deployment import LABELS, LOGIN_SECRET

Values = dict[str, str]

# The operator may not watch Secrets, so it looks again after so many seconds.
RECHECK = 15.0
RECHECK_MISSING = 1.5


def values_for(
    keys: Keys, tenant: Tenant, login: Login, flows: Mapping[str, SeenFlow], settings: Settings
) -> dict[str, Values]:
    """The values of a namespace's Secrets, by name."""
    # From the unvalidated spec, so that an invalid flow keeps its token.
    webhooks = [name for name, flow in flows.items() if "webhook" in flow.written.get("trigger", {})]
    gateway = {"url": settings.gateway_url, "service": f"{settings.namespace}/headrace-gateway:80"}
    names = [Role.PUBLISH.value, Role.MANAGE.value, *map(tokens.webhook_key, webhooks)]
    files = {"jwt": login.jwt, "seed": login.seed, "ca.crt": login.ca}
    return {
        **rotations.record(tenant),  # First: a token is handed out only once the old one cannot return.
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


async def differs(kube: Kube, wanted: Body) -> bool:
    live = await kube.get(SECRET, wanted["metadata"]["namespace"], wanted["metadata"]["name"])
    return live is None or live.get("data", {}) != wanted["data"]


def missing_secret(name: str, key: str | None = None) -> Condition:
    """Not Stalled, since resources may arrive in any order."""
    lacking = f"Secret {name!r} with the key {key!r}" if key else f"Secret {name!r}"
    return reconciling(
        "SecretMissing", f"there is no {lacking} in this namespace; create it, and the flow goes on"
    )


class Secrets:
    """The Secrets of one namespace. Each is cached, and read again after RECHECK seconds."""

    def __init__(self, kube: Kube, namespace: str) -> None:
        self._kube = kube
        self._namespace = namespace
        self._written: dict[str, tuple[float, Values]] = {}
        self._may_exist = True  # An earlier operator may have made our Secrets.
        self._found: dict[tuple[str, str | None], tuple[float, bytes | None]] = {}

    async def ensure(self, uid: str, wanted: dict[str, Values]) -> Condition | None:
        """Returns the refusal, if the API server has one, such as from a ResourceQuota."""
        self._may_exist = True
        for name, values in wanted.items():
            good_until, given = self._written.get(name, (0, None))
            if values != given or time.monotonic() > good_until:
                try:
                    await self._apply(uid, secret(self._namespace, name, values))
                except KubeError as error:
                    if not error.final:
                        raise
                    return stalled("SecretRefused", str(error))
                self._written[name] = time.monotonic() + RECHECK, values
        return None

    async def delete_all(self) -> None:
        self._written.clear()
        for name in (ACCESS_SECRET, VIEW_SECRET, LOGIN_SECRET) if self._may_exist else ():
            await self._kube.delete(SECRET, self._namespace, name)
        self._may_exist = False

    async def check(self, flows: Mapping[str, SeenFlow]) -> tuple[Problems, dict[str, bytes]]:
        """The flows that lack a Secret, and the keys with which the others' webhooks are verified."""
        problems, signing_keys = {}, {}
        for name, flow in flows.items():
            if flow.webhook and flow.webhook.verify:
                reference = flow.webhook.verify.secret_key_ref
                if key := await self._lookup(reference.name, reference.key):
                    signing_keys[name] = key
                else:
                    problems[name] = missing_secret(reference.name, reference.key)
            for connection in sorted(flow.spec.connections) if flow.spec else ():
                if await self._lookup(connection, None) is None:
                    problems[name] = missing_secret(connection)
        return problems, signing_keys

    async def _apply(self, uid: str, wanted: Body) -> None:
        """Checks the UID, so that a namespace that was made again never gets the old one's keys."""
        if await differs(self._kube, wanted) and await self._kube.namespace_uid(self._namespace) == uid:
            await self._kube.apply(SECRET, wanted)

    async def _lookup(self, name: str, key: str | None) -> bytes | None:
        """Returns a key's value, or None. With no key, it returns b'' if the Secret exists."""
        good_until, value = self._found.get((name, key), (0, None))
        if time.monotonic() > good_until:
            if key is None:
                value = b"" if await self._kube.exists(SECRET, self._namespace, name) else None
            else:
                value = value_in(await self._kube.get(SECRET, self._namespace, name), key)
            self._found[name, key] = time.monotonic() + (RECHECK_MISSING if value is None else RECHECK), value
        return value
