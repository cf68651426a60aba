"""`headrace console`."""

import asyncio
import signal
import webbrowser
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from headrace.cli.output.printing import Failed
from headrace.cli.remote import Remote, with_remote
from headrace.console.file import FileWorkspace
from headrace.console.server import USUAL_PORT, listen, serve
from headrace.console.workspace import Workspace


@click.command("console")
@click.option(
    "-f",
    "--file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Edit and test this manifest file, with no cluster. A missing one is made at the first save.",
)
@click.option(
    "--port", type=click.IntRange(0, 65535), help=f"Default: {USUAL_PORT}, or any if that is taken."
)
@click.option("--no-browser", is_flag=True, help="Print the address without opening it.")
@with_remote
async def command(remote: Remote, file: Path | None, port: int | None, no_browser: bool) -> None:
    """Serve the web console on this computer, acting with your own kubeconfig."""
    workspace = FileWorkspace(file) if file else await _cluster_workspace(remote)
    try:
        listener = listen(port)
    except OSError as error:
        raise Failed(f"cannot listen on port {port}: {error.strerror}; choose another with --port") from None

    loop, stopped = asyncio.get_running_loop(), asyncio.Event()
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: loop.call_soon_threadsafe(stopped.set))
    async with serve(workspace, listener) as address:
        click.echo(address)
        click.echo("Whoever has this address acts as you. Press Ctrl+C to stop.", err=True)
        with ExitStack() as stack:
            if not no_browser:
                await asyncio.to_thread(webbrowser.open, stack.enter_context(_private_link(address)))
            await stopped.wait()


@contextmanager
def _private_link(address: str) -> Iterator[str]:
    """Writes a private file that redirects to the address, since other users can see a browser's argv."""
    with TemporaryDirectory(prefix="headrace-console-") as folder:
        page = Path(folder, "open.html")
        page.write_text(f'<!doctype html><meta http-equiv="refresh" content="0; url={address}">')
        yield page.as_uri()


async def _cluster_workspace(remote: Remote) -> Workspace:
    from headrace.console.cluster import ClusterWorkspace  # slow to import

    return ClusterWorkspace(await remote.cluster(), await remote.namespace())
