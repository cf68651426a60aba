"""What commands print: tables for people, JSON and YAML for scripts. Users' text stays text in all three."""

import re
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

import click
import msgspec

from headrace.language.json import dumps, loads

# Characters that a terminal would obey rather than show: controls, line breaks and changes of direction.
_BEYOND_ASCII = "\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069"
_UNSAFE_IN_JSON = re.compile(f"[{_BEYOND_ASCII}]")
_UNSAFE = re.compile(f"[\x00-\x1f{_BEYOND_ASCII}\ud800-\udfff]")
_YAML_WORD = re.compile(r"(?!(y|n|yes|no|on|off|true|false|null)\Z)[a-z][\w.-]*", re.ASCII | re.IGNORECASE)


class Failed(click.ClickException):
    """The command failed or was refused."""

    def format_message(self) -> str:
        return "\n".join(map(safe, self.message.splitlines()))


class Invalid(Failed):
    """A manifest is invalid."""

    exit_code = 2


def safe(text: str) -> str:
    """The text on one line, with each control character spelled out."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def say(text: str) -> None:
    click.echo(safe(text))


def note(text: str) -> None:
    """A remark for the person, kept out of what a script reads."""
    click.echo(safe(text), err=True)


def warn(text: str) -> None:
    note(f"Warning: {text}")


def show(output: str, value: Any, for_people: Callable[[], object]) -> None:
    """Prints the value in the format that `-o` asked for."""
    if output == "json":
        click.echo(to_json(value, indent=2))
    elif output == "yaml":
        _print_yaml(loads(dumps(value)))
    else:
        for_people()


def to_json(value: Any, indent: int = -1) -> str:
    text = msgspec.json.format(dumps(value), indent=indent).decode()
    return _UNSAFE_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def _print_yaml(value: Any) -> None:
    from ruamel.yaml import YAML
    from ruamel.yaml.representer import SafeRepresenter

    class Representer(SafeRepresenter):
        """Writes scalars so that YAML 1.1 and 1.2 read the same."""

        def text(self, text: str) -> Any:
            style = None if _YAML_WORD.fullmatch(text) else '"'
            return self.represent_scalar("tag:yaml.org,2002:str", text, style)

        def number(self, number: Decimal) -> Any:
            return self.represent_scalar("tag:yaml.org,2002:float", dumps(number).decode())

    Representer.add_representer(str, Representer.text)
    Representer.add_multi_representer(Decimal, Representer.number)
    yaml = YAML(typ="safe", pure=True)
    yaml.Representer = Representer
    yaml.default_flow_style = False
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.width = sys.maxsize
    yaml.dump(value, sys.stdout)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Columns as kubectl prints them."""
    table = [list(headers), *(list(map(cell, row)) for row in rows)]
    widths = [max(map(_width, column)) for column in zip(*table, strict=True)]
    click.echo("\n".join(aligned(row, widths) for row in table))


def cell(value: object) -> str:
    return "-" if value is None or value == "" else safe(str(value))


def aligned(cells: Sequence[str], widths: Sequence[int]) -> str:
    padded = (text + " " * (width - _width(text)) for text, width in zip(cells, widths, strict=True))
    return "   ".join(padded).rstrip()


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else not unicodedata.combining(c) for c in text)


def shorten(text: str, length: int = 80) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def span(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60), ("s", 1)):
        if seconds >= 2 * size:
            return f"{int(seconds // size)}{unit}"
    return f"{seconds * 1000:.0f}ms"


def ago(time: str | None) -> str | None:
    """An ISO 8601 time, as `5m ago` or `in 2h`."""
    if time is None:
        return None
    seconds = (datetime.now(UTC) - datetime.fromisoformat(time)).total_seconds()
    length = span(abs(seconds)) if abs(seconds) >= 2 else f"{abs(seconds):.0f}s"
    return f"{length} ago" if seconds >= 0 else f"in {length}"


@contextmanager
def progress(label: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """A bar for long work, on a terminal only. Call what it yields with the amount done so far."""
    if not sys.stderr.isatty():
        yield lambda _done: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    amount = "{task.percentage:.0f}%" if total else "{task.completed:,}"
    columns = TextColumn("{task.description}", markup=False), BarColumn(), amount, TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(safe(label), total=total)
        yield lambda done: bar.update(task, completed=done)
