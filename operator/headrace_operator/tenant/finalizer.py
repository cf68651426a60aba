"""Only a Queue with `deletionPolicy: Delete` has a finalizer, so no other can hold up its namespace."""

from headrace.spec.names import GROUP
from headrace_operator.context import Context
from headrace_operator.kube.client import QUEUE, KubeError
from headrace_operator.kube.resources import SeenQueue

FINALIZER = f"{GROUP}/delete-jobs"


def deletes_jobs(queue: SeenQueue) -> bool:
    """Reads the unvalidated spec, so that the policy also holds when another field is invalid."""
    return queue.written.get("deletionPolicy") == "Delete"


def needs_toggle(queue: SeenQueue) -> bool:
    if FINALIZER in queue.finalizers:
        return not deletes_jobs(queue)
    return deletes_jobs(queue) and not queue.deleting


def awaits_deletion(queue: SeenQueue) -> bool:
    return queue.deleting and deletes_jobs(queue) and FINALIZER in queue.finalizers


async def toggle(context: Context, queue: SeenQueue) -> None:
    """Adds or removes it. If the Queue has changed meanwhile, that is left to the next pass."""
    others = [each for each in queue.finalizers if each != FINALIZER]
    finalizers = others if FINALIZER in queue.finalizers else [*others, FINALIZER]
    change = {"metadata": {"resourceVersion": str(queue.version), "finalizers": finalizers}}
    try:
        written = await context.kube.patch(QUEUE, queue.namespace, queue.name, change)
    except KubeError as error:
        if error.status != 409:
            raise
    else:
        context.cache.put_unless_deleted(QUEUE, written)
