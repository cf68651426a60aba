import pytest

from tests.support.fixtures import receiver as receiver
from tests.support.gateway import new_team, running_gateway


@pytest.fixture(scope="session")
def gateway(tmp_path_factory):
    with running_gateway(tmp_path_factory.mktemp("gateway")) as running:
        yield running


@pytest.fixture
async def team(gateway):
    async with new_team(gateway) as created:
        yield created
