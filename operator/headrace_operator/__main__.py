"""`python -m headrace_operator` runs the operator; its subcommands are for an administrator."""

import sys
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AsyncExitStack
from typing import Any, TypeVar

import click
import uvloop

from headrace.broker import logs
from headrace.broker.access.auth import Access
from headrace.broker.backup.archive import restore, save
from headrace.broker.errors import BrokerError
from headrace_operator.admin import TenantAdmin
from headrace_operator.kube.client import Kube, KubeError
from headrace_operator.service import Operator
from headrace_operator.settings import Settings
from headrace_operator.tenant.bootstrap import read_seed

T = TypeVar("T")


@click.group(invoke_without_command=True)
@click.pass_context
def main(context: click.Context) -> None:
    """Runs the operator, with the settings in its HEADRACE_* variables."""
    logs.setup("WARNING" if context.invoked_subcommand else "INFO")
    if context.invoked_subcommand is None:
        _run(_operate(Settings()))


@main.group()
def tenants() -> None:
    """The jobs that deleted namespaces left behind."""


@tenants.command("list")
def list_() -> None:
    """Shows each namespace's accounts."""
    click.echo(_administer(lambda kube, access: TenantAdmin(kube, access).table()))


@tenants.command()
@click.argument("namespace")
@click.argument("account", required=False)
def adopt(namespace: str, account: str | None) -> None:
    """Gives a namespace the jobs of an earlier one of its name. Its present jobs are left behind in turn."""
    click.echo(_administer(lambda kube, access: TenantAdmin(kube, access).adopt(namespace, account)))


@tenants.command()
@click.argument("namespace")
@click.argument("account", required=False)
@click.confirmation_option(prompt="Delete these jobs, their journal and their flows' state for good?")
def drop(namespace: str, account: str | None) -> None:
    """Deletes all that a deleted namespace stored."""
    click.echo(_administer(lambda kube, access: TenantAdmin(kube, access).drop(namespace, account)))


@main.command()
def backup() -> None:
    """Writes all that NATS holds to standard output, as a tar archive."""
    contents = _administer(lambda _, access: save(access, sys.stdout.buffer))
    click.echo(f"saved {contents}", err=True)


@main.command("restore")
def restore_backup() -> None:
    """Reads a backup from standard input into an empty NATS."""
    archive = sys.stdin.buffer
    try:
        contents = _administer(lambda _, access: restore(access, archive, Settings().nats_replicas))
    finally:
        while not archive.isatty() and archive.read(1 << 20):
            pass  # `kubectl exec` does not return while input is left unread.
    click.echo(f"restored {contents}", err=True)


async def _operate(settings: Settings) -> None:
    kube = await Kube.connect(settings.kubeconfig)
    try:
        await Operator(settings, kube).run()
    finally:
        await kube.close()


def _administer(action: Callable[[Kube, Access], Awaitable[T]]) -> T:
    async def run(settings: Settings) -> T:
        async with AsyncExitStack() as stack:
            kube = await Kube.connect(settings.kubeconfig)
            stack.push_async_callback(kube.close)
            access = Access(settings, await read_seed(kube, settings), "headrace-administrator")
            stack.push_async_callback(access.close)
            return await action(kube, access)

    return _run(run(Settings()))


def _run(work: Coroutine[Any, Any, T]) -> T:
    try:
        return uvloop.run(work)
    except (BrokerError, KubeError) as error:
        raise click.ClickException(str(error)) from error


if __name__ == "__main__":
    main()
