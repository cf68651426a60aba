import json
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace.formats.json import read as reading
from headrace.formats.json.read import read_json, read_json_lines
from headrace.formats.json.write import JsonLinesWriter, JsonWriter
from headrace.formats.rows import FormatError
from tests.support.tables import read_bytes, write_bytes

values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.decimals(allow_nan=False, allow_infinity=False)
    | st.text(st.characters(codec="utf-8")),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text("ab\n", max_size=2), inner, max_size=3)
    ),
    max_leaves=6,
)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(chunks=st.lists(st.lists(values, max_size=4), max_size=3))
@pytest.mark.parametrize(("writer", "reader"), [(JsonWriter, read_json), (JsonLinesWriter, read_json_lines)])
def test_writing_then_reading_gives_the_same(writer, reader, chunks):
    content, _ = write_bytes(writer, *chunks)
    assert read_bytes(reader, content).messages == [message for chunk in chunks for message in chunk]


@settings(derandomize=True, deadline=None)
@given(items=st.lists(values, max_size=5), block=st.integers(1, 30), indent=st.sampled_from([None, 2]))
def test_a_list_is_read_wherever_a_block_ends(items, block, indent):
    content = json.dumps(items, default=float, indent=indent).replace("Infinity", "0")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reading, "BLOCK", block)
        assert read_bytes(read_json, content).messages == json.loads(content, parse_float=Decimal)


def test_each_item_has_the_line_on_which_it_starts():
    rows = read_bytes(read_json, '\ufeff[\r\n {"a":\r\n 1},\r\n NaN,\r\n\r\n 1.10]')
    assert (rows.messages, rows.lines) == ([{"a": 1}, Decimal("1.10")], [2, 6])
    assert [(bad.line, bad.content) for bad in rows.bad] == [(4, "NaN")]


def test_a_document_that_is_no_list_is_one_message():
    assert read_bytes(read_json, '{"items": [1, 2]}\n').messages == [{"items": [1, 2]}]


def test_only_the_broken_lines_are_bad():
    rows = read_bytes(read_json_lines, '\ufeff{"a": "\u2028"}\r\n\n{"a":\n2')
    assert (rows.messages, rows.lines) == ([{"a": "\u2028"}, 2], [1, 4])
    assert [(bad.line, bad.content) for bad in rows.bad] == [(3, '{"a":')]


@pytest.mark.parametrize(
    ("reader", "content", "cause"),
    [
        (read_json, '[\n1,\n{"a" 2}]', "line 3 is not valid JSON"),
        (read_json, "[1,\n2", "line 2 .* cut off"),
        (read_json, "[1,]", "line 1 is not valid JSON"),
        (read_json, '{"a": 1}\n{"a": 2}\n', "line 2.*`format: jsonl`"),
        (read_json, "[" * 5000, "nested more than 100"),
        (read_json, "9" * 5000, "too many digits"),
        (read_json_lines, '[\n  "a",\n  "b"\n]\n', "`format: json`"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else None,
)
def test_a_broken_document_is_refused_with_the_cause(reader, content, cause):
    with pytest.raises(FormatError, match=cause):
        read_bytes(reader, content)


def test_one_value_may_not_fill_the_memory(monkeypatch):
    monkeypatch.setattr(reading, "MAX_RECORD", 1000)
    assert len(read_bytes(read_json, json.dumps(["x" * 100] * 100)).messages) == 100
    with pytest.raises(FormatError, match="the value on line 1 is longer than"):
        read_bytes(read_json, json.dumps({"items": ["x" * 100] * 100}))


def test_numbers_that_json_lacks_are_written_as_null():
    content, _ = write_bytes(
        JsonLinesWriter, [{"x": float("nan")}, {"x": float("inf")}, {"x": Decimal("NaN")}]
    )
    assert content == b'{"x":null}\n' * 3


def test_columns_choose_and_order():
    content, _ = write_bytes(JsonWriter, [{"a": 1, "b": 2, "c": 3}, {"a": 4}], columns=["c", "a"])
    assert content == b'[\n{"c":3,"a":1},\n{"c":null,"a":4}\n]\n'
