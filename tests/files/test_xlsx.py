"""openpyxl, which the product does not use, stands for the spreadsheet program on the other side."""

import io
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal

import openpyxl
import pytest
import xlsxwriter
from hypothesis import example, given, settings
from hypothesis import strategies as st

from headrace.formats.rows import FormatError
from headrace.formats.xlsx import archive
from headrace.formats.xlsx import read as reading
from headrace.formats.xlsx import write as writing
from headrace.formats.xlsx.read import read_xlsx
from headrace.formats.xlsx.write import XlsxWriter
from headrace.language.expression import Expression
from tests.support.flows import run_flow
from tests.support.tables import read_bytes, write_bytes
from tests.support.workbooks import NAMESPACE, SHEET, workbook_with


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


def formatted(value, code) -> bytes:
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["id", "cell"])
    book.active.append([1, value])
    book.active["B2"].number_format = code
    book.save(saved)
    return saved.getvalue()


@pytest.mark.parametrize(
    ("number", "code", "value"),
    [
        (1067, "00000", "01067"),
        (80331, "00000", "80331"),
        (1234567, "00000", "1234567"),
        (1067, '"D-"00000;@', "D-01067"),
        (12345678, "000\\-00\\-0000", "012-34-5678"),
        (301234, "\\0#", "0301234"),
        (1067, "[<=99999]00000;00000\\-0000", "01067"),
        (10671234, "[<=99999]00000;00000\\-0000", "01067-1234"),
        (1.5, "00000", Decimal("1.5")),
        (7, "0", 7),
        (7, "00.00", 7),
        (7, '#,##0 "days";[Red]-#,##0', 7),
        (7, '0 "000"', 7),
        (7, "0.00E+00", 7),
        (0.25, "0%", Decimal("0.25")),
        (7, "[$€-407]\\ 0_)", 7),
        (46418, "[$-F800]dddd\\,\\ mmmm\\ dd\\,\\ yyyy", "2027-01-31"),
        (0.5, "h:mm", "12:00:00"),
        (1.34375, "h:mm", "P1DT29700S"),
        (1, "hh:mm;@", "P1D"),
        (46418.5, "h:mm", "2027-01-31T12:00:00"),
        (1e10, "yyyy-mm-dd", 10**10),
    ],
)
def test_a_number_format_decides_between_a_number_a_code_and_a_date(number, code, value):
    [message] = read_bytes(read_xlsx, formatted(number, code)).messages
    assert (message["cell"], type(message["cell"])) == (value, type(value))


@pytest.mark.parametrize("code", ["[h]:mm", "[h]:mm:ss", "[mm]:ss"])
@pytest.mark.parametrize("minutes", [0, 45, 32 * 60 + 15, -90])
def test_a_duration_is_one_to_expressions(code, minutes):
    [message] = read_bytes(read_xlsx, formatted(minutes / 1440, code)).messages
    assert Expression("duration(message.cell).getMinutes()").evaluate(message, {}) == minutes


def test_a_formula_with_no_saved_result_is_a_bad_message():
    rows = read_bytes(read_xlsx, workbook(data=[["id", "sum"], [1, "=A2*2"], [2, 4]]))
    assert rows.messages == [{"id": 2, "sum": 4}]
    assert [(bad.line, bad.content) for bad in rows.bad] == [(2, [1, "=A2*2"])]
    assert "column 'sum' has a formula with no saved result" in rows.bad[0].reason


def test_the_zero_that_a_library_saves_for_a_formula_is_no_result():
    def book(**options):
        with xlsxwriter.Workbook(saved := io.BytesIO()) as written:
            vars(written).update(options)
            sheet = written.add_worksheet()
            sheet.write_column(0, 0, ["id", 1, 2])
            sheet.write_column(0, 1, ["sum", "=A2*2"])
            sheet.write_formula(2, 1, "=A3*2", None, 4)
        return read_bytes(read_xlsx, saved.getvalue())

    assert (book().messages, [bad.line for bad in book().bad]) == ([{"id": 2, "sum": 4}], [2])
    assert book(calc_on_load=False).messages[0] == {"id": 1, "sum": 0}


def test_a_sheet_with_prefixes_and_no_cell_references_is_read():
    rows = """
        <x:row><x:c t="inlineStr"><x:is><x:t>a</x:t></x:is></x:c><x:c t="str"><x:v>b</x:v></x:c></x:row>
        <x:row><x:c t="d"><x:v>2027-01-31T00:00:00</x:v></x:c><x:c t="str"><x:f>""</x:f><x:v/></x:c></x:row>
    """
    sheet = f'<x:worksheet xmlns:x="{NAMESPACE}"><x:sheetData>{rows}</x:sheetData></x:worksheet>'
    found = read_bytes(read_xlsx, workbook_with({SHEET: sheet}))
    assert (found.messages, found.lines) == ([{"a": "2027-01-31", "b": None}], [2])


def test_a_formatted_text_is_read_whole():
    with xlsxwriter.Workbook(saved := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "a")
        sheet.write_rich_string(1, 0, "one ", book.add_format({"bold": True}), "two", " three")
    assert read_bytes(read_xlsx, saved.getvalue()).messages == [{"a": "one two three"}]


def test_a_title_of_one_cell_is_skipped_and_a_longer_one_refused():
    rows = read_bytes(read_xlsx, workbook(data=[["Prices"], [], ["a", "b"], [1, 2]]))
    assert (rows.messages, rows.lines, len(rows.notes)) == ([{"a": 1, "b": 2}], [4], 1)
    content = workbook(data=[*[["Account", "Main"]] * 6, [], ["a", "b", "c"], [1, 2, 3]])
    with pytest.raises(FormatError, match="`headerRow: 8`"):
        read_bytes(read_xlsx, content)
    assert read_bytes(read_xlsx, content, header_row=8).messages == [{"a": 1, "b": 2, "c": 3}]


def test_a_total_needs_footer_rows():
    content = workbook(data=[["a", "b"], ["x", 2], ["Total", 2]])
    with pytest.raises(FormatError, match="`footerRows: 1`"):
        read_bytes(read_xlsx, content)
    assert read_bytes(read_xlsx, content, footer_rows=1).messages == [{"a": "x", "b": 2}]


def test_a_note_far_down_beside_the_table_is_kept():
    rows = read_bytes(read_xlsx, workbook(data=[["a", "b"], *[[1, None]] * 1500, [2, 3, "note"]]))
    assert (rows.messages[0], rows.messages[-1]) == (
        {"a": 1, "b": None},
        {"a": 2, "b": 3, "column_3": "note"},
    )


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
    monkeypatch.setattr(archive, "MAX_UNPACKED", 1000)
    with pytest.raises(FormatError, match="unpacks to more than"):
        read_bytes(read_xlsx, workbook(data=[["a"], [1]]))


def test_a_stray_cell_in_the_far_corner_is_one_more_row():
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"], book.active["A2"], book.active["Z1048576"] = "a", 1, "stray"
    book.save(saved)
    assert read_bytes(read_xlsx, saved.getvalue()).messages == [{"a": 1}, {"a": None, "column_26": "stray"}]


def test_a_stray_cell_may_not_make_every_row_wide(monkeypatch):
    monkeypatch.setattr(reading, "MAX_CELLS", 100_000)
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
        (float("nan"), "NaN", "s"),
        (False, False, "b"),
        (datetime(2027, 1, 31, 8, 30), datetime(2027, 1, 31, 8, 30), "d"),
        (datetime(2027, 1, 31, 8, 30, tzinfo=UTC), datetime(2027, 1, 31, 8, 30), "d"),
        (datetime(2027, 1, 31, 8, tzinfo=timezone(timedelta(hours=1))), datetime(2027, 1, 31, 7), "d"),
        (datetime(2027, 1, 31, 8, 30, 0, 123456), datetime(2027, 1, 31, 8, 30, 0, 123000), "d"),
        (time(8, 30, 0, 500000), time(8, 30, 0, 500000), "d"),
        (timedelta(hours=32, minutes=15), timedelta(hours=32, minutes=15), "d"),
        (datetime.max, "9999-12-31T23:59:59.999999", "s"),
        (date(1850, 1, 1), "1850-01-01", "s"),
        ([1, "a"], '[1,"a"]', "s"),
    ],
)
def test_a_value_keeps_its_type_where_a_sheet_can_hold_it_and_never_runs(value, cell, kind):
    content, _ = write_bytes(XlsxWriter, [{"value": value}], sheet="Report")
    written = openpyxl.load_workbook(io.BytesIO(content))["Report"]["A2"]
    assert (written.value, written.data_type) == (cell, kind)


async def test_a_time_from_an_expression_is_a_date_cell(tmp_path):
    steps = [
        {"name": "shape", "map": {"fields": {"at": "timestamp(message)"}}},
        {"name": "write", "writeFile": {"path": str(tmp_path / "out.xlsx")}},
    ]
    await run_flow(steps, input="2027-01-31T09:30:00.25+01:00")
    cell = openpyxl.load_workbook(tmp_path / "out.xlsx").active["A2"]
    assert cell.value == datetime(2027, 1, 31, 8, 30, 0, 250000)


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
