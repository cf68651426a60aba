"""The root seed, on a real API server."""

import pytest

from headrace_operator.kube.client import Kube, KubeError
from headrace_operator.settings import Settings
from headrace_operator.tenant.bootstrap import NATS_SECRET, SEED_SECRET, bootstrap
from tests.support.namespace import Namespace


async def test_a_deleted_seed_is_put_back_by_an_operator_that_knows_it_and_never_replaced(control_plane):
    kube, home = await Kube.connect(control_plane.kubeconfig), Namespace.create(control_plane)
    settings = Settings(namespace=home.name, pod="a", image="a", gateway_url="a", nats_url="nats://nats")
    seed = await bootstrap(kube, settings)
    accounts = home.secret(NATS_SECRET)
    home.kubectl("delete", "secret", SEED_SECRET)

    with pytest.raises(KubeError, match="restore it from a backup"):
        await bootstrap(kube, settings)
    await bootstrap(kube, settings, seed)

    assert (home.secret(SEED_SECRET), home.secret(NATS_SECRET)) == ({"seed": seed}, accounts)
    await kube.close()
