import re
import time
from datetime import date, datetime
from decimal import ROUND_HALF_UP, Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace.language.errors import CompileError, EvaluationError
from headrace.language.expression import Condition, Expression, Fields
from headrace.language.json import dumps, loads
from headrace.language.values import identity

SCOPE = {"params": {"vat": 0.19}, "job": {"id": "j1"}, "origin": {"file": "a.csv", "line": 2}}
MESSAGE = loads('{"id": 7, "net": 19.90, "text": "12", "none": null, "yes": true, "tags": ["a", "b"]}')
MESSAGE |= {"day": date(2027, 1, 31), "naive": datetime(2027, 1, 31, 8)}
seeded = settings(derandomize=True, max_examples=300, deadline=None)


def evaluate(source, message=MESSAGE):
    return Expression(source).evaluate(message, SCOPE)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("message.net", "19.90"),
        ("message.net * (1 + params.vat)", "23.6810"),
        ("message.id * 0.5", "3.5"),
        ("message.id / 2", "3"),
        ("100 / decimal('0.1')", "1000"),
        ("decimal('0.1') + 0.2 == 0.3 && message.net == 19.9 && message.net in [19.9]", "true"),
        (
            "[message.yes == 1, [message.yes] == [1], 1 in [message.yes], 1 in {true: 0}]",
            "[false,false,false,false]",
        ),
        ("type(message.net) == double", "true"),
        (
            "[decimal('1.234,50', ','), decimal('1 234,5', ','), decimal('-1,234.5', '.')]",
            "[1234.50,1234.5,-1234.5]",
        ),
        (
            "[round(2.675, 2), round(-2.5, 0), round(message.net, 1), round(1250, -2)]",
            "[2.68,-3.0,19.9,1300]",
        ),
        ("[sum([1, 2.5, message.net]), sum([])]", "[23.40,0]"),
        ("[decimal('\u221215,25', ','), decimal('\u22121.5')]", "[-15.25,-1.5]"),
        ("parseTime(' 2027-01-31 10:00:00 ', '%F %T')", '"2027-01-31T10:00:00Z"'),
        ("parseTime('3.1.2027', '%e.%-m.%Y')", '"2027-01-03T00:00:00Z"'),
        ("parseTime('86400', '%s', 'Asia/Tokyo')", '"1970-01-02T00:00:00Z"'),
        ("parseTime('2027-01-31 10:00 GMT', '%F %R %Z', 'Asia/Tokyo')", '"2027-01-31T10:00:00Z"'),
        ("upper('straße') + 'É'.lower()", '"STRASSEé"'),
        (r"regexReplace('31.01.', r'(\d+)\.(?P<m>\d+)\.', r'${m}/\1/$1 $$')", '"01/31/31 $"'),
        ("sha256('abc').substring(0, 8)", '"ba7816bf"'),
        ("[default(message.no.such, 1), default(message.none, 2), default(message.none.x, 3)]", "[1,2,3]"),
        (
            "[default(message.tags[5], 1), default(message.?no, 2), default('', 3), default({}.a, 4)]",
            '[1,2,"",4]',
        ),
        ("message.?none.?x.orValue(1)", "1"),
        ("message.no > 1 || message.yes", "true"),
        ("cel.bind(x, message.no, has(message.no) ? x : 0)", "0"),
        ("parseTime('31.01.2027 09:00', '%d.%m.%Y %H:%M', 'Europe/Berlin')", '"2027-01-31T08:00:00Z"'),
        ("formatTime(message.naive, '%H:%M %s', 'Europe/Berlin')", '"09:00 1801382400"'),
        ("[formatTime(message.day, '%F'), message.naive - message.day]", '["2027-01-31","28800s"]'),
        ("message.naive == timestamp('2027-01-31T09:00:00+01:00')", "true"),
        ("string(timestamp('9999-12-31T23:59:59.999999999Z'))", '"9999-12-31T23:59:59.999999999Z"'),
        ("type(now()) == google.protobuf.Timestamp && now() > timestamp('2020-01-01')", "true"),
        ("{message.id: 1u, true: message.?no, 't': type(1)}", '{"7":1,"true":null,"t":"int"}'),
        ("message.tags.transformMapEntry(i, v, {v: i})", '{"a":0,"b":1}'),
        ("message.tags.map(message, message != 'a', message + origin.file)", '["ba.csv"]'),
        ("math.greatest(message.tags.map(t, size(t))) + math.least(message.id)", "8"),
        ("string(base64.decode('aGk')) // a comment", '"hi"'),
    ],
)
def test_values(source, expected, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Asia/Tokyo")
        time.tzset()
        try:
            assert dumps(evaluate(source)).decode() == expected
        finally:
            patch.undo()
            time.tzset()


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("message.id = 1", "unexpected '=' (compare with ==), at column 12"),
        ("message.a and message.b", "found 'and' (write &&)"),
        ("{{message.id}}", "not a template"),
        ("message.a +\n  (", "expected a value but found the end, at line 2, column 4"),
        ("'open", "not closed"),
        ("mesage.id > 1 || message.yes", "unknown name 'mesage' (did you mean 'message'?)"),
        ("message.text.startswith('a')", "did you mean 'startsWith'"),
        ("round()", "round takes"),
        ("size(message.tags) + 'a'", "cannot apply + to int and string"),
        ("message.text.matches('(')", "not an RE2 pattern"),
        ("formatTime(message.day, '%F', 'Mars/Olympus')", "unknown time zone"),
        ("decimal(message.text, ';')", "the decimal mark is"),
        ("message.id + 1 / 0", "division by zero, at column 16"),
        ("message.tags.map(1, 2)", "plain name"),
        ("__import__('os')", "unknown function"),
        ("(" * 500 + "1" + ")" * 500, "nested too deeply"),
        ("message" + ".a" * 5000, "nested too deeply"),
        ("message.tags.all(x, " * 30 + "true" + ")" * 30, "nested too deeply"),
    ],
    ids=lambda value: value[:30],
)
def test_mistakes_are_found_when_compiling(source, words):
    with pytest.raises(CompileError, match=re.escape(words)):
        Expression(source)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("1 + message.nett", "no field 'nett' (did you mean 'net'?), at column 13 of `1 + message.nett`"),
        ("message.text > 5", "cannot apply > to string and int (convert one"),
        ("message.tags * 2", "cannot apply * to list and int"),
        ("message.tags[message.id - 8]", "no item -1"),
        ("message.yes + 1", "cannot apply + to bool and int"),
        ("message.id * 9223372036854775807", "more than 64 bits"),
        ("message.net / (message.id - 7)", "division by zero"),
        ("cel.bind(x, message.no, [x])", "no field 'no' (did you mean 'none'?), at column 21"),
        ("message.no || !message.yes", "no field 'no'"),
        ("int(message.text + '_0')", "cannot read '12_0'"),
        ("double(message.text + ',5')", "name the decimal mark"),
        ("decimal(message.text + '.5', ',')", "cannot read '12.5'"),
        ("default(int(message.tags[0]), 0)", "cannot read 'a'"),
        ("message.__class__", "no field '__class__'"),
        ("message.items", "no field 'items'"),
        ("message.text.__doc__", "cannot look up '__doc__' in a value of type string"),
        ("message.day.year", "cannot look up"),
    ],
)
def test_errors_name_the_cause_and_the_place(source, words):
    with pytest.raises(EvaluationError, match=re.escape(words)):
        evaluate(source)


@pytest.mark.parametrize(
    "source",
    [
        "message.map(a, message.map(b, message.map(c, 1)))",
        "message.all(a, message.all(b, default(message[999], default(message[999], true))))",
        "message.map(a, message)",
        "cel.bind(s, 'ab', " + "cel.bind(s, s + s, " * 40 + "s" + ")" * 41,
        "cel.bind(l, [1], " + "cel.bind(l, [l, l], " * 40 + "l" + ")" * 41,
        "string(size(message))" + f".replace('', '{'x' * 100}')" * 5,
    ],
    ids=lambda source: source[:40],
)
def test_work_is_limited(source):
    with pytest.raises(EvaluationError, match="limit"):
        evaluate(source, ["x" * 1000] * 300)


def test_a_chunk_fails_only_where_its_messages_do():
    fields = Fields({"half": "10 / message.n", "line": "origin.line"})
    values, errors = fields.each([{"n": 2}, {"n": 0}, {"n": 5}], SCOPE, [{"line": n} for n in (1, 2, 3)])
    assert values == [{"half": 5, "line": 1}, None, {"half": 2, "line": 3}]
    assert {index: str(error) for index, error in errors.items()} == {
        1: "field 'half': division by zero, at column 4 of `10 / message.n`"
    }


def test_a_condition_must_give_a_bool():
    with pytest.raises(CompileError, match="expected bool but got int"):
        Condition("size(message)")
    with pytest.raises(EvaluationError, match="expected bool but got string"):
        Condition("message.text").evaluate(MESSAGE, SCOPE)


def test_paths_are_the_fields_that_must_be_there():
    expression = Expression("[params.a, has(params.b) ? params.b : params.?c, default(job.d, job.e)]")
    assert expression.paths == {("params", "a"), ("job", "e")}
    assert expression.uses == {"params", "job"}


def test_identity_follows_equality():
    assert identity([1, {"a": 0.1}]) == identity([Decimal("1.0"), {"a": Decimal("0.10")}])
    assert len({identity(value) for value in (1, True, "1", None, [1], {"1": 1})}) == 6


@seeded
@given(st.integers(-(10**9), 10**9), st.integers(0, 5), st.integers(0, 4))
def test_doubles_round_as_they_are_written(digits, scale, places):
    written = Decimal(digits).scaleb(-scale)
    expected = written.quantize(Decimal(1).scaleb(-places), ROUND_HALF_UP)
    assert evaluate(f"round(message, {places})", float(written)) == float(expected)


@seeded
@given(st.text(max_size=12))
def test_any_text_stays_data(text):
    literal = "'" + "".join(f"\\U{ord(character):08x}" for character in text) + "'"
    assert Fields({text: f"message[{literal}] + {literal}"}).evaluate({text: "x"}, SCOPE) == {
        text: "x" + text
    }


LEAVES = [f"message.{name}" for name in MESSAGE] + [
    "0",
    "-1",
    "2u",
    "0.5",
    "'a'",
    "null",
    "1e308",
    "b'a'",
    "[]",
]
OPERATORS = ["+", "-", "*", "/", "%", "<", "==", "in", "&&", "||"]
UNARY = ["int", "uint", "double", "decimal", "string", "size", "timestamp", "sum", "math.sign", "-", "!"]
BINARY = ["round", "default", "formatTime", "split", "format", "orValue", "math.least"]
SHAPES = ["#[#]", "(#)[?#]", "{#: #}", "[?#, #]", "(# ? # : #)", "(#).map(x, [x, #])", "(#).exists(k, x, #)"]
SHAPES += [f"(# {symbol} #)" for symbol in OPERATORS]
SHAPES += [f"{name}(#)" for name in UNARY] + [f"{name}(#, #)" for name in BINARY]
SOURCES = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: st.builds(
        lambda shape, parts: re.sub("#", lambda _: parts.pop(), shape),
        st.sampled_from(SHAPES),
        st.lists(inner, min_size=3, max_size=3),
    ),
    max_leaves=12,
)


@seeded
@given(SOURCES | st.text("ab1.'\"\\()[]{}?:,-!u ", max_size=10))
def test_any_expression_gives_json_or_one_of_two_errors(source):
    try:
        expression = Expression(source)
    except CompileError:
        return
    values, errors = expression.each([MESSAGE], SCOPE)
    try:
        assert dumps(expression.evaluate(MESSAGE, SCOPE)) == dumps(values[0])
    except EvaluationError as error:
        assert str(error) == str(errors[0])
        assert not re.search("not defined'|object|operand|Error", str(error))


@pytest.mark.parametrize("layout", ["yyyy-MM-dd", "%Y-%Q", "%Y %"])
@pytest.mark.parametrize("function", ["formatTime", "parseTime"])
def test_a_format_that_is_not_strftime_is_refused_before_any_message(function, layout):
    with pytest.raises(CompileError, match="not a strftime format"):
        Expression(f"{function}(message, '{layout}')")


def test_the_name_of_a_zone_is_never_ignored():
    with pytest.raises(EvaluationError, match="only UTC and GMT"):
        evaluate("parseTime(message, '%R %Z')", "10:00 JST")
