"""Tables that Python's csv, openpyxl and XlsxWriter write are read back equal, and csv reads ours."""

import csv
import io
from datetime import date, datetime, time, timedelta
from decimal import Decimal

import openpyxl
import pytest
import xlsxwriter
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from headrace.formats import text
from headrace.formats.csv.read import read_csv
from headrace.formats.csv.write import CsvWriter
from headrace.formats.rows import FormatError
from headrace.formats.xlsx.read import read_xlsx
from headrace.language.expression import Expression
from tests.support.tables import read_bytes, write_bytes

NAMES = ["id", "name", "note"]


def tables(cells):
    return st.lists(st.tuples(st.integers(1, 999).map(str), cells, cells), min_size=1, max_size=8)


def as_messages(rows):
    return [dict(zip(NAMES, row, strict=True)) for row in rows]


def saved_as_csv(rows, **dialect) -> str:
    csv.writer(saved := io.StringIO(newline=""), **dialect).writerows(rows)
    return saved.getvalue()


hard_text = st.text("ab1 ,;|\t\"'\\\r\nü", max_size=6)
dialects = st.fixed_dictionaries(
    {
        "delimiter": st.sampled_from(",;\t|~"),
        "quote": st.sampled_from(['"', "'"]),
        "escape": st.sampled_from(["", "\\"]),
    }
) | st.just({"delimiter": "\t", "quote": "", "escape": "\\"})


def for_python(dialect, quoting=csv.QUOTE_MINIMAL):
    return {
        "delimiter": dialect["delimiter"],
        "quotechar": dialect["quote"] or None,
        "escapechar": dialect["escape"] or None,
        "doublequote": not dialect["escape"],
        "quoting": quoting if dialect["quote"] else csv.QUOTE_NONE,
    }


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    rows=tables(hard_text),
    dialect=dialects,
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    footer_rows=st.integers(0, 3),
    block=st.sampled_from([7, 40, 1000]),
)
def test_csv_in_a_stated_dialect(rows, dialect, quoting, encoding, footer_rows, block):
    content = saved_as_csv([NAMES, *rows, *[["End"]] * footer_rows], **for_python(dialect, quoting))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "BLOCK", block)
        options = dialect | {"encoding": encoding, "header_row": 1, "footer_rows": footer_rows}
        found = read_bytes(read_csv, content.encode(encoding), **options)
    assert (found.messages, found.bad) == (as_messages(rows), [])


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    rows=tables(hard_text.map(lambda cell: cell.replace("\r", ""))),
    delimiter=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    ending=st.sampled_from(["\n", "\r\n"]),
    title=st.sampled_from([[], [["Report"]], [["Report", "", ""], []]]),
    trailing=st.sampled_from([(), ("",)]),
)
def test_csv_with_no_settings_is_read_or_asks_for_quote(rows, delimiter, quoting, ending, title, trailing):
    table = [*title, NAMES, *(row + trailing for row in rows)]
    content = saved_as_csv(table, delimiter=delimiter, quoting=quoting, lineterminator=ending)
    try:
        found = read_bytes(read_csv, content)
    except FormatError as error:
        assert "though both look like whole rows" in str(error)
        found = read_bytes(read_csv, content, quote='"')
    assert (found.messages, found.bad) == (as_messages(rows), [])


@settings(derandomize=True, deadline=None, max_examples=200)
@given(rows=tables(hard_text), dialect=dialects)
def test_python_reads_the_csv_that_we_write(rows, dialect):
    messages = [{"id": "0"}, *as_messages(rows)]  # The first is padded when the other columns come.
    content, _ = write_bytes(CsvWriter, messages[:1], messages[1:], escape_formulas=False, **dialect)
    found = csv.reader(io.StringIO(content.decode(), newline=""), **for_python(dialect))
    assert list(found) == [NAMES, ["0", "", ""], *map(list, rows)]


def to_milliseconds(moment):
    return moment.replace(microsecond=moment.microsecond // 1000 * 1000, fold=0)


sheet_cells = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(-(10**14), 10**14),
    st.decimals(-(10**9), 10**9, places=4),
    st.text("ab1 <&>\"'\n\tü東😀", min_size=1),
    st.dates(date(1904, 1, 2)),
    st.datetimes(datetime(1904, 1, 2), datetime(2200, 1, 1)).map(to_milliseconds),
    st.times().map(to_milliseconds),
    st.integers(0, 10**7).map(lambda seconds: timedelta(seconds=seconds)),
)


def by_openpyxl(rows, variant: bool) -> bytes:
    book = openpyxl.Workbook(write_only=variant)
    book.epoch = CALENDAR_MAC_1904 if variant else book.epoch
    sheet = book.create_sheet()
    for row in rows:
        sheet.append(row)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def by_xlsxwriter(rows, variant: bool) -> bytes:
    codes = {date: 14, datetime: "dd.mm.yyyy hh:mm", time: 21, timedelta: 46, Decimal: '#,##0.00 "USD"'}
    with xlsxwriter.Workbook(
        saved := io.BytesIO(), {"constant_memory": variant, "date_1904": variant}
    ) as book:
        sheet = book.add_worksheet()
        styles = {kind: book.add_format({"num_format": code}) for kind, code in codes.items()}
        for line, row in enumerate(rows):
            for column, cell in enumerate(row):
                sheet.write(line, column, cell, styles.get(type(cell)))
    return saved.getvalue()


def is_same(written, found) -> bool:
    if isinstance(written, timedelta):
        return Expression("duration(message[0]) == duration(message[1])").evaluate([written, found], {})
    if isinstance(written, date | time):
        return type(written).fromisoformat(found) == written
    return written == found and isinstance(written, bool) == isinstance(found, bool)


@pytest.mark.parametrize("save", [by_openpyxl, by_xlsxwriter])
@settings(derandomize=True, deadline=None, max_examples=60)
@given(rows=tables(sheet_cells), variant=st.booleans(), title=st.sampled_from([[], [["Report"], []]]))
def test_every_kind_of_cell(save, rows, variant, title):
    found = read_bytes(read_xlsx, save([*title, NAMES, *rows], variant))
    assert [list(message) for message in found.messages] == [NAMES] * len(rows)
    for row, message in zip(rows, found.messages, strict=True):
        assert all(map(is_same, row, message.values())), message
