"""The procedures of docs/install.md and docs/backup.md, each with jobs stored."""

import pytest

from tests.support.install import deploy, numbers, post_to, publish_numbers
from tests.support.namespace import Namespace

BY_NUMBER = ("--id", "{{message.number}}")
MAINTENANCE, THREE_SERVERS = "maintenance=true", "nats.replicas=3"


def store_jobs(namespace, receiver):
    deploy(namespace, post_to(receiver.url(namespace.name)), paused=True)
    publish_numbers(namespace, 100, *BY_NUMBER)


def assert_they_run_once_and_their_ids_are_known(namespace, receiver):
    deploy(namespace, post_to(receiver.url(namespace.name)), paused=False)
    receiver.bodies(namespace.name, at_least=100)
    publish_numbers(namespace, 2, *BY_NUMBER, first=99)
    assert numbers(receiver.bodies(namespace.name, at_least=101)) == list(range(101))


def test_jobs_and_tokens_outlive_an_uninstall(release, namespace, receiver):
    store_jobs(namespace, receiver)
    tokens = namespace.secret("headrace-access")

    release.uninstall()
    release.install()

    assert_they_run_once_and_their_ids_are_known(namespace, receiver)
    assert namespace.secret("headrace-access") == tokens


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_backup_is_restored_where_volumes_and_namespace_are_new(release, namespace, receiver):
    store_jobs(namespace, receiver)
    secrets = release.home.kubectl("get", "secret", "headrace-seed", "headrace-nats-auth", "-o=yaml").stdout
    archive = release.administer("backup")
    release.erase()
    namespace.kubectl("delete", "queue", "work", "--cascade=foreground")  # Or the next line takes minutes.
    release.cluster.kubectl("delete", "namespace", namespace.name)

    Namespace.create(release.cluster, release.home.name).kubectl("create", "-f-", input=secrets)
    release.install(MAINTENANCE)
    release.administer("restore", input=archive)
    Namespace.create(release.cluster, namespace.name)
    release.administer("tenants", "adopt", namespace.name)
    release.install()

    assert_they_run_once_and_their_ids_are_known(namespace, receiver)


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_one_server_becomes_three(release, namespace, receiver, request):
    request.addfinalizer(release.reset)
    store_jobs(namespace, receiver)
    tokens = namespace.secret("headrace-access")

    release.install(MAINTENANCE)
    archive = release.administer("backup")
    release.home.kubectl("delete", "statefulset", "headrace-nats")
    release.install(MAINTENANCE, THREE_SERVERS)
    release.administer("restore", input=archive)
    release.install(THREE_SERVERS)
    release.home.kubectl("delete", "pod", "headrace-nats-0")

    assert_they_run_once_and_their_ids_are_known(namespace, receiver)
    assert namespace.secret("headrace-access") == tokens
