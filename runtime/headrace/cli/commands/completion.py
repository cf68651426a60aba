"""`headrace completion`."""

import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@click.command()
@click.argument("shell", type=click.Choice(list(_SHELLS)))
@click.pass_context
def command(ctx: click.Context, shell: str) -> None:
    """Print a script that completes commands, options, and the names of queues and flows.

    \b
      source <(headrace completion bash)
      headrace completion fish | source
    """
    click.echo(_SHELLS[shell](ctx.find_root().command, {}, "headrace", "_HEADRACE_COMPLETE").source())
