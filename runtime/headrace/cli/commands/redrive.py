"""`headrace redrive`."""

import click

from headrace.cli.output.printing import Failed, note, progress, say, show
from headrace.cli.output.words import count
from headrace.cli.remote import Remote, names_of, queue_argument, with_remote


@click.command()
@queue_argument
@click.argument("ids", metavar="[ID|REF]...", nargs=-1)
@click.option("--all", is_flag=True, help="Every one.")
@click.option(
    "--where", metavar="CEL", help="Those for which this holds, such as 'message.country == \"DE\"'."
)
@click.option("--to", metavar="QUEUE", shell_complete=names_of("queues"), help="Move them to this queue.")
@with_remote
async def command(
    remote: Remote, queue: str, ids: tuple[str, ...], all: bool, where: str | None, to: str | None
) -> None:
    """Queue the dead jobs of QUEUE again, and retry its blocked ones in place.

    With --to, dead, blocked and waiting jobs are moved instead, as from an error queue.

    \b
      headrace redrive orders --all
      headrace redrive rejected --all --to orders
    """
    if [bool(ids), all, where is not None].count(True) != 1:
        raise click.UsageError("choose the jobs in one way: by ID, with --all or with --where")
    client = await remote.client()
    with progress("Redriving") as advance:
        moved = await client.redrive(queue, ids, all=all, where=where, to=to, progress=advance)
    text = f"Moved {count(moved, 'job')} to {to}" if to else f"Queued {count(moved, 'job')} again"
    show(remote.output, {"redriven": moved}, lambda: say(text))
    if where and not moved:
        note(f"--where chose no job; `headrace jobs {queue}` with the same --where says if it is at fault")
    if (missing := len(set(ids)) - moved) > 0:
        states = "dead, blocked or waiting" if to else "dead or blocked"
        raise Failed(f"{missing} of the ids name no {states} job of {queue}; see `headrace jobs {queue}`")
