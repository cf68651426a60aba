"""These tests take the cluster in KUBECONFIG, install Headrace on it, and erase it afterwards."""

import json
import os
from pathlib import Path

import pytest

from hack.cluster import Cluster
from tests.support.install import Receiver, Release
from tests.support.namespace import Namespace

FIGURES = pytest.StashKey[dict[str, str]]()


@pytest.fixture(scope="session")
def cluster():
    if "KUBECONFIG" not in os.environ:
        pytest.exit("Set KUBECONFIG to a cluster that is there to be tested on; see docs/development.md.", 2)
    cluster = Cluster(Path(os.environ["KUBECONFIG"]))
    found = cluster.kubectl("get", "clusterrole/headrace-operator", "--ignore-not-found", "-o", "json").stdout
    home = found and json.loads(found)["metadata"].get("annotations", {}).get(
        "meta.helm.sh/release-namespace"
    )
    if found and home != Release(cluster).home.name:
        pytest.exit("This cluster already runs Headrace. Uninstall it, or use another cluster.", 2)
    return cluster


@pytest.fixture(scope="session")
def release(cluster, receiver):
    """After the receiver, whose pod shows at once whether the cluster has the image."""
    release = Release(cluster)
    release.reset()
    yield release
    release.erase()


@pytest.fixture(scope="session")
def receiver(cluster):
    home = Namespace.create(cluster)
    yield Receiver(home)
    home.delete()


@pytest.fixture
def new_namespace(release):
    made = []

    def create():
        made.append(Namespace.create(release.cluster))
        return made[-1]

    yield create
    for namespace in made:
        namespace.delete()


@pytest.fixture
def namespace(new_namespace):
    return new_namespace()


@pytest.fixture
def figures(pytestconfig):
    """Measurements to print at the end. They depend on the machine, so no test asserts them."""
    return pytestconfig.stash.setdefault(FIGURES, {})


def pytest_terminal_summary(terminalreporter, config):
    for what, figure in config.stash.get(FIGURES, {}).items():
        terminalreporter.write_line(f"{figure:>10}  {what}")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and (cluster := item.funcargs.get("cluster")):
        home = Release(cluster).home
        logs = home.kubectl(
            "logs", "-l", "app.kubernetes.io/name=headrace", "--prefix", "--tail=15", check=False
        )
        report.sections.append(("pods", cluster.kubectl("get", "pods", "-A", check=False).stdout))
        report.sections.append(("logs", logs.stdout))
    return report
