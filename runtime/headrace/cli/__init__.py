"""The `headrace` command. A command's module is imported only when that command is called."""

import atexit
import gc
from importlib import import_module
from typing import Any

import click
from click.shell_completion import CompletionItem

from headrace.cli.options import Options, common_options, refuse_repeats

# Each command is `command` in the module of its name, under commands/.
SECTIONS = {
    "Write flows": {
        "validate": "Check manifests, with no cluster",
        "test": "Run a flow at once and show what each step emits",
        "console": "Open the web console",
    },
    "Add jobs": {
        "publish": "Add messages to a queue",
        "start": "Queue a run of a flow",
    },
    "Look": {
        "queues": "List queues with their counts",
        "jobs": "Show a queue's jobs, taking none",
        "journal": "Show attempts",
        "doctor": "Say what is wrong with an install or a queue",
    },
    "Manage": {
        "pause": "Stop a queue from starting jobs",
        "resume": "Let a paused queue go on",
        "purge": "Remove a queue's jobs",
        "cancel": "Remove or stop one job",
        "redrive": "Queue dead jobs again, or move jobs",
        "state": "Show or change what a flow remembers",
        "rotate": "Replace a token",
    },
    "Set up": {
        "completion": "Print a shell's completion script",
    },
}
SUMMARIES = {name: summary for section in SECTIONS.values() for name, summary in section.items()}

# Modules and rows make no reference cycles, so frequent garbage collections would only waste time.
_ALLOCATIONS_PER_COLLECTION = 100_000


class Commands(click.Group):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Runs as the whole process."""
        gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)
        atexit.register(gc.freeze)  # Collecting at exit would take a sixth of a command's time.
        return self.main(*args, **kwargs)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(SUMMARIES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in SUMMARIES and cmd_name not in self.commands:
            command = import_module(f"headrace.cli.commands.{cmd_name}").command
            refuse_repeats(command)
            command.params.extend(common_options())
            self.add_command(command, cmd_name)
        return self.commands.get(cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{name:10}", summary) for name, summary in section.items()])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        names = (name for name in SUMMARIES if name.startswith(incomplete))
        commands = [CompletionItem(name, help=SUMMARIES[name]) for name in names]
        return commands + click.Command.shell_complete(self, ctx, incomplete)


@click.group(cls=Commands, params=common_options(), context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="headrace", message="headrace %(version)s")
@click.pass_context
def main(ctx: click.Context) -> None:
    """Job queues and data flows on Kubernetes.

    Exit status: 0 done, 1 failed or refused, 2 wrong call or invalid manifest.
    """
    ctx.ensure_object(Options)
