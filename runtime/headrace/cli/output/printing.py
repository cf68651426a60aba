"""What commands print: tables for people, JSON and YAML for scripts. Users' text stays text in all three."""

import io
import re
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from typing import Any

import click
import msgspec

from headrace.cli.options import Options
from headrace.language.json import dumps, loads

Item = dict[str, Any]
Columns = Callable[[Item], dict[str, object]]  # an item's cells, by header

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
    """A manifest or an argument is invalid."""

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
        click.echo(to_yaml(value))
    else:
        for_people()


def show_list(options: Options, items: list[Item], columns: Columns, *, empty: str) -> None:
    def for_people() -> None:
        if rows := [_row(options, item, columns) for item in items]:
            print_table(list(rows[0]), [list(row.values()) for row in rows])
        else:
            note(empty)

    show(options.output, items, for_people)


class LiveList:
    """A list that is printed as it grows: a table whose columns widen, JSON Lines, or YAML documents."""

    def __init__(self, options: Options, columns: Columns) -> None:
        self._options = options
        self._columns = columns
        self._widths: list[int] = []

    def add(self, items: list[Item]) -> None:
        if self._options.output == "table":
            self._add_rows([_row(self._options, item, self._columns) for item in items])
            return
        for item in items:
            click.echo(to_json(item) if self._options.output == "json" else f"---\n{to_yaml(item)}")

    def _add_rows(self, rows: list[dict[str, object]]) -> None:
        table = [list(map(_cell, row.values())) for row in rows]
        if table:
            self._widths = _print_rows(table if self._widths else [list(rows[0]), *table], self._widths)


def _row(options: Options, item: Item, columns: Columns) -> dict[str, object]:
    return {"NAMESPACE": item["namespace"]} | columns(item) if options.all_namespaces else columns(item)


def to_json(value: Any, indent: int = -1) -> str:
    text = msgspec.json.format(dumps(value), indent=indent).decode()
    return _UNSAFE_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def to_yaml(value: Any) -> str:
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
    text = io.StringIO()
    yaml.dump(loads(dumps(value)), text)
    return text.getvalue().rstrip()


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Columns as kubectl prints them."""
    _print_rows([list(headers), *(list(map(_cell, row)) for row in rows)], [])


def _print_rows(table: list[list[str]], least: list[int]) -> list[int]:
    needed = [max(map(_width, column)) for column in zip(*table, strict=True)]
    widths = list(map(max, needed, least or needed))
    padded = (
        [text + " " * (width - _width(text)) for text, width in zip(row, widths, strict=True)]
        for row in table
    )
    click.echo("\n".join("   ".join(row).rstrip() for row in padded))
    return widths


def _cell(value: object) -> str:
    return "-" if value is None or value == "" else safe(str(value))


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else not unicodedata.combining(c) for c in text)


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
