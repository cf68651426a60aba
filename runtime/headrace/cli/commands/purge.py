"""`headrace purge`."""

import sys

import click

from headrace.cli.output.printing import Failed, progress, safe, say, show
from headrace.cli.output.words import count
from headrace.cli.remote import Remote, queue_argument, with_remote


@click.command()
@queue_argument
@click.option(
    "--state",
    "states",
    type=click.Choice(["waiting", "delayed", "blocked", "dead"], case_sensitive=False),
    multiple=True,
    default=["waiting", "delayed"],
    help="Which jobs; may be repeated. Default: waiting and delayed.",
)
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
@with_remote
async def command(remote: Remote, queue: str, states: tuple[str, ...], yes: bool) -> None:
    """Remove jobs from QUEUE for good. Running jobs finish."""
    client = await remote.client()
    if not yes:
        counts = (await client.queue(queue))["jobs"]
        which = " and ".join(f"{counts[state]:,} {state}" for state in states)
        question = f"Remove the {which} jobs of {queue} in namespace {client.namespace} for good? [y/N] "
        click.echo(safe(question), nl=False, err=True)
        answer = sys.stdin.readline()
        if not (answer and sys.stdin.isatty()):
            click.echo(err=True)  # No terminal has echoed the end of the line.
        if answer.strip().lower() not in ("y", "yes"):
            raise Failed("nothing was removed; answer y, or pass --yes")
    with progress("Purging"):
        purged = await client.purge(queue, states)
    show(remote.output, {"purged": purged}, lambda: say(f"Removed {count(purged, 'job')} from {queue}"))
