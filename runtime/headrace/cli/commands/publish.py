"""`headrace publish`."""

import asyncio
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING, Any

import click

from headrace.cli.options import parse_json
from headrace.cli.output.printing import Failed, note, progress, say, show, warn
from headrace.cli.output.words import count
from headrace.cli.remote import Remote, queue_argument, with_remote
from headrace.client import ApiError

if TYPE_CHECKING:
    from headrace.client import Client, Receipt


@click.command()
@queue_argument
@click.argument("message", metavar="[JSON]", required=False)
@click.option(
    "-f", "--file", type=click.File("rb"), help="JSON Lines, a message to a line; - is standard input."
)
@click.option("--delay", metavar="DURATION", help="Join the backlog only after this long, such as 10m.")
@click.option(
    "--key", metavar="TEMPLATE", help="Jobs with one key run in order, such as '{{message.customer}}'."
)
@click.option(
    "--id", metavar="TEMPLATE", help="A job with an id is stored once, such as '{{message.order}}'."
)
@with_remote
async def command(
    remote: Remote, queue: str, message: str | None, file: IO[bytes] | None, **placing: Any
) -> None:
    """Add messages to QUEUE. If a file has a bad line, nothing of it is stored.

    \b
      headrace publish orders '{"id": 1}'
      headrace publish orders -f orders.jsonl --id '{{message.id}}'
    """
    if message is not None and file is None:
        value = parse_json(message)
        receipts = [await (await remote.client()).publish(queue, value, **placing)]
    elif file is not None and message is None:
        with _rereadable(file) as source:
            receipts = await _publish_file(await remote.client(), queue, source, placing)
        if not receipts:
            warn("the file has no messages")
    else:
        raise click.UsageError("give either a message in JSON or -f FILE")

    duplicates = [receipt.id for receipt in receipts if receipt.duplicate]
    stored = len(receipts) - len(duplicates)

    def for_people() -> None:
        for job in duplicates:
            say(f"Duplicate, not stored again: {job}")
        which = f" as job {_name(receipts[0])}" if stored == len(receipts) == 1 else ""
        skipped = f"; {count(len(duplicates), 'duplicate')}" if duplicates else ""
        say(f"Stored {count(stored, 'message')} in {queue}{which}{skipped}")

    show(remote.output, {"stored": stored, "duplicates": len(duplicates), "jobs": receipts}, for_people)


def _name(receipt: "Receipt") -> str:
    return f"{receipt.id} ({receipt.ref})" if receipt.ref else receipt.id


async def _publish_file(
    client: "Client", queue: str, file: IO[bytes], placing: dict[str, Any]
) -> list["Receipt"]:
    start, size = file.tell(), file.seek(0, 2)

    def lines(advance: Callable[[int], None]) -> Iterator[bytes]:
        file.seek(start)
        while chunk := file.readlines(1 << 20):
            yield from (line.rstrip(b"\n") for line in chunk)
            advance(file.tell())

    # A long file takes many requests, so all of it is checked before the first is stored.
    with progress("Checking", size) as advance:
        async for _ in client.publish_lines(queue, lines(advance), check_only=True, **placing):
            pass
    receipts: list[Receipt] = []
    try:
        with progress("Publishing", size) as advance:
            async for batch in client.publish_lines(queue, lines(advance), **placing):
                receipts += batch
    except ApiError as error:
        rest = (
            "some after them may be; with --id, a file can be sent again" if error.transient else "no others"
        )
        raise Failed(f"{error}\nThe first {len(receipts):,} messages are stored, and {rest}.") from None
    except asyncio.CancelledError:
        note(f"The first {len(receipts):,} messages are stored, and some after them may be.")
        raise
    return receipts


@contextmanager
def _rereadable(file: IO[bytes]) -> Iterator[IO[bytes]]:
    if file.seekable():
        yield file
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(file, copy)
        copy.seek(0)
        yield copy
