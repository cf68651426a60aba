"""What `pause` and `resume` share."""

import asyncio
from typing import Any

import click

from headrace.cli.output.printing import Failed, say, show, warn
from headrace.cli.remote import Remote, queue_argument, with_remote
from headrace.language.json import loads

# Field managers that put back what is in Git.
_GITOPS = {"kustomize-controller": "Flux", "helm-controller": "Flux", "argocd": "Argo CD", "helm": "Helm"}
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def pausing_command(paused: bool, help: str) -> click.Command:
    @click.command(help=help)
    @queue_argument
    @click.option("--timeout", type=click.FloatRange(0), default=60, help="Seconds to wait. Default: 60.")
    @with_remote
    async def command(remote: Remote, queue: str, timeout: float) -> None:
        await _set_paused(remote, queue, paused, timeout)

    return command


async def _set_paused(remote: Remote, queue: str, paused: bool, timeout: float) -> None:
    cluster, namespace = await remote.cluster(), await remote.namespace()
    if tool := gitops_owner(await cluster.get("queues", namespace, queue)):
        warn(f"{tool} sets spec.paused of {queue} and will put it back; take the field out of the manifest")
    changed = await cluster.patch("queues", namespace, queue, {"spec": {"paused": paused}})
    client = await remote.client()
    try:
        async with asyncio.timeout(timeout):
            while not await client.in_force(queue, changed["metadata"]["generation"]):
                await asyncio.sleep(0.1)
    except TimeoutError:
        raise Failed(
            f"spec.paused of {queue} is set, but not in force after {timeout:g}s; try `headrace doctor`"
        ) from None
    text = f"Paused {queue}: running jobs finish, and no other starts" if paused else f"Resumed {queue}"
    show(remote.output, {"queue": queue, "paused": paused}, lambda: say(text))


def gitops_owner(queue: dict[str, Any]) -> str | None:
    """The tool whose manifest sets `spec.paused`, if one does."""
    metadata = queue["metadata"]
    # A client-side apply also owns defaulted fields, so look at the manifest that it last applied.
    applied = metadata.get("annotations", {}).get(_LAST_APPLIED)
    if applied and "paused" not in (loads(applied).get("spec") or {}):
        return None
    for entry in metadata.get("managedFields", []):
        if "f:paused" in entry.get("fieldsV1", {}).get("f:spec", {}):
            for manager, tool in _GITOPS.items():
                if entry.get("manager", "").startswith(manager):
                    return tool
    return None
