"""Workbooks with XML that no library would write."""

import io
import zipfile
from functools import cache

import xlsxwriter

SHEET, TEXTS = "xl/worksheets/sheet1.xml", "xl/sharedStrings.xml"
NAMESPACE = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"


@cache
def ordinary_parts() -> dict[str, str]:
    with xlsxwriter.Workbook(saved := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["id", "day", "code", "span", "sum", "flag"])
        sheet.write_row(1, 0, ["a", None, None, None, "=1+1", True])
        for column, code in enumerate(["yyyy-mm-dd", "[<=99999]00000;00000-0000", "[h]:mm"], 1):
            sheet.write_column(1, column, [46418, 1.5], book.add_format({"num_format": code}))
    with zipfile.ZipFile(saved) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist() if "theme" not in name}


def workbook_with(parts: dict[str, str]) -> bytes:
    with zipfile.ZipFile(saved := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in (ordinary_parts() | parts).items():
            archive.writestr(name, content.encode(errors="surrogatepass"))
    return saved.getvalue()


def sheet_of(rows: str, before: str = "") -> str:
    return f'<worksheet xmlns="{NAMESPACE}">{before}<sheetData>{rows}</sheetData></worksheet>'


def texts_of(*texts: str) -> str:
    items = "".join(f"<si><t>{text}</t></si>" for text in texts)
    return f'<sst xmlns="{NAMESPACE}" uniqueCount="4000000000">{items}</sst>'
