from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace.language.json import MAX_DEPTH, JsonError, dumps, dumps_lines, loads

TRICKY_TEXT = st.text(alphabet='[]{}"\\a', max_size=6)


def test_numbers_keep_every_digit():
    document = b"[1.10,0.1234567890123456789012345678901234567890,123456789012345678901234567890,-0.0]"
    assert dumps(loads(document)) == document


def test_what_json_lacks_has_one_form():
    values = [float("nan"), Decimal("-Infinity"), Decimal("1.50"), b"hi", date(2027, 1, 31)]
    values += [datetime(2027, 1, 31, 8), datetime(2027, 1, 31, 8, tzinfo=UTC)]
    assert dumps_lines(values) == (
        b'null\nnull\n1.50\n"aGk="\n"2027-01-31"\n"2027-01-31T08:00:00"\n"2027-01-31T08:00:00Z"\n'
    )


@pytest.mark.parametrize(
    "document", [b"", b"{", b"NaN", b'"\xff"', b"1e" + b"9" * 30, b"9" * 5000, b"[" * 100_000]
)
def test_bad_json_is_refused(document):
    with pytest.raises(JsonError):
        loads(document)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.integers(MAX_DEPTH - 1, MAX_DEPTH + 2), st.lists(TRICKY_TEXT, min_size=1, max_size=4))
def test_depth_is_measured_whatever_the_strings_hold(depth, texts):
    value = None
    for level in range(depth):
        text = texts[level % len(texts)]
        value = [text, value, text] if level % 2 else {text: value}
    if depth <= MAX_DEPTH:
        assert loads(dumps(value)) == value
    else:
        with pytest.raises(JsonError, match="nested more than 100"):
            loads(dumps(value))
