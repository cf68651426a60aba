"""`headrace test`."""

from pathlib import Path
from typing import Any

import click

from headrace.cli.options import Options, input_option, param_option, pass_options
from headrace.cli.output.records import finish_with


@click.command("test")
@click.argument("flow", required=False)
@click.option(
    "-f",
    "--filename",
    "files",
    type=click.Path(),
    multiple=True,
    help="Run a flow from this manifest or folder, with the Secrets in it. May be repeated.",
)
@input_option
@param_option
@click.option(
    "--sample",
    type=click.IntRange(0),
    default=100,
    metavar="N",
    help="Messages to show per step. Default: 100.",
)
@click.option("--dry-run", is_flag=True, help="Show what outputs would do, and change nothing.")
@click.option(
    "--state",
    type=click.Path(dir_okay=False, path_type=Path),
    help="With -f: keep cursors and seen files in this file from one test to the next.",
)
@pass_options
def command(
    options: Options,
    flow: str | None,
    files: tuple[str, ...],
    input: Any,
    params: dict[str, str],
    sample: int,
    dry_run: bool,
    state: Path | None,
) -> None:
    """Run a flow at once and show what each step emits.

    With -f it runs here, with no cluster. Without, the deployed FLOW runs in one of its pods, unqueued.
    `publish` is shown, not sent; other outputs do act, unless you add --dry-run.
    """
    # Imported late: the local and the remote run each need libraries that are slow to load.
    if files:
        from headrace.cli.commands.local_run import try_files

        finish_with(options.output, try_files(files, flow, input, params, sample, dry_run, state))
    elif flow and not state:
        from headrace.cli.commands.remote_run import try_deployed

        finish_with(options.output, try_deployed(options, flow, input, params, sample, dry_run))
    else:
        raise click.UsageError("--state needs -f" if flow else "name a deployed FLOW, or a manifest with -f")
