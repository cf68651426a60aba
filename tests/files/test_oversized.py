"""With 1 GiB of memory and a minute of CPU, a small file that claims much is read or refused."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.workbooks import SHEET, TEXTS, sheet_of, texts_of, workbook_with

HEADRACE = Path(sys.executable).with_name("headrace")
HEAD = "apiVersion: headrace.dev/v1alpha1\nkind: Flow\nmetadata: {name: copy}\nspec:\n  queue: q\n"
COPY = HEAD + "  steps: [{name: read, readFile: {path: %s}}, {name: write, writeFile: {path: out.jsonl}}]\n"
NAME, LONG = '<c t="s"><v>0</v></c>', '<c t="s"><v>1</v></c>'
HEADER = f"<row>{NAME}</row>"
FAR = '<row r="1048576"><c r="XFD1048576"><v>1</v></c></row>'
ENTITIES = '<!DOCTYPE a [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;&a;">]>'


def capped(folder: Path, flow: str) -> tuple[int, str]:
    (folder / "flow.yaml").write_text(flow)
    command = ["prlimit", f"--data={1 << 30}", "--cpu=60", HEADRACE, "test", "-f", "flow.yaml"]
    ended = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert "Traceback" not in ended.stderr
    return ended.returncode, " ".join((ended.stdout + ended.stderr).split())


@pytest.mark.parametrize(
    ("dimension", "rows", "last"),
    [
        ("A1:XFD1048576", "<row><c><v>1</v></c></row>", {"a": 1}),
        ("A1:B2", FAR, {"a": None, "column_16384": 1}),
    ],
    ids=["too large", "too small"],
)
def test_a_false_dimension_does_not_matter(tmp_path, dimension, rows, last):
    sheet = sheet_of(HEADER + rows, f'<dimension ref="{dimension}"/>')
    (tmp_path / "in.xlsx").write_bytes(workbook_with({SHEET: sheet, TEXTS: texts_of("a")}))
    status, output = capped(tmp_path, COPY % "in.xlsx")
    assert status == 0, output
    assert json.loads((tmp_path / "out.jsonl").read_text()) == last


SHEETS = {
    "a long text in every row": (lambda: sheet_of(HEADER + f"<row>{LONG}</row>" * 100_000), "MiB of text"),
    "a long text all along a row": (lambda: sheet_of(f"{HEADER}<row>{LONG * 16_000}</row>"), "MiB of text"),
    "empty cells": (lambda: sheet_of(f"<row>{'<c/>' * 1000}</row>" * 20_000), "far more than its size"),
    "one endless row": (lambda: sheet_of("<row>" + '<c a=""/>' * 5_000_000), "takes more"),
    "nesting": (lambda: sheet_of("<a>" * 5_000_000), "takes more"),
    "entities": (lambda: ENTITIES + sheet_of(HEADER), "entities"),
}


@pytest.mark.parametrize("case", SHEETS)
def test_a_small_workbook_that_unfolds_is_refused(tmp_path, case):
    sheet, cause = SHEETS[case]
    (tmp_path / "in.xlsx").write_bytes(workbook_with({SHEET: sheet(), TEXTS: texts_of("a", "x" * 32_000)}))
    status, output = capped(tmp_path, COPY % "in.xlsx")
    assert (status, cause in output) == (1, True), output


def test_a_row_of_millions_of_cells_is_refused(tmp_path):
    (tmp_path / "in.csv").write_text("a,b\n" + "ab," * 10_000_000)
    status, output = capped(tmp_path, COPY % "in.csv")
    assert (status, "more than 16,384 columns" in output) == (1, True), output


def test_a_manifest_whose_aliases_repeat_a_long_text_is_refused(tmp_path):
    parameters = f"  parameters: {{a: &a {'x' * 50_000}, b: &b [{'*a,' * 1000}], c: [{'*b,' * 900}]}}\n"
    status, output = capped(tmp_path, COPY % "in.csv" + parameters)
    assert (status, "aliases make more than" in output) == (2, True), output
