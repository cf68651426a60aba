"""`headrace state`."""

import click

from headrace.cli.options import parse_assignment, parse_json
from headrace.cli.output.printing import note, print_table, show, to_json
from headrace.cli.remote import Remote, flow_argument, with_remote


@click.command()
@flow_argument
@click.option("--set", "assignment", metavar="STEP=JSON", help="Replace what a step remembers.")
@click.option("--reset", metavar="STEP", help="Forget it, so that the step reads everything again.")
@with_remote
async def command(remote: Remote, flow: str, assignment: str | None, reset: str | None) -> None:
    """Show or change what the steps of FLOW remember: cursors, and the files that they have seen.

    \b
      headrace state sync-customers -o json
      headrace state sync-customers --reset changed
    """
    if assignment and reset:
        raise click.UsageError("give --set or --reset, not both")
    client = await remote.client()
    if assignment:
        step, text = parse_assignment(assignment)
        await client.set_state(flow, step, parse_json(text))
    if reset:
        await client.reset_state(flow, reset)
    state = await client.state(flow)

    def for_people() -> None:
        if state:
            print_table(["STEP", "STATE"], [(step, to_json(value)) for step, value in state.items()])
        else:
            note(f"{flow} remembers nothing")

    show(remote.output, state, for_people)
