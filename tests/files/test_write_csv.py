from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace.formats.csv.read import read_csv
from headrace.formats.csv.write import CsvWriter
from tests.support.tables import read_bytes, write_bytes


def lines(*chunks, **options) -> list[str]:
    content, reasons = write_bytes(CsvWriter, *chunks, **options)
    assert reasons == []
    return content.decode().split("\r\n")[:-1]


@pytest.mark.parametrize(
    ("value", "cell"),
    [
        ("=1+1", "'=1+1"),
        ("+SUM(A1)", "'+SUM(A1)"),
        ("-1+A1", "'-1+A1"),
        ("@name", "'@name"),
        ("\t=1", "'\t=1"),
        ("  =1", "'  =1"),
        ("-12.5", "-12.5"),
        ("-1e5", "-1e5"),
        ("+49 (30) 123-456", "+49 (30) 123-456"),
        ("a=b", "a=b"),
        (-3, "-3"),
        (Decimal("0.10000000000000000001"), "0.10000000000000000001"),
        (True, "true"),
        (None, ""),
        (date(2027, 1, 31), "2027-01-31"),
        (datetime(2027, 1, 31, 12, tzinfo=UTC), "2027-01-31T12:00:00Z"),
        ({"k": [1]}, '"{""k"":[1]}"'),
    ],
)
def test_a_value_becomes_a_cell_that_runs_nothing(value, cell):
    chunk = [{"id": 1, "value": value}]
    assert lines(chunk, chunk) == ["id,value", f"1,{cell}", f"1,{cell}"]


def test_names_are_escaped_too_unless_the_file_is_for_machines():
    assert lines([{"=a": "=b"}]) == ["'=a", "'=b"]
    assert lines([{"=a": "=b"}], escape_formulas=False) == ["=a", "=b"]


def test_a_key_that_comes_late_gets_a_column():
    assert lines([{"a": "x\ny"}], [{"a": 2, "b": 3}], [{"b": 4}]) == ["a,b", '"x\ny",', "2,3", ",4"]


def test_columns_choose_and_order():
    assert lines([{"a": 1, "b": 2, "c": 3}], [{"a": 4}], columns=["c", "a"], delimiter=";") == [
        "c;a",
        "3;1",
        ";4",
    ]


@pytest.mark.parametrize(
    ("message", "options", "reason"),
    [
        ([1], {}, "only an object"),
        ({"b": 1}, {"columns": ["a"]}, "none of `columns`"),
        ({"a": "x,y"}, {"quote": ""}, "set `quote` or `escape`"),
        ({"a": "東"}, {"encoding": "cp1252"}, "column 'a' holds '東', which cp1252 lacks"),
    ],
)
def test_only_the_message_that_does_not_fit_is_left_out(message, options, reason):
    content, [found] = write_bytes(CsvWriter, [{"a": 1}], [message, {"a": 2}], **options)
    assert content == b"a\r\n1\r\n2\r\n"
    assert reason in found


@settings(derandomize=True, deadline=None)
@given(
    chunks=st.lists(st.lists(st.dictionaries(st.sampled_from("abc"), st.text(st.characters(codec="utf-8"))))),
    delimiter=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_writing_then_reading_gives_the_same(chunks, delimiter, encoding):
    chunks = [[{"id": "007"} | message for message in chunk] for chunk in chunks]
    options = {"delimiter": delimiter, "encoding": encoding}
    content, _ = write_bytes(CsvWriter, *chunks, escape_formulas=False, **options)
    written = [message for chunk in chunks for message in chunk]
    blank = {name: "" for message in written for name in message}
    assert read_bytes(read_csv, content, **options).messages == [blank | message for message in written]
