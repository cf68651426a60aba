"""openpyxl, which the product does not use, stands for the spreadsheet program on the other side."""

import io
from datetime import UTC, date, datetime, time
from decimal import Decimal

import openpyxl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from headrace.formats.rows import FormatError
from headrace.formats.xlsx import limits
from headrace.formats.xlsx import write as writing
from headrace.formats.xlsx.read import read_xlsx
from headrace.formats.xlsx.write import XlsxWriter
from tests.support.tables import read_bytes, write_bytes


def workbook(**sheets) -> bytes:
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(saved)
    return saved.getvalue()


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("007", "007"),
        (42, 42),
        (0.1 + 0.2, Decimal("0.3")),
        (True, True),
        (None, None),
        ("#DIV/0!", "#DIV/0!"),
        (date(2027, 1, 31), "2027-01-31"),
        (datetime(2027, 1, 31, 8, 30, 15), "2027-01-31T08:30:15"),
        (time(8, 30), "08:30:00"),
    ],
)
def test_a_cell_becomes_what_its_author_sees(cell, value):
    [message] = read_bytes(read_xlsx, workbook(data=[["id", "cell"], [1, cell]])).messages
    assert (message["cell"], type(message["cell"])) == (value, type(value))


def test_a_table_away_from_the_corner_keeps_its_row_numbers():
    rows = read_bytes(read_xlsx, workbook(data=[[], [], [None, "a", "b"], [], [None, 1, 2, "note"]]))
    assert (rows.messages, rows.lines) == ([{"a": 1, "b": 2, "column_4": "note"}], [5])


def test_a_title_is_refused_with_the_header_row_that_reads_the_sheet():
    content = workbook(data=[["Prices"], [], ["a", "b"], [1, 2]])
    with pytest.raises(FormatError, match="`headerRow: 3`"):
        read_bytes(read_xlsx, content)
    assert read_bytes(read_xlsx, content, header_row=3).messages == [{"a": 1, "b": 2}]


def test_the_default_sheet_is_the_first_that_shows_something():
    content = workbook(empty=[], hidden=[["a"], [1]], shown=[["a"], [2]], last=[["a"], [3]])
    rows = read_bytes(read_xlsx, content)
    assert rows.messages == [{"a": 2}]
    assert "'shown' is read" in rows.notes[0]
    assert read_bytes(read_xlsx, content, sheet="last").messages == [{"a": 3}]
    with pytest.raises(FormatError, match=r"no sheet 'Last'.*'last'"):
        read_bytes(read_xlsx, content, sheet="Last")


@pytest.mark.parametrize(
    "content", [b"", b"a,b\n1,2\n", workbook(data=[["a"]])[:-50]], ids=["empty", "csv", "cut"]
)
def test_what_is_no_workbook_is_refused(content):
    with pytest.raises(FormatError, match="no xlsx workbook"):
        read_bytes(read_xlsx, content)


def test_a_cover_page_is_not_taken_for_the_table():
    with pytest.raises(FormatError, match=r"cover page; set `sheet`.*'data'"):
        read_bytes(read_xlsx, workbook(about=[["Export"], ["January"]], data=[["a", "b"], [1, 2]]))


def test_a_workbook_may_not_fill_the_memory(monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED", 1000)
    with pytest.raises(FormatError, match="unpacks to more than"):
        read_bytes(read_xlsx, workbook(data=[["a"], [1]]))


def test_a_stray_cell_in_the_far_corner_is_refused_unless_it_is_empty():
    book, formatted, filled = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    book.active["A1"], book.active["A2"] = "a", 1
    book.active["Z1048576"].number_format = "0.00"
    book.save(formatted)
    book.active["Z1048576"] = "stray"
    book.save(filled)
    assert read_bytes(read_xlsx, formatted.getvalue()).messages == [{"a": 1}]
    with pytest.raises(FormatError, match="delete stray ones"):
        read_bytes(read_xlsx, filled.getvalue())


def test_a_stray_cell_is_found_in_a_sheet_that_states_no_extent():
    book, saved = openpyxl.Workbook(write_only=True), io.BytesIO()
    sheet = book.create_sheet()
    for row in [[*[None] * 16_000, "stray"], *[[1]] * 2000]:
        sheet.append(row)
    book.save(saved)
    with pytest.raises(FormatError, match="delete stray ones"):
        read_bytes(read_xlsx, saved.getvalue())


@pytest.mark.parametrize(
    ("value", "cell", "kind"),
    [
        ("=1+1", "=1+1", "s"),
        ("{=A1}", "{=A1}", "s"),
        ("<r></r></is><f>1</f><is><r></r>", "<r></r></is><f>1</f><is><r></r>", "s"),
        ("007", "007", "s"),
        (Decimal("12.50"), 12.5, "n"),
        (12345678901234567890, "12345678901234567890", "s"),
        (float("nan"), None, "n"),
        (False, False, "b"),
        (datetime(2027, 1, 31, 8, 30), datetime(2027, 1, 31, 8, 30), "d"),
        (datetime(2027, 1, 31, 8, 30, tzinfo=UTC), "2027-01-31T08:30:00Z", "s"),
        (date(1850, 1, 1), "1850-01-01", "s"),
        ([1, "a"], '[1,"a"]', "s"),
    ],
)
def test_a_value_keeps_its_type_where_a_sheet_can_hold_it_and_never_runs(value, cell, kind):
    content, _ = write_bytes(XlsxWriter, [{"value": value}], sheet="Report")
    written = openpyxl.load_workbook(io.BytesIO(content))["Report"]["A2"]
    assert (written.value, written.data_type) == (cell, kind)


def test_a_sheet_refuses_what_it_would_cut_off(monkeypatch):
    _, [reason] = write_bytes(XlsxWriter, [{"note": "x" * 40_000}])
    assert "column 'note' has 40,000 characters" in reason
    monkeypatch.setattr(writing, "MAX_ROWS", 2)
    with pytest.raises(FormatError, match="a sheet holds 2 rows"):
        write_bytes(XlsxWriter, [{"a": 1}] * 3)


cells = (
    st.none()
    | st.booleans()
    | st.integers(-(10**14), 10**14)
    | st.decimals(-(10**9), 10**9, places=4)
    | st.text(st.characters(codec="utf-8"), min_size=1)
)


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.fixed_dictionaries({"id": st.just("k"), "a": cells, "b": cells}), max_size=8))
@example([{"id": "k", "a": "_x0041_ \r\n\x01", "b": " <r>&</r> "}])
def test_writing_then_reading_gives_the_same(messages):
    content, _ = write_bytes(XlsxWriter, messages)
    assert read_bytes(read_xlsx, content).messages == messages
