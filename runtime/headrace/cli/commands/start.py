"""`headrace start`."""

from typing import Any

import click

from headrace.cli.options import input_option, param_option
from headrace.cli.output.printing import note, say, show
from headrace.cli.output.records import finish_with
from headrace.cli.remote import Remote, flow_argument, with_remote


@click.command()
@flow_argument
@input_option
@param_option
@click.option("--wait", is_flag=True, help="Show how the run ends, after any restarts; exit 1 if it fails.")
@with_remote
async def command(remote: Remote, flow: str, input: Any, params: dict[str, str], wait: bool) -> None:
    """Queue a run of FLOW.

    \b
      headrace start import-orders --param vat=0.07 --wait
    """
    client = await remote.client()
    receipt = await client.start(flow, input, params=params)
    queued = f"Queued job {receipt.id} of {flow}"
    if wait:
        note(f"{queued}; waiting for it to end")
        finish_with(remote.output, await client.wait(flow, receipt.ref or receipt.id, since="1m"))
    else:
        show(remote.output, receipt, lambda: say(queued))
