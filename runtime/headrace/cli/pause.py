"""`headrace pause`."""

import click

from headrace.cli.pausing import set_paused, timeout_option
from headrace.cli.remote import Remote, queue_argument, with_remote


@click.command()
@queue_argument
@timeout_option
@with_remote
async def command(remote: Remote, queue: str, timeout: float) -> None:
    """Set spec.paused of QUEUE, and return once no further job can start. New jobs are still stored."""
    await set_paused(remote, queue, True, timeout)
