"""`headrace jobs`."""

from functools import partial
from typing import Any

import click

from headrace.cli.output.paging import Page, read_pages
from headrace.cli.output.printing import note, show_list, to_json
from headrace.cli.output.words import ago, shorten
from headrace.cli.remote import Remote, queue_argument, with_remote

STATES = ("waiting", "running", "delayed", "blocked", "dead")


@click.command()
@queue_argument
@click.option(
    "--state",
    "states",
    type=click.Choice(STATES, case_sensitive=False),
    multiple=True,
    help="May be repeated. Default: every state.",
)
@click.option("--where", metavar="CEL", help="Only jobs for which this holds, such as 'message.total > 100'.")
@click.option("--contains", metavar="TEXT", help="Only jobs with this in their message, id or key.")
@click.option("--limit", type=click.IntRange(1), default=50, show_default=True, help="The most to show.")
@with_remote
async def command(remote: Remote, queue: str, states: tuple[str, ...], limit: int, **filters: Any) -> None:
    """Show the jobs of QUEUE, their messages, and why they are not starting. None is taken.

    \b
      headrace jobs orders --state dead -o json
      headrace jobs orders --where 'message.customer == "c-17"'
    """
    search = partial((await remote.client()).jobs, queue, **filters)
    pages: list[Page] = []
    jobs: list[dict[str, Any]] = []
    unread = list(dict.fromkeys(states or [None]))
    while unread and len(jobs) < limit:
        pages += await read_pages(partial(search, state=unread.pop(0)), "jobs", limit - len(jobs))
        jobs = [job for page in pages for job in page["jobs"]]
    show_list(remote.options, jobs, _columns, empty="No jobs found")
    if not jobs and (where_error := next(filter(None, (page["whereError"] for page in pages)), None)):
        note(f"--where could not be evaluated for {where_error}")
    if (unread or pages[-1]["next"]) and remote.output == "table":
        note(f"These are the first {limit:,}; raise --limit to see further")


def _columns(job: dict[str, Any]) -> dict[str, object]:
    reason = None if job["state"] == "dead" else job["reason"]  # The state says it, and the error is long.
    return {
        "ID": job["id"],
        "REF": job["ref"],
        "STATE": job["state"],
        "FLOW": job["flow"],
        "KEY": job["key"],
        "ATTEMPT": job["attempt"],
        "QUEUED": ago(job["queuedAt"]),
        "DUE": ago(job["dueAt"]),
        "MESSAGE": shorten(to_json(job["message"]), 50),
        "REASON": shorten("; ".join(filter(None, (reason, job["error"]))), 160),
    }
