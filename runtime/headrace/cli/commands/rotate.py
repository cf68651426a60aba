"""`headrace rotate`."""

import asyncio

import click

from headrace.cli.output.printing import Failed, say, show
from headrace.cli.remote import Remote, with_remote

PATIENCE = 60


@click.command()
@click.argument("key")
@click.option(
    "--grace",
    metavar="DURATION",
    default="1h",
    show_default=True,
    help="How long the old token stays good; 0s for one that has leaked.",
)
@with_remote
async def command(remote: Remote, key: str, grace: str) -> None:
    """Replace a token. KEY is publish, manage, view or webhook.FLOW.

    The new token is put in its Secret, and is not printed.
    """
    from headrace.client.cluster import ACCESS_SECRET, TOKENS, VIEW_SECRET  # slow to import

    cluster, client = await remote.cluster(), await remote.client()
    secret, entry = (VIEW_SECRET, TOKENS[VIEW_SECRET]) if key == "view" else (ACCESS_SECRET, key)

    async def token() -> str | None:
        return (await cluster.secret(client.namespace, secret)).get(entry)

    old = await token()
    await client.rotate(key, grace)
    try:
        async with asyncio.timeout(PATIENCE):
            while await token() == old:
                await asyncio.sleep(0.2)
    except TimeoutError:
        raise Failed(
            f"the token is replaced, but the operator has yet to put it in Secret {secret}"
        ) from None
    text = f"Secret {secret} has a new {key} token; the old one stays good for {grace}"
    show(remote.output, {"key": key, "secret": secret, "grace": grace}, lambda: say(text))
