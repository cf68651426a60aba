"""`headrace validate`."""

from collections.abc import Sequence

import click

from headrace.cli.options import Options, pass_options
from headrace.cli.output.printing import Invalid, say, show, warn
from headrace.cli.output.words import count
from headrace.spec.manifests import Manifests, load

FILES_HELP = "A manifest, a folder of them, or - for standard input. May be repeated."


def read(files: Sequence[str]) -> Manifests:
    try:
        return load(files)
    except OSError as error:
        raise Invalid(f"cannot read {error.filename}: {error.strerror}") from None


def report(manifests: Manifests) -> None:
    """Prints the warnings, and ends the command if there are errors."""
    for warning in manifests.warnings:
        warn(str(warning))
    if manifests.errors:
        raise Invalid("\n".join(map(str, manifests.errors)))


@click.command("validate")
@click.option("-f", "--filename", "files", type=click.Path(), multiple=True, required=True, help=FILES_HELP)
@click.option("--strict", is_flag=True, help="Take warnings for errors.")
@pass_options
def command(options: Options, files: tuple[str, ...], strict: bool) -> None:
    """Check Queues and Flows as a cluster would, and warn of likely mistakes."""
    manifests = read(files)
    if not (manifests.queues or manifests.flows or manifests.errors):
        raise Invalid(f"there is no Queue or Flow in {', '.join(files)}")
    if strict:
        manifests.errors, manifests.warnings = sorted(manifests.errors + manifests.warnings), []

    def for_people() -> None:
        report(manifests)
        say(f"Valid: {count(len(manifests.queues), 'Queue')} and {count(len(manifests.flows), 'Flow')}")

    outcome = {
        "valid": not manifests.errors,
        "errors": [finding._asdict() for finding in manifests.errors],
        "warnings": [finding._asdict() for finding in manifests.warnings],
    }
    show(options.output, outcome, for_people)
    if manifests.errors:
        raise click.exceptions.Exit(Invalid.exit_code)
