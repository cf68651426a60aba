import secrets
from collections.abc import AsyncIterator, Iterator

import pytest

from hack.nats import Nats
from headrace.broker.access import accounts, certificates
from headrace.broker.access.auth import Access, AccessSettings
from headrace.broker.access.keys import Keys
from headrace.broker.access.tenant import Tenant

SEED = "5eed" * 16


@pytest.fixture(scope="session")
def tls_nats(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    """A server that is set up, as the chart's is, from nothing but the operator's files."""
    folder, keys = tmp_path_factory.mktemp("nats"), Keys(SEED)
    nats = Nats(folder, accounts=True)
    auth = accounts.server_config(keys) + 'tls {cert_file: "tls.crt", key_file: "tls.key"}'
    for name, text in (certificates.server_files(keys, ["127.0.0.1"]) | {"auth.conf": auth}).items():
        (folder / name).write_text(text)
    with nats:
        yield nats.url.replace("nats://", "tls://")


@pytest.fixture
async def access(tls_nats: str) -> AsyncIterator[Access]:
    opened = await Access.open(AccessSettings(nats_url=tls_nats), SEED, "test")
    await opened.directory.prepare(1)
    yield opened
    await opened.close()


@pytest.fixture
async def tenant(access: Access) -> Tenant:
    return await access.admit(f"shop-{secrets.token_hex(4)}", secrets.token_hex(8))
