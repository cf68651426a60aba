import csv
import io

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
        "sep=~\nsku~name~price\n007~Müller~1,50\n008~NA~2,75\n",
    ],
)
def test_a_file_as_people_save_it_reads_like_the_clean_one(content):
    rows = read(content)
    assert (rows.messages, rows.bad) == (CLEAN, [])


@pytest.mark.parametrize(
    "title",
    [
        "Prices",
        "Prices;;",
        "Prices, January",
        "Exported;31.01.2027",
        "Supplier;Example;",
        "Exported;31.01.2027;08:00",
        "# made by hand",
        ";Prices;",
        '"A;B"',
    ],
)
@pytest.mark.parametrize("gap", ["", "\n", ";;\n"])
def test_a_title_is_refused_with_the_header_row_that_reads_the_file(title, gap):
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


def test_a_total_is_kept_and_pointed_out():
    rows = read("id,name,amount\n1,a,5\n,Total:,5\n")
    assert len(rows.messages) == 2
    assert rows.notes == ["line 3 looks like a total; if it is, `filter` it out"]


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
    assert read(content) == ([], [], [], [])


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
        found = read(content.getvalue(), delimiter=delimiter, header_row=1)
    assert found == ([{"x": x, "y": y} for x, y in rows], lines, [], [])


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
