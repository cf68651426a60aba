"""The cache, whatever the order in which news arrives."""

from headrace_operator.kube.cache import Cache
from headrace_operator.kube.client import QUEUE, Kube
from tests.support.namespace import Namespace
from tests.support.resources import queue, stored


def test_only_an_edit_asks_for_a_pass_and_an_old_version_is_ignored():
    asked = []
    cache = Cache(asked.append)
    first = stored(queue(workers=1))
    for body in (first, stored(queue(workers=1) | {"status": {"phase": "Waiting"}}), first):
        cache.put(QUEUE, body)
    assert (asked, cache.contents("shop").queues["orders"].status) == (["shop"], {"phase": "Waiting"})
    cache.put(QUEUE, stored(queue(workers=2), generation=2))
    assert (asked, cache.contents("shop").queues["orders"].spec.workers) == (["shop", "shop"], 2)


def test_the_answer_to_a_write_does_not_bring_back_what_was_deleted():
    cache = Cache(lambda _: None)
    cache.put(QUEUE, stored(queue()))
    cache.remove(QUEUE, "shop", "orders", "uid-of-orders")
    cache.put_unless_deleted(QUEUE, stored(queue()))
    assert cache.namespaces() == set()


async def test_a_resync_notices_a_deletion_that_no_watch_told_of(control_plane):
    namespace, cache = Namespace.create(control_plane), Cache(lambda _: None)
    kube = await Kube.connect(control_plane.kubeconfig)
    for name in ("kept", "gone"):
        namespace.apply(queue(name))
    await cache.resync(kube)
    assert cache.contents(namespace.name).queues.keys() == {"kept", "gone"}
    namespace.kubectl("delete", "queue", "gone")
    await cache.resync(kube)
    assert cache.contents(namespace.name).queues.keys() == {"kept"}
    await kube.close()
