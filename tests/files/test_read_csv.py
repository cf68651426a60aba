import bz2
import csv
import gzip
import io
import lzma
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace.formats import text
from headrace.formats.csv.read import read_csv
from headrace.formats.rows import FormatError
from tests.support.tables import read_bytes

CLEAN = [{"sku": "007", "name": "Müller", "price": "1,50"}, {"sku": "008", "name": "NA", "price": "2,75"}]


def read(content: str | bytes, **options):
    return read_bytes(read_csv, content, **options)


@pytest.mark.parametrize(
    "content",
    [
        'sku,name,price\n007,Müller,"1,50"\n008,NA,"2,75"\n',
        "sku;name;price\n007;Müller;1,50\n008;NA;2,75\n",
        "sku\tname\tprice\n007\tMüller\t1,50\n008\tNA\t2,75\n",
        "sku|name|price\n007|Müller|1,50\n008|NA|2,75",
        "sku;name;price\r\n007;Müller;1,50\r\n008;NA;2,75\r\n",
        "sku;name;price\r007;Müller;1,50\r008;NA;2,75\r",
        "sku;name;price\r\r\n007;Müller;1,50\r\r\n008;NA;2,75\r\r\n",
        '\ufeff"sku";"name";"price"\n"007";"Müller";"1,50"\n"008";"NA";"2,75"\n',
        "\n;;\nsku;name;price\n\n007;Müller;1,50\n;;\n  \n ; ; \n008;NA;2,75\n\n\n",
        "sku;name;price;;\n007;Müller;1,50;;\n008;NA;2,75\n",
        ";sku;name;price\n;007;Müller;1,50\n;008;NA;2,75\n",
        " sku ;name ;price\n007;Müller;1,50\n008;NA;2,75\n",
        'sku, name, price\n007, Müller, "1,50"\n008, NA, "2,75"\n',
        "sku;name;price\n007;Müller;1,50\nsku;name;price\n008;NA;2,75\n",
        "\ufeffsku;name;price\n007;Müller;1,50\n\ufeffsku;name;price\n008;NA;2,75\n",
        "sku;name;price\n007;Müller;1,50;\n008;NA;2,75;\n",
        'sku;name;price\n"007";"Müller";"1,50";;\n008;NA;2,75',
        "sep=~\nsku~name~price\n007~Müller~1,50\n008~NA~2,75\n",
    ],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(content):
    rows = read(content)
    assert (rows.messages, rows.bad) == (CLEAN, [])


@pytest.mark.parametrize(
    "title",
    ["Prices", "Prices;;", "Prices, January", "# made by hand", ";Prices;", '"A;B"', "2027", "A\nB\nC\nD\nE"],
)
@pytest.mark.parametrize("gap", ["", "\n", ";;\n"])
@pytest.mark.parametrize("count", [1, 2])
def test_a_title_of_one_cell_is_skipped_with_a_note(title, gap, count):
    table = ["sku;name;price\n", "007;Müller;1,50\n", "008;NA;2,75\n"][: count + 1]
    rows = read(f"{title}\n{gap}{''.join(table)}")
    header_row = title.count("\n") + (3 if gap else 2)
    assert (rows.messages, rows.bad, rows.lines[0]) == (CLEAN[:count], [], header_row + 1)
    assert rows.notes == [f"line {header_row} is read as the header, and the title above it is skipped"]


@pytest.mark.parametrize("title", ["Prices", "Prices;;"])
def test_a_title_above_an_empty_table_gives_no_rows(title):
    assert read(f"{title}\nsku;name;price\n")[:3] == ([], [], [])


@pytest.mark.parametrize(
    "content", ["name\nDoe, Jane\nRoe, Rick\nPoe, Ed\n", "Prices;;\n007;Müller;1,50\n008;NA;2,75\n"]
)
def test_a_row_of_data_below_one_cell_is_not_taken_for_the_header(content):
    with pytest.raises(FormatError, match="`headerRow"):
        read(content)


@pytest.mark.parametrize("lines", [2, 6, 20])
@pytest.mark.parametrize("count", [0, 1, 2, 30])
@pytest.mark.parametrize("padding", ["", ";;"])
@pytest.mark.parametrize("delimiter", ";,\t")
def test_a_preamble_is_refused_however_short_the_table(lines, count, padding, delimiter):
    table = "Date;Payee;Text;Amount\n" + "31.01.2027;Shop;Card;-12.50\n" * count
    content = (f"Account;Main{padding}\n" * lines + "\n" + table).replace(";", delimiter)
    with pytest.raises(FormatError, match=f"set `headerRow: {lines + 2}`"):
        read(content)
    assert len(read(content, header_row=lines + 2).messages) == count


def test_a_column_of_numbers_above_a_remark_is_no_title():
    with pytest.raises(FormatError, match="`headerRow"):
        read("id,\n1,\n2,\nnone,ask Ann\n3,\n")


def test_a_preamble_as_wide_as_the_table_is_refused():
    with pytest.raises(FormatError, match="set `headerRow: 4`"):
        read("Account;Main\nOwner;Ann\n\nDate;Amount\n2027-01-31;12\n")


@pytest.mark.parametrize("title", ["Exported;31.01.2027", "Supplier;Example;", "Exported;31.01.2027;08:00"])
@pytest.mark.parametrize("gap", ["", "\n", ";;\n"])
def test_a_title_of_several_cells_is_refused_with_the_header_row_that_reads_the_file(title, gap):
    content = f"{title}\n{gap}sku;name;price\n007;Müller;1,50\n008;NA;2,75\n"
    header_row = 3 if gap else 2
    with pytest.raises(FormatError, match=f"line 1 looks like a title; set `headerRow: {header_row}`"):
        read(content)
    assert read(content, header_row=header_row).messages == CLEAN


@pytest.mark.parametrize(
    ("content", "first"),
    [
        (",city\nde,Bonn\nfr,Lyon\n", {"column_1": "de", "city": "Bonn"}),
        ("region,2026,2027\nnorth,1,2\n", {"region": "north", "2026": "1", "2027": "2"}),
        ("name,score\nAnn,NA\nBob,3\nCy,4\n", {"name": "Ann", "score": "NA"}),
        ("name,score\n\nAnn,NA\n\nBob,3\n\n", {"name": "Ann", "score": "NA"}),
        ("to\na@example.com;b@example.com\nc@example.com\n", {"to": "a@example.com;b@example.com"}),
        ("name\nAnn,\nBob,\n", {"name": "Ann"}),
        ("name\nname\n", {"name": "name"}),
    ],
)
def test_an_unusual_header_is_no_title(content, first):
    assert read(content).messages[0] == first


def test_one_column_with_decimal_commas_is_refused_with_the_delimiter_that_reads_it():
    content = "price\n1,50\n2,75\n"
    with pytest.raises(FormatError, match="set `delimiter: ';'`"):
        read(content)
    assert read(content, delimiter=";").messages == [{"price": "1,50"}, {"price": "2,75"}]


def test_a_file_with_no_header_needs_columns():
    content = "007;Müller;1,50\n008;NA;2,75\n"
    with pytest.raises(FormatError, match=r"line 1 looks like data.*`columns`"):
        read(content)
    assert read(content, columns=["sku", "name", "price"]).messages == CLEAN


def test_repeated_and_empty_names_lose_no_cell():
    rows = read("id,note,note,,\n1,a,b,c,d\n2,a,b,c,d,e\n")
    assert rows.messages == [{"id": "1", "note": "a", "note_2": "b", "column_4": "c", "column_5": "d"}]
    [bad] = rows.bad
    assert (bad.line, bad.content) == (3, ["2", "a", "b", "c", "d", "e"])
    assert "6 cells and the header 5" in bad.reason


def test_a_made_up_name_never_takes_one_that_is_written():
    [message] = read("a,a,a_2,,column_4\nv,w,x,y,z\n").messages
    assert message == {"a": "v", "a_3": "w", "a_2": "x", "column_4_2": "y", "column_4": "z"}


def test_names_that_look_like_code_are_only_names():
    assert read("rows,__builtins__,{cell0}\nx,y,z\n").messages == [
        {"rows": "x", "__builtins__": "y", "{cell0}": "z"}
    ]


@pytest.mark.parametrize(
    "footer",
    [
        "Total;;1234",
        ";Summe:;1.234,00 €",
        "GRAND TOTAL;2;1234",
        "Total (2 items);;1234",
        "Closing balance;;1234",
        "Yhteensä;;1234",
        ";;1234",
        "Total;;1000\nVAT 19%;;190\nAmount due;;1190",
        "Subtotal;;1000\nTotal;;1234",
        "Total;;1234\n\nExported by hand;;\nEnd",
    ],
)
@pytest.mark.parametrize("copies", [1, 5000])
def test_a_total_fails_the_file_with_the_footer_rows_that_read_it(footer, copies):
    content = "sku;name;price\n" + "007;Müller;1,50\n008;NA;2,75\n" * copies + f"\n{footer}\n\n"
    count = len(list(filter(None, footer.split("\n"))))
    with pytest.raises(
        FormatError, match=f"line {2 * copies + 3} looks like a total; set `footerRows: {count}`"
    ):
        read(content)
    rows = read(content, footer_rows=count)
    assert (rows.messages, rows.bad) == (CLEAN * copies, [])
    kept = read(content, footer_rows=0)
    assert len(kept.messages) + len(kept.bad) == 2 * copies + count


@pytest.mark.parametrize("last", ["Total Recall;film;1990", "Total;oil;\nShell;oil;1907", "Total;oil;"])
def test_a_row_that_only_mentions_a_total_is_data(last):
    assert read(f"name;kind;year\nEsso;oil;1911\n{last}\n").messages[1]["name"].startswith("Total")


@pytest.mark.parametrize("last", [";Cy;3", "3;;3", "A3;;3", "new;Cy;3"])
def test_a_last_row_with_an_odd_id_or_a_gap_is_data(last):
    assert len(read(f"id;name;qty\n1;Ann;1\n2;Bob;2\n{last}\n").messages) == 3


@pytest.mark.parametrize("start", ["<!DOCTYPE html>", '\ufeff\n<html lang="en">', '<?xml version="1.0"?>'])
def test_a_saved_web_page_is_no_table(start):
    with pytest.raises(FormatError, match="HTML or XML"):
        read(f"{start}\n<p>Please log in</p>\n")


def test_a_short_last_row_names_footer_rows():
    [bad] = read("sku;name;price\n007;Müller;1,50\n008;NA;2,75\nEnd of list\n").bad
    assert "`footerRows`" in bad.reason


def test_a_row_whose_cells_have_shifted_into_an_empty_last_column_is_bad():
    rows = read("id,name,note\n1,Ann,\n2,Doe, Jane,\n3,Bob,\n")
    assert ([bad.line for bad in rows.bad], rows.lines) == ([3], [2, 4])
    assert [bad.line for bad in read("id,name\n1,Ann,\n2,Doe,Jane\n3,Bob,\n").bad] == [3]


@pytest.mark.parametrize("delimiter", "\t;,")
@pytest.mark.parametrize("between", [1, 20_000])
def test_a_stray_quote_that_a_later_row_closes_joins_no_rows(delimiter, between):
    names = ["Nail", '"Big screen', *["Bolt"] * between, 'Monitor 24"']
    content = "id;name;price\n" + "".join(f"1;{name};2.50\n" for name in names)
    content = content.replace(";", delimiter)
    with pytest.raises(FormatError, match=f"quote on line 3 is closed on line {between + 4}.*`quote"):
        read(content)
    assert [message["name"] for message in read(content, quote="").messages] == names
    assert len(read(content, quote='"').messages) == 2


def test_a_cell_may_hold_millions_of_delimiters():
    assert read(f'a,b\n1,"{"," * 2_000_000}"\n').messages == [{"a": "1", "b": "," * 2_000_000}]


def test_an_address_of_two_lines_is_one_cell():
    [message] = read('id,address\n1,"Main St 1\nBonn, DE"\n').messages
    assert message["address"] == "Main St 1\nBonn, DE"


def test_backslashes_before_quotes_need_escape_and_others_stay():
    content = 'id,name\n1,"Monitor 24\\" wide"\n2,C:\\temp\\\\new\n'
    assert "`escape`" in read(content).bad[0].reason
    assert [row["name"] for row in read(content, escape="\\").messages] == [
        'Monitor 24" wide',
        "C:\\temp\\new",
    ]
    with pytest.raises(FormatError, match="`escape`"):
        read('id,name\n1,"24\\""\n2,"27\\""\n')


def zipped(content: bytes) -> bytes:
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        archive.writestr("a.csv", content)
    return saved.getvalue()


@pytest.mark.parametrize("pack", [zipped, gzip.compress, bz2.compress, lzma.compress])
@pytest.mark.parametrize("encoding", ["utf-8", "latin-1", "utf-16"])
def test_an_archive_is_named_as_one_in_any_encoding(pack, encoding):
    with pytest.raises(FormatError, match="unpack it first") as refusal:
        read(pack(b"a,b\n1,2\n"), encoding=encoding)
    assert "encoding" not in str(refusal.value)


def test_only_the_broken_rows_are_bad():
    rows = read('a,b\n1,"two\nlines"\n2\n3,"x"y\n4,5" disk\n')
    assert list(zip(rows.lines, rows.messages, strict=True)) == [
        (2, {"a": "1", "b": "two\nlines"}),
        (6, {"a": "4", "b": '5" disk'}),
    ]
    assert [(bad.line, bad.content) for bad in rows.bad] == [(4, ["2"]), (5, '3,"x"y')]


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ('a,b\n1,x\n2,"open\n3,y\n', {}, "quote opened in the row on line 3"),
        ('a,b\n1,"open\n2,"y"\n3,z\n', {}, "quote opened in the row on line 2"),
        ('a,b\n1,"cut', {}, "quote opened in the row on line 2"),
        ("a,b\n1,x\n2,Müller\n".encode("cp1252"), {}, "line 3 is not utf-8 text; set `encoding`"),
        ("a,b\n1,x\n".encode("utf-16"), {}, "line 1 is not utf-8 text; set `encoding`"),
        ("a,b\nx,y\n".encode("utf-16-le"), {}, "NUL characters; set `encoding`"),
        ("name;price, EUR\nnail;1,50\n", {}, "separated by ',' or ';'; set `delimiter`"),
        ("Name;Price, net, EUR\nA, red;1,50\n", {}, "separated by ',' or ';'; set `delimiter`"),
        ("\ufeffa,b\nx,ü\n", {"encoding": "cp1252"}, "byte order mark of UTF-8.*remove `encoding`"),
        ("'a','b'\n'1','2'\n", {}, "single quotes; set `quote`"),
        ("a~b\n1~2\n", {}, "seem separated by '~'; set `delimiter`"),
        ("a,b\n1,2\n", {"header_row": 9}, "nothing from line 9 on"),
        ('"a"b,c\n1,2\n', {}, "line 1 is no header"),
        ("a," * 20_000 + "\n", {}, "more than 16,384 columns"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else None,
)
def test_a_file_that_cannot_be_trusted_is_refused_with_the_cause(content, options, cause):
    with pytest.raises(FormatError, match=cause):
        read(content, **options)


def test_a_line_without_end_is_refused(monkeypatch):
    monkeypatch.setattr(text, "MAX_RECORD", 1000)
    with pytest.raises(FormatError, match="a line is longer than"):
        read("a\n" + "x" * 200_000)


@pytest.mark.parametrize("content", ["", "\ufeff", "\n\n", "a,b\n"])
def test_a_file_with_no_rows_gives_no_messages(content):
    assert read(content) == ([], [], [], [], [])


cells = st.text(alphabet='ab1 ,;"\r\nü\0', max_size=6)


@settings(derandomize=True, deadline=None)
@given(
    rows=st.lists(st.tuples(cells.map("k{}".format), cells), max_size=12),
    delimiter=st.sampled_from(",;\t"),
    block=st.integers(1, 40),
)
def test_cells_and_lines_survive_wherever_a_block_ends(rows, delimiter, block):
    content, lines = io.StringIO(newline=""), []
    writer = csv.writer(content, delimiter=delimiter)
    writer.writerow(["x", "y"])
    for row in rows:
        lines.append(len(content.getvalue().splitlines()) + 1)
        writer.writerow(row)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "BLOCK", block)
        found = read(content.getvalue(), delimiter=delimiter, quote='"', header_row=1)
    assert found == ([{"x": x, "y": y} for x, y in rows], lines, [], [], [])


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.text(alphabet='a1 ,;\t"\r\n\ufeff\x0c', max_size=30))
def test_any_text_is_read_or_refused_with_a_cause(content):
    try:
        rows = read(content)
    except FormatError as error:
        assert ";" in str(error)
    else:
        assert rows.lines == sorted(set(rows.lines))


def test_a_form_feed_or_a_line_separator_in_a_cell_ends_no_row():
    assert read("a\n1\x0c2\n3\u20284\n").messages == [{"a": "1\x0c2"}, {"a": "3\u20284"}]
