"""A cluster whose CA has no keyUsage, as on older EKS and MicroK8s. Python 3.13 refuses one by default."""

import asyncio
import json

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from hack.cluster import Cluster
from headrace.client.cluster import open_cluster
from headrace_operator.kube.cache import Cache
from headrace_operator.kube.client import Kube
from headrace_operator.kube.watch import watch_during
from tests.support.namespace import Namespace
from tests.support.resources import queue


@pytest.fixture
def kubeconfig(control_plane, tmp_path):
    """It trusts the cluster's CA through a certificate that has the same name and key, and no keyUsage."""
    usual = x509.load_pem_x509_certificate(control_plane.authority.cert_pem.bytes())
    key = serialization.load_pem_private_key(control_plane.authority.private_key_pem.bytes(), None)
    times = usual.not_valid_before_utc, usual.not_valid_after_utc
    builder = x509.CertificateBuilder(usual.issuer, usual.subject, key.public_key(), 1, *times)
    lax = builder.add_extension(x509.BasicConstraints(True, None), critical=True).sign(key, hashes.SHA256())
    (tmp_path / "ca.crt").write_bytes(lax.public_bytes(serialization.Encoding.PEM))
    config = json.loads(control_plane.kubeconfig.read_text())
    config["clusters"][0]["cluster"]["certificate-authority"] = str(tmp_path / "ca.crt")
    (tmp_path / "config").write_text(json.dumps(config))
    return tmp_path / "config"


async def test_the_command_line_takes_it_as_kubectl_does(kubeconfig):
    async with open_cluster(str(kubeconfig)) as cluster:
        ours = await cluster.request("GET", "/version")

    assert ours == json.loads(Cluster(kubeconfig).kubectl("get", "--raw", "/version").stdout)


async def test_the_operator_reads_and_watches(control_plane, kubeconfig):
    namespace, changed = Namespace.create(control_plane), asyncio.Queue()
    namespace.apply(queue())

    async def see_the_queue():
        async with asyncio.timeout(60):
            while await changed.get() != namespace.name:
                pass

    kube, cache = await Kube.connect(kubeconfig), Cache(changed.put_nowait)
    try:
        assert await kube.namespace_uid(namespace.name)
        await watch_during(kube, cache, see_the_queue)
    finally:
        await kube.close()
        namespace.delete()
    assert list(cache.contents(namespace.name).queues) == ["orders"]
