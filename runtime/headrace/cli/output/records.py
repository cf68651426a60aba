"""Run records, for people."""

from datetime import datetime
from typing import Any

import click

from headrace.cli.output.printing import print_table, say, show, to_json
from headrace.cli.output.words import span
from headrace.language.json import dumps, loads

_COUNTS = ("name", "state", "in", "out", "errors")
_HEADINGS = {"badMessages": "bad messages", "shown": "shown, not sent"}


def finish_with(output: str, record: Any) -> None:
    """Shows one run, and exits with 1 unless it completed."""
    plain = loads(dumps(record))
    show(output, plain, lambda: print_record(plain))
    if plain["outcome"] != "Completed":
        raise click.exceptions.Exit(1)


def print_record(record: dict[str, Any]) -> None:
    for step in record["steps"]:
        for heading, entries in step.items():
            if heading not in _COUNTS and entries:
                _print_detail(f"{step['name']}: {_HEADINGS.get(heading, heading)}", heading, entries)
    if record["steps"]:
        rows = [[step[column] for column in _COUNTS] for step in record["steps"]]
        print_table(["STEP", "STATE", "IN", "OUT", "ERRORS"], rows)
        say("")
    say(f"{record['outcome']} in {took(record)} (job {record['job']}, attempt {record['attempt']})")
    for line in (record["error"] or "").splitlines():
        say(line)


def _print_detail(title: str, heading: str, entries: Any) -> None:
    if isinstance(entries, list):
        say(title)
        for entry in entries:
            say(f"  {entry if heading == 'logs' else to_json(entry)}")
    else:
        say(f"{title} {to_json(entries)}")
    say("")


def took(record: dict[str, Any]) -> str:
    started, finished = (datetime.fromisoformat(record[time]) for time in ("startedAt", "finishedAt"))
    return span((finished - started).total_seconds())
