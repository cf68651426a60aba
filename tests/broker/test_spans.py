from hypothesis import given, settings
from hypothesis import strategies as st

from headrace.broker.spans import Spans

numbers = st.sets(st.integers(1, 60))


@settings(derandomize=True, deadline=None)
@given(numbers, numbers, st.integers(0, 61))
def test_spans_behave_as_a_set(left, right, floor):
    spans = (Spans.of(left) | Spans.of(right)).since(floor)
    expected = {number for number in left | right if number >= floor}
    assert list(spans) == sorted(expected)
    assert len(spans) == len(expected)
    assert {number for number in range(62) if number in spans} == expected
    assert spans.spans == Spans.of(expected).spans
    assert list(Spans.of(left) & Spans.of(right)) == sorted(left & right)
    assert spans.last == max(expected, default=0)
