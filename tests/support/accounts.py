"""A NATS with an account for each namespace, as the chart's has."""

from contextlib import asynccontextmanager

from hack.nats import Nats
from headrace.broker.access import accounts
from headrace.broker.access.auth import Access, AccessSettings
from headrace.broker.access.keys import Keys, new_seed

SEED = new_seed()


@asynccontextmanager
async def empty_nats(folder, servers=1, **settings):
    folder.mkdir()
    (folder / "auth.conf").write_text(accounts.server_config(Keys(SEED)))
    with Nats(folder, servers, accounts=True, **settings) as nats:
        access = Access(AccessSettings(nats_url=nats.url), SEED, "test")
        yield access
        await access.close()
