"""The Secrets that NATS and the gateway wait for. They have no owner, so they outlive an uninstall."""

from contextlib import suppress
from urllib.parse import urlsplit

from headrace.broker.access import accounts, certificates
from headrace.broker.access.keys import Keys, new_seed
from headrace_operator.kube.client import SECRET, Kube, KubeError
from headrace_operator.settings import Settings
from headrace_operator.tenant.secrets import differs, secret, value_in

SEED_SECRET = "headrace-seed"
NATS_SECRET = "headrace-nats-auth"


async def bootstrap(kube: Kube, settings: Settings, known: str | None = None) -> str:
    """Returns the root seed. Safe to run concurrently. A deleted seed is restored from `known`."""
    in_use = await kube.exists(SECRET, settings.namespace, NATS_SECRET)  # First, because it is made last.
    if not await kube.exists(SECRET, settings.namespace, SEED_SECRET):
        if in_use and not known:
            raise KubeError(
                404,
                f"Secret {settings.namespace}/{SEED_SECRET} is gone, and all keys and tokens come from it; "
                f"restore it from a backup, or to start afresh delete {NATS_SECRET} and the volumes of NATS",
            )
        made = secret(settings.namespace, SEED_SECRET, {"seed": known or new_seed()}) | {"immutable": True}
        with suppress(KubeError):  # Another operator may have been first. The read below decides.
            await kube.create(SECRET, made)
    seed = await read_seed(kube, settings)
    # An external NATS does not read this one, but it still shows that the seed has been in use.
    keys, hosts = Keys(seed), [urlsplit(url).hostname or url for url in settings.nats_url.split(",")]
    files = certificates.server_files(keys, [*hosts, *settings.nats_hosts])
    wanted = secret(settings.namespace, NATS_SECRET, files | {"auth.conf": accounts.server_config(keys)})
    if await differs(kube, wanted):
        await kube.apply(SECRET, wanted)
    return seed


async def read_seed(kube: Kube, settings: Settings) -> str:
    seed = value_in(await kube.get(SECRET, settings.namespace, SEED_SECRET), "seed")
    if seed is None:
        raise KubeError(
            404, f"Secret {settings.namespace}/{SEED_SECRET} has no key 'seed', or could not be made"
        )
    return seed.decode()
