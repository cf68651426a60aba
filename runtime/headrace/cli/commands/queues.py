"""`headrace queues`."""

from typing import Any

import click

from headrace.cli.commands.jobs import STATES
from headrace.cli.output.printing import show_list
from headrace.cli.output.words import ago
from headrace.cli.remote import Remote, with_remote


@click.command()
@click.option("--group", metavar="NAME", help="Only the queues of this group.")
@click.option("--search", metavar="TEXT", default="", help="Only queues with this in their name or group.")
@with_remote
async def command(remote: Remote, group: str | None, search: str) -> None:
    """List queues. The counts are those of their status, at most a few seconds old."""
    resources = await (await remote.cluster()).items("queues", await remote.scope())
    queues = [
        queue
        for queue in map(_describe, resources)
        if group in (None, queue["group"])
        and any(search.casefold() in (queue[field] or "").casefold() for field in ("name", "group"))
    ]
    show_list(remote.options, queues, _columns, empty="No queues found")


def _describe(resource: dict[str, Any]) -> dict[str, Any]:
    metadata, status = resource["metadata"], resource.get("status", {})
    return {
        "namespace": metadata["namespace"],
        "name": metadata["name"],
        "phase": status.get("phase"),
        "group": resource.get("spec", {}).get("group"),
        "consumer": status.get("consumer"),
        "jobs": {state: status.get("jobs", {}).get(state, 0) for state in STATES},
        "createdAt": metadata["creationTimestamp"],
        "updatedAt": status.get("updatedAt"),
    }


def _columns(queue: dict[str, Any]) -> dict[str, object]:
    return {
        "NAME": queue["name"],
        "PHASE": queue["phase"],
        "GROUP": queue["group"],
        **{state.upper(): queue["jobs"][state] for state in STATES},
        "CREATED": ago(queue["createdAt"]),
        "UPDATED": ago(queue["updatedAt"]),
    }
