"""No message of up to 1 MiB keeps an expression or a template busy for long."""

import random
import re
import time
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace.language import cost
from headrace.language.errors import EvaluationError
from headrace.language.expression import Expression, Fields
from headrace.language.template import TextTemplate

MIB = 2**20
LONG_ONE = Decimal("1." + "0" * (MIB // 2) + "1")
ONES = [1] * (MIB // 4)
STRIP_TAGS = "regexReplace(message, '<[^>]*>|[<>]', '')"
COSTLY = {
    STRIP_TAGS: ("<" * MIB, "time limit"),
    "regexReplace(message[0], '(x)?', message[1])": (["a" * 1000, "$1" * 50_000], "time limit"),
    "matches(message, 'a[ab]{999}c')": ("".join(random.Random(1).choices("ab", k=MIB)), "can search"),
    "matches('a', message)": (r"\pL" * (MIB // 3), "pattern is longer"),
    r"message.exists(x, matches('', x + r'\pL{100}'))": (list(map(str, range(100_000))), "time limit"),
    "message[1].map(x, message[0] * message[0])": ([LONG_ONE, ONES], "time limit"),
    "message[0] in message[1]": ([LONG_ONE, ONES], "time limit"),
    "math.greatest(message)": ([LONG_ONE, *ONES], "time limit"),
    "parseTime('1', message)": ("%Y" + "a " * (MIB // 2), "format is longer"),
    "parseTime(message[0], message[1])": (["1" * 60 + "x", "%-d" * 40], "too many ways"),
    "parseTime(message, '%d%n%t %m')": ("1" + " " * MIB + "x", "is not a time"),
}


@pytest.fixture(autouse=True)
def short_limit(monkeypatch):
    monkeypatch.setattr(cost, "MAX_SECONDS", 0.02)
    began = time.thread_time()
    yield
    assert time.thread_time() - began < 2


@pytest.mark.parametrize("source", COSTLY)
def test_a_costly_message_is_a_bad_one(source):
    message, words = COSTLY[source]
    with pytest.raises(EvaluationError, match=words):
        Expression(source).evaluate(message, {})


def test_the_fields_of_a_step_share_the_time_limit():
    fields = Fields({f"f{number}": "matches(message, 'a[ab]{20}c')" for number in range(200)})
    with pytest.raises(EvaluationError, match="time limit"):
        fields.evaluate("ab" * (MIB // 2), {})


def test_sections_that_print_nothing_end_too():
    template = TextTemplate("{{#message}}{{#message}}" + "{{.}}" * 100 + "{{/message}}{{/message}}")
    with pytest.raises(EvaluationError, match="time limit"):
        template.render([None] * 700, {})


def test_time_in_which_the_process_did_not_run_is_not_counted():
    assert [time.sleep(0.03) for _ in cost.timed(range(4))] == [None] * 4


def test_a_unicode_class_can_search_the_largest_message():
    assert Expression(r"matches(message, r'\pL+@\pL{2,10}$')").evaluate("é" * (MIB // 2) + "@de", {})


def test_the_last_index_of_a_long_part_is_found_quickly():
    part, last = "a" * 100_000 + "b" + "a" * 100_000, Expression("lastIndexOf(message[0], message[1])")
    assert last.evaluate(["a" * MIB, part], {}) == -1
    assert last.evaluate([f"x{part}y{part}z", part], {}) == len(part) + 2


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text("ab é€", max_size=8), st.sampled_from(["$", "^", "", "a*", "é|", "(a)|€", ".", "b+ ?"]))
def test_replacing_agrees_with_pythons_re(text, pattern):
    replaced = Expression("regexReplace(message[0], message[1], '<$0>')").evaluate([text, pattern], {})
    assert replaced == re.sub(pattern, r"<\g<0>>", text)
