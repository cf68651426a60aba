"""Each file format, read into JSON Lines and written from it."""

import csv
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain as joined
from pathlib import Path
from typing import NamedTuple

import xlsxwriter
from python_calamine import CalamineWorkbook

from benchmarks.wide.case import Case, Task, chain
from benchmarks.wide.rows import WRITE, Row, orders, read, take_output, write
from benchmarks.wide.shapes import SHAPES, shaped

Rows = Iterable[Row]
Source = Callable[[int], Path]

_FOLDED = {"True": "true", "False": "false"}  # The module csv spells them as Python does.


def _read_csv(path: Path) -> Rows:
    with path.open(newline="", encoding="utf-8-sig") as file:
        yield from csv.DictReader(file)


def _write_csv(rows: Rows, path: Path) -> None:
    first = next(rest := iter(rows))
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, first)
        writer.writeheader()
        writer.writerows(joined([first], rest))


def _read_json(path: Path) -> Rows:
    return json.loads(path.read_text())


def _write_json(rows: Rows, path: Path) -> None:
    path.write_text(json.dumps(list(rows)))


def _read_xlsx(path: Path) -> Rows:
    book = CalamineWorkbook.from_path(path)
    names = next(rows := book.get_sheet_by_index(0, load_merged_cells=False).iter_rows())
    return (dict(zip(names, cells, strict=True)) for cells in rows)


def _write_xlsx(rows: Rows, path: Path) -> None:
    with xlsxwriter.Workbook(path, {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        for line, row in enumerate(rows, 1):
            if line == 1:
                sheet.write_row(0, 0, row)
            sheet.write_row(line, 0, row.values())


class Format(NamedTuple):
    name: str
    read: Callable[[Path], Rows]
    write: Callable[[Rows, Path], None]

    @contextmanager
    def reading(self, count: int, source: Source = orders) -> Iterator[Task]:
        async def plain() -> None:
            write(self.read(path))

        self.write(read(source(count)), path := Path(f"in.{self.name}"))
        yield Task(chain(readFile={"path": str(path)}, writeFile=WRITE), plain, take_output)

    @contextmanager
    def writing(self, count: int, source: Source = orders) -> Iterator[Task]:
        async def plain() -> None:
            self.write(read(rows), path)

        def collect() -> list[Row]:
            written = [{name: _FOLDED.get(str(v), v) for name, v in row.items()} for row in self.read(path)]
            path.unlink()
            return written

        rows, path = source(count), Path(f"out.{self.name}")
        yield Task(chain(readFile={"path": str(rows)}, writeFile={"path": str(path)}), plain, collect)


_CSV = Format("csv", _read_csv, _write_csv)
_JSON = Format("json", _read_json, _write_json)
_XLSX = Format("xlsx", _read_xlsx, _write_xlsx)

CASES = [
    Case("jsonl", "json", 20_000, Format("jsonl", read, write).reading),
    Case("read-csv", "csv", 20_000, _CSV.reading),
    Case("write-csv", "csv", 20_000, _CSV.writing),
    Case("read-json", "json", 20_000, _JSON.reading),
    Case("write-json", "json", 20_000, _JSON.writing),
    Case("read-xlsx", "calamine", 3_000, _XLSX.reading),
    Case("write-xlsx", "XlsxWriter", 3_000, _XLSX.writing),
    *(
        Case(f"{name}-{shape.name}", library, shape.large, partial(prepare, source=partial(shaped, shape)))
        for name, library, prepare in [
            ("read-csv", "csv", _CSV.reading),
            ("write-csv", "csv", _CSV.writing),
            ("read-json", "json", _JSON.reading),
        ]
        for shape in SHAPES
    ),
]
