"""Fixtures for tests on bare NATS. A folder's conftest.py imports those that it needs."""

import pytest

from hack.nats import Nats
from tests.support.receiver import Receiver
from tests.support.rig import Rig


@pytest.fixture(scope="session")
def nats(tmp_path_factory):
    with Nats(tmp_path_factory.mktemp("nats")) as running:
        yield running


@pytest.fixture
async def rig(nats, tmp_path):
    async with Rig(nats, tmp_path) as built:
        yield built
        show_logs(built)
        await built.store.drop()


@pytest.fixture
async def lone_rig(tmp_path):
    """A rig with a server of its own, which the test may kill."""
    with Nats(tmp_path, sync="always") as nats:
        async with Rig(nats, tmp_path) as built:
            yield built
            show_logs(built)


@pytest.fixture
async def receiver():
    async with Receiver() as running:
        yield running


def show_logs(rig):
    """pytest prints them if the test has failed."""
    for log in sorted(rig.folder.glob("*.log")):
        print(log.name, log.read_text()[-5000:], sep="\n")
