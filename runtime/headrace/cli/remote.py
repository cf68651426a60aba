"""What commands that talk to a cluster share."""

import asyncio
import functools
import os
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Any, TypeVar

import click

from headrace.cli.options import Options, pass_options
from headrace.cli.output.printing import Failed, Invalid
from headrace.client import ApiError

if TYPE_CHECKING:
    from headrace.client import Client
    from headrace.client.cluster import Cluster

T = TypeVar("T")


class Remote:
    """The cluster and the gateway that the flags point at, each opened when first needed."""

    def __init__(self, options: Options, stack: AsyncExitStack) -> None:
        self.options = options
        self.output = options.output
        self._stack = stack
        self._cluster: Cluster | None = None

    async def cluster(self) -> "Cluster":
        from headrace.client.cluster import open_cluster  # slow to import

        if self._cluster is None:
            opening = open_cluster(self.options.kubeconfig, self.options.context)
            self._cluster = await self._stack.enter_async_context(opening)
        return self._cluster

    async def namespace(self) -> str:
        if self.options.all_namespaces:
            raise click.UsageError("this command works in one namespace: use -n, not -A")
        return self.options.namespace or (await self.cluster()).namespace

    async def scope(self) -> str | None:
        """The namespace to list in, or None for all."""
        return None if self.options.all_namespaces else await self.namespace()

    async def tenants(self) -> list[str]:
        """The namespace to look in; with -A, each that has a Queue."""
        if namespace := await self.scope():
            return [namespace]
        queues = await (await self.cluster()).items("queues", None)
        return sorted({queue["metadata"]["namespace"] for queue in queues})

    async def client(self, namespace: str | None = None) -> "Client":
        """A client for the cluster's gateway. With no cluster, it uses the gateway in the environment."""
        from headrace.client import Client  # slow to import

        url, token = os.environ.get("HEADRACE_URL"), os.environ.get("HEADRACE_TOKEN")
        if url and token and not (self._cluster or self.options.context or self.options.kubeconfig):
            if not self.options.namespace:
                raise click.UsageError("with HEADRACE_URL, name the token's namespace with -n")
            client = Client(url, namespace=self.options.namespace, token=token, patience=10)
            return await self._stack.enter_async_context(client)
        namespace = namespace or await self.namespace()
        return await (await self.cluster()).gateway(namespace)


def run_remotely(options: Options, work: Callable[[Remote], Awaitable[T]]) -> T:
    async def run() -> T:
        async with AsyncExitStack() as stack:
            return await work(Remote(options, stack))

    try:
        return asyncio.run(run())
    except ApiError as error:
        raise (Invalid if error.reason == "BadArgument" else Failed)(str(error)) from None


def with_remote(command: Callable[..., Awaitable[None]]) -> Callable[..., None]:
    """Makes a click command of a coroutine whose first argument is a Remote."""

    @pass_options
    @functools.wraps(command)
    def call(options: Options, /, **arguments: Any) -> None:
        run_remotely(options, lambda remote: command(remote, **arguments))

    return call


def names_of(plural: str) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    """Completes the names of queues or flows."""

    async def names(remote: Remote) -> list[str]:
        items = await (await remote.cluster()).items(plural, await remote.namespace())
        return [item["metadata"]["name"] for item in items]

    def complete(ctx: click.Context, _: click.Parameter, prefix: str) -> list[str]:
        try:
            return [
                name for name in run_remotely(ctx.ensure_object(Options), names) if name.startswith(prefix)
            ]
        except click.ClickException:
            return []

    return complete


queue_argument = click.argument("queue", shell_complete=names_of("queues"))
flow_argument = click.argument("flow", shell_complete=names_of("flows"))
