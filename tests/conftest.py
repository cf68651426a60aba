import os
from collections.abc import Iterator

import pytest

from hack.sandbox.control_plane import ControlPlane
from hack.sandbox.sandbox import Sandbox
from tests.support.namespace import Namespace

CLUSTER_FIXTURES = ("sandbox", "control_plane")


@pytest.fixture(scope="session")
def control_plane() -> Iterator[ControlPlane]:
    with ControlPlane() as running:
        yield running


@pytest.fixture(scope="session")
def sandbox() -> Iterator[Sandbox]:
    with Sandbox() as running:
        yield running


@pytest.fixture
def namespace(sandbox: Sandbox) -> Iterator[Namespace]:
    created = Namespace.create(sandbox)
    yield created
    created.delete()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """Keeps the tests of one cluster in one xdist worker, so that it is started once.

    A module with a cluster of its own overrides the fixture and names its own group.
    """
    for item in items:
        used = [name for name in CLUSTER_FIXTURES if name in getattr(item, "fixturenames", ())]
        if used and not item.get_closest_marker("xdist_group"):
            item.add_marker(pytest.mark.xdist_group(used[0]))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item: pytest.Item):
    report = yield
    if report.failed and (sandbox := getattr(item, "funcargs", {}).get("sandbox")):
        report.sections.extend(sandbox.recent_logs().items())
    if report.skipped and os.environ.get("CI") and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"A skipped test fails in CI. {report.longrepr[-1]}"
    return report
