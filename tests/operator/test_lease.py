"""The Lease on a real API server, with the time passed in."""

import asyncio

import pytest

from headrace_operator.kube.client import Kube
from headrace_operator.kube.lease import DURATION, Lease
from tests.support.namespace import Namespace


@pytest.fixture
async def leases(control_plane):
    kube, namespace = await Kube.connect(control_plane.kubeconfig), Namespace.create(control_plane)
    yield [Lease(kube, namespace.name, holder) for holder in ("a", "b", "c")]
    await kube.close()


async def test_of_those_who_claim_at_once_one_wins(leases):
    assert sum(await asyncio.gather(*(lease.claim(0) for lease in leases))) == 1


async def test_a_standby_takes_over_only_when_renewals_have_stopped(leases):
    leader, standby, _ = leases
    for now in range(0, 100, 10):
        assert await leader.claim(now)
        assert not await standby.claim(now)
    assert not await standby.claim(90 + DURATION)
    assert await standby.claim(91 + DURATION)
    assert not await leader.claim(91 + DURATION)


async def test_a_released_lease_is_free_at_once_and_only_its_holder_can_release_it(leases):
    leader, standby, third = leases
    assert await leader.claim(0)
    await standby.release()
    assert not await third.claim(0)
    await leader.release()
    assert await standby.claim(0)
