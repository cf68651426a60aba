"""`headrace journal`."""

import asyncio
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from headrace.cli.output.paging import PAGE_LIMIT, read_pages
from headrace.cli.output.printing import LiveList, say, show_list
from headrace.cli.output.records import print_record, took
from headrace.cli.output.words import shorten
from headrace.cli.remote import Remote, names_of, with_remote
from headrace.spec.runs import Outcome

if TYPE_CHECKING:
    from headrace.client import Client

Record = dict[str, Any]


@click.command()
@click.option("--queue", metavar="NAME", shell_complete=names_of("queues"), help="Only this queue's.")
@click.option("--flow", metavar="NAME", shell_complete=names_of("flows"), help="Only this flow's.")
@click.option("--job", metavar="ID|REF", help="Only this job's, with its steps, bad messages and log lines.")
@click.option("--outcome", type=click.Choice([outcome.value for outcome in Outcome], case_sensitive=False))
@click.option("--since", metavar="DURATION", help="How far back to look, such as 2h; or an ISO 8601 time.")
@click.option(
    "--limit", type=click.IntRange(0), default=50, show_default=True, help="How many of the newest."
)
@click.option("--follow", is_flag=True, help="Go on printing attempts as they end.")
@with_remote
async def command(remote: Remote, limit: int, follow: bool, **filters: str | None) -> None:
    """Show attempts, newest first. With --follow they come oldest first, and JSON has one to a line.

    \b
      headrace journal --flow import-orders --outcome Failed --since 1d
    """
    clients = [await remote.client(namespace) for namespace in await remote.tenants()]
    if follow:
        live = LiveList(remote.options, _columns)
        await asyncio.gather(*(_follow(remote, client, limit, filters, live) for client in clients))
        return
    records: list[Record] = []
    for client in clients:
        for page in await read_pages(partial(client.journal, **filters), "records", limit):
            records += _placed(remote, client, page["records"])
    records.sort(key=lambda record: datetime.fromisoformat(record["finishedAt"]), reverse=True)
    if filters["job"] and records and remote.output == "table":
        for record in reversed(records[:limit]):
            say(_heading(record))
            print_record(record)
            click.echo()
    else:
        show_list(remote.options, records[:limit], _columns, empty="No attempts found")


async def _follow(
    remote: Remote, client: "Client", limit: int, filters: dict[str, str | None], live: LiveList
) -> None:
    async for records in client.follow(**filters, last=min(limit, PAGE_LIMIT)):
        live.add(_placed(remote, client, records))


def _placed(remote: Remote, client: "Client", records: list[Record]) -> list[Record]:
    if remote.options.all_namespaces:
        return [{"namespace": client.namespace} | record for record in records]
    return records


def _finished(record: Record) -> str:
    return f"{datetime.fromisoformat(record['finishedAt']).astimezone():%Y-%m-%d %H:%M:%S}"


def _heading(record: Record) -> str:
    """Tells attempts apart: jobs can share an id, and a redrive counts from attempt 1 again."""
    names = ", ".join(f"{field} {record[field]}" for field in ("queue", "flow") if record.get(field))
    ref = f" ({record['ref']})" if record.get("ref") else ""
    return f"--- {_finished(record)}, {names}{ref}"


def _columns(record: Record) -> dict[str, object]:
    return {
        "FINISHED": _finished(record),
        "QUEUE": record["queue"],
        "FLOW": record["flow"],
        "JOB": record["job"],
        "ATTEMPT": record["attempt"],
        "OUTCOME": record["outcome"],
        "TOOK": took(record),
        "ERROR": shorten(record["error"] or "", 160),
    }
