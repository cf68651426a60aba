"""`headrace cancel`."""

import click

from headrace.cli.output.printing import say, show
from headrace.cli.remote import Remote, queue_argument, with_remote


@click.command()
@queue_argument
@click.argument("job", metavar="ID|REF")
@with_remote
async def command(remote: Remote, queue: str, job: str) -> None:
    """Remove one job from QUEUE, and stop it if it is running."""
    await (await remote.client()).cancel(queue, job)
    show(remote.output, {"cancelled": job}, lambda: say(f"Cancelled job {job}"))
