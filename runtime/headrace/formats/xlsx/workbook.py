"""The sheets of a workbook, row by row. Only the texts that cells share are held in memory."""

import re
from collections.abc import Iterator
from datetime import datetime, time
from functools import cache, partial
from sys import getsizeof
from typing import IO, Any, NamedTuple
from xml.etree.ElementTree import Element

from headrace.formats.header import MAX_COLUMNS, Row
from headrace.formats.rows import FormatError
from headrace.formats.xlsx.archive import NO_WORKBOOK, Archive, local_name
from headrace.formats.xlsx.numbers import BUILT_IN_FORMATS, Style, number, style_for

MAX_SHARED = 512 << 20  # bytes of memory

_MAX_FORMATS = 4096  # Excel allows about 250.
_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")
_NO_TABLES = ("chartsheet", "dialogsheet", "xlMacrosheet", "xlIntlMacrosheet")
_USUAL_PARTS = [("sharedStrings", "xl/sharedStrings.xml"), ("styles", "xl/styles.xml")]
_TRUE = ("1", "true")


class NoResult(str):
    """A formula that has not been calculated."""


class Sheet(NamedTuple):
    name: str
    part: str
    is_visible: bool


class Workbook:
    def __init__(self, file: IO[bytes]) -> None:
        self._archive = archive = Archive(file)
        main = dict(archive.links("").values()).get("officeDocument", "xl/workbook.xml")
        if not main.endswith(".xml"):
            raise FormatError(NO_WORKBOOK)
        links = archive.links(main)
        self.sheets: list[Sheet] = []
        self.time_columns: set[int] = set()  # in which `rows` has met a date or a time in its sheet
        settings: dict[str, str] = {}
        for parent, element in archive.listing(main, depth=2):
            attributes = {local_name(name): value for name, value in element.items()}
            if element.tag.endswith(("main}workbookPr", "}calcPr")) and parent == "workbook":
                settings |= attributes
            elif parent == "sheets" and (link := links[attributes["id"]])[0] not in _NO_TABLES:
                is_visible = attributes.get("state", "visible") == "visible"
                self.sheets.append(Sheet(attributes["name"], link[1], is_visible))
        # Libraries such as XlsxWriter save 0 for every formula, and ask for a calculation on opening.
        self._placeholder = "0" if settings.get("fullCalcOnLoad") in _TRUE else None
        parts = {kind: name for kind, name in [*_USUAL_PARTS, *links.values()] if name in archive}
        self._texts = self._read_texts(parts["sharedStrings"]) if "sharedStrings" in parts else []
        from_1904 = settings.get("date1904") in _TRUE
        self._styles = self._read_styles(parts["styles"], from_1904) if "styles" in parts else {}

    def rows(self, sheet: Sheet) -> Iterator[Row]:
        """The rows that have a value, each from column A to its last one."""
        line = 0
        self.time_columns.clear()
        for parent, row in self._archive.elements(sheet.part, depth=2):
            if parent == "sheetData":
                above, line = line, int(row.get("r") or line + 1)
                if line <= above:
                    raise FormatError("the sheet's rows are out of order; save the workbook again")
                if cells := self._cells(row):
                    yield line, cells

    def _cells(self, row: Element) -> list[Any]:
        prefix = row.tag.removesuffix("row")
        value_tag, formula_tag, inline_tag = f"{prefix}v", f"{prefix}f", f"{prefix}is"
        styles, texts, placeholder = self._styles, self._texts, self._placeholder
        cells: list[Any] = []
        column = -1
        value: Any
        for cell in row:
            place, kind, stored = cell.get("r"), cell.get("t", "n"), cell.findtext(value_tag)
            column = _column(place.rstrip("0123456789")) if place else column + 1
            if not stored and kind == "inlineStr" and (inline := cell.find(inline_tag)) is not None:
                if not (value := _text(inline)):
                    continue
            elif (not stored or stored == placeholder) and _lacks_result(cell, formula_tag, kind, stored):
                value = NoResult(f"={cell.findtext(formula_tag)}")
            elif not stored:
                continue
            elif kind == "s":
                value = texts[int(stored)]
            elif kind != "n":
                value = _other(kind, stored)
                if kind == "d":
                    self.time_columns.add(column)
            elif style := styles.get(cell.get("s", "0")):
                value = style.convert(stored)
                if style.is_time:
                    self.time_columns.add(column)
            else:
                value = number(stored)
            if column == len(cells):
                cells.append(value)
            elif column < MAX_COLUMNS:
                cells += [None] * (column + 1 - len(cells))
                cells[column] = value
            else:
                raise FormatError(f"a row has more than {MAX_COLUMNS:,} columns; save the workbook again")
        return cells

    def _read_texts(self, part: str) -> list[str]:
        texts, size = [], 0
        for _, item in self._archive.elements(part, depth=1):
            texts.append(_text(item))
            size += getsizeof(texts[-1]) + 16
            if size > MAX_SHARED:
                raise FormatError(
                    f"the workbook's texts take more than {MAX_SHARED >> 20} MiB; save it as CSV"
                )
        return texts

    def _read_styles(self, part: str, from_1904: bool) -> dict[str, Style | None]:
        codes, used = dict(BUILT_IN_FORMATS), []
        for parent, element in self._archive.listing(part, depth=2):
            if parent == "numFmts":
                codes[int(element.attrib["numFmtId"])] = element.get("formatCode", "")
                if len(codes) > _MAX_FORMATS:
                    raise FormatError(
                        f"the workbook has over {_MAX_FORMATS:,} number formats; save it as CSV"
                    )
            elif parent == "cellXfs":
                used.append(int(element.get("numFmtId", "0")))
        style_of = cache(partial(style_for, from_1904=from_1904))
        return {str(style): style_of(codes[key]) for style, key in enumerate(used) if key in codes}


def _lacks_result(cell: Element, formula_tag: str, kind: str, stored: str | None) -> bool:
    """A formula whose result is empty text has the kind `str`."""
    return cell.find(formula_tag) is not None and (stored is None or kind not in ("str", "b", "s"))


@cache
def _column(letters: str) -> int:
    """From 0."""
    if not re.fullmatch("[A-Za-z]{1,3}", letters):
        raise ValueError
    place = 0
    for letter in letters.upper():
        place = 26 * place + ord(letter) - ord("A") + 1
    return place - 1


def _text(item: Element) -> str:
    """Joins the runs of a formatted text, without the phonetic guides of Japanese."""
    if len(item) == 1 and not len(item[0]):
        plain = item[0].text or ""
        return _unescaped(plain) if "_x" in plain else plain
    runs = (part for child in item if local_name(child.tag) in ("t", "r") for part in child.iter())
    return "".join(_unescaped(run.text or "") for run in runs if local_name(run.tag) == "t")


def _unescaped(stored: str) -> str:
    halves = _ESCAPE.sub(lambda found: chr(int(found[1], 16)), stored)
    return halves.encode("utf-16", "surrogatepass").decode("utf-16")


def _other(kind: str, stored: str) -> Any:
    if kind == "b":
        return stored in _TRUE
    if kind == "d" and "T" in stored and (moment := datetime.fromisoformat(stored)).time() == time():
        return moment.date().isoformat()
    return _unescaped(stored)
