"""What one function prints, the other reads. Python, the C library and Babel's locales are the oracles."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo, available_timezones

import pytest
from babel import Locale
from babel.localedata import locale_identifiers
from babel.numbers import format_decimal, get_decimal_symbol, get_group_symbol
from hypothesis import example, given, settings
from hypothesis import strategies as st

from headrace.language.errors import EvaluationError
from headrace.language.expression import Expression
from headrace.language.json import dumps, loads
from headrace.language.values import INT_MAX, INT_MIN

seeded = settings(derandomize=True, max_examples=150, deadline=None)
TIMES = st.datetimes(datetime(1, 1, 2), datetime(9999, 12, 30), timezones=st.just(UTC))
ZONES = st.sampled_from([*sorted(available_timezones() - {"localtime"}), "+05:45", "-00:30"])
DATES = [
    "%F",
    "%Y%m%d",
    "%e.%-m.%Y",
    "%A, %B %d %Y",
    "%^b %_d %C%y",
    "%Y-%j",
    "%G-W%V-%u",
    "%Y %U %a",
    "%Y%W%w",
]
CLOCKS = ["%T", "%H%M%S", "%r", "%l:%M:%S%P", "%k.%M.%S", "%X"]
LAYOUTS = st.builds("{} {}.%f {}".format, *map(st.sampled_from, [DATES, CLOCKS, ["%z", "%Z", "(%Z) %z"]]))


def evaluate(source, message=None):
    return Expression(source).evaluate(message, {})


@settings(seeded, max_examples=600)
@given(TIMES, ZONES, LAYOUTS | st.sampled_from(["%s.%f", "%-s,%f", "%c %f%z", "%F%t%T%n%f%%%z"]))
@example(datetime(2027, 10, 31, 0, 30, tzinfo=UTC), "Europe/Berlin", "%F %T %Z")
@example(datetime(2027, 10, 31, 1, 30, tzinfo=UTC), "Europe/Berlin", "%F %T %Z")
@example(datetime(1, 1, 1, tzinfo=UTC), "UTC", "%F")
def test_parse_time_reads_what_format_time_prints(moment, zone, layout):
    source = "parseTime(formatTime(message[0], message[1], message[2]), message[1], message[2])"
    assert evaluate(source, [moment, layout, zone]) == moment


@seeded
@given(
    st.datetimes(datetime(1001, 1, 1), datetime(9999, 1, 1)),
    st.lists(st.sampled_from("aAbBcCdDeFfgGhHIjklmMnpPrRStTuUVwWxXyYzZ%"), min_size=1),
)
def test_format_time_prints_as_the_c_library_does(moment, letters):
    layout, local = (
        " ".join(f"%{letter}" for letter in letters),
        moment.replace(tzinfo=ZoneInfo("Asia/Kolkata")),
    )
    local = local.astimezone(UTC).astimezone(local.tzinfo)
    assert evaluate("formatTime(message[0], message[1], 'Asia/Kolkata')", [local, layout]) == local.strftime(
        layout
    )


@seeded
@given(
    st.datetimes(datetime(1001, 1, 1)),
    st.sampled_from(
        ["%x", "%d%b%y", "%Y", "%m/%Y", "%H:%M", "%I:%M", "%y%j", "%Y %W %A", "%c", "%Y%m%d%H%M%S%f"]
    ),
)
def test_parse_time_fills_in_what_is_left_out_as_python_does(moment, layout):
    text = moment.strftime(layout)
    try:
        expected = datetime.strptime(text, layout).replace(tzinfo=UTC)
    except ValueError:  # A leap day in a century that has none.
        return
    assert evaluate("parseTime(message[0], message[1])", [text, layout]) == expected


@pytest.mark.parametrize(
    ("text", "layout", "expected"),
    [
        ("08:00:00.1234567", "%T.%f", "1900-01-01T08:00:00.1234567Z"),
        ("08:00:00,123456789Z", "%T,%f%z", "1900-01-01T08:00:00.123456789Z"),
        ("1801382400.25", "%s.%f", "2027-01-31T08:00:00.25Z"),
        ("01:30 PM", "%H:%M %p", "1900-01-01T13:30:00Z"),
        ("12:30 am", "%H:%M %p", "1900-01-01T00:30:00Z"),
        ("13:30 PM", "%H:%M %p", "1900-01-01T13:30:00Z"),
        ("130", "%H%M", "1900-01-01T01:30:00Z"),
        ("1312027", "%m%d%Y", "2027-01-31T00:00:00Z"),
        ("2027-01-31 09:00+01", "%F %R%z", "2027-01-31T08:00:00Z"),
        ("2027-01-31 09:00 UTC+01:00", "%F %R %Z", "2027-01-31T08:00:00Z"),
        ("2027 10", "%Y %W", "2027-03-08T00:00:00Z"),
        ("2027-W10", "%G-W%V", "2027-03-08T00:00:00Z"),
        ("3  Sept 2027", "%d %b %Y", "2027-09-03T00:00:00Z"),
    ],
)
def test_times_as_others_write_them(text, layout, expected):
    assert evaluate("string(parseTime(message[0], message[1]))", [text, layout]) == expected


@pytest.mark.parametrize(
    ("text", "layout"),
    [
        ("2027131", "%Y%m%d"),
        ("2027-366", "%Y-%j"),
        ("31.01.27", "%d.%m.%Y"),
        ("30.02.2027", "%d.%m.%Y"),
        ("13:30 AM", "%H:%M %p"),
        ("13:30", "%I:%M"),
        ("2027-10", "%Y-%V"),
        ("2027-01-31", "%G-%m-%d"),
        ("1801382400123", "%s"),
        ("1801382400123", "%s%f"),
        ("10:00 CET", "%R %Z"),
    ],
)
def test_a_time_that_could_be_misread_is_refused(text, layout):
    with pytest.raises(EvaluationError):
        evaluate("parseTime(message[0], message[1])", [text, layout])


@seeded
@given(TIMES, st.timezones(), st.integers(0, 999))
def test_timestamp_reads_a_time_as_it_is_printed(moment, zone, nanos):
    local = moment.astimezone(zone)
    assert evaluate("timestamp(message)", local.isoformat()) == moment
    assert evaluate("timestamp(message)", loads(dumps(moment))) == moment
    exact = "timestamp(message[0]) + duration(string(message[1]) + 'ns')"
    assert evaluate(f"timestamp(string({exact})) == {exact}", [local, nanos])


@seeded
@given(st.integers(INT_MIN, INT_MAX))
@example(INT_MIN)
def test_duration_reads_a_duration_as_it_is_printed(nanos):
    assert evaluate("cel.bind(d, duration(message), duration(string(d)) == d)", f"{nanos}ns")
    span = timedelta(microseconds=int(Decimal(nanos) / 1000))
    assert evaluate("duration(message[0]) == message[1]", [loads(dumps(span)), span])


@pytest.mark.parametrize("text", ["PT32H15M", "P1DT8H15M", "32:15:00", "1d8h15m"])
def test_durations_as_others_write_them(text):
    assert evaluate("[duration(message), duration('-' + message)]", text) == ["116100s", "-116100s"]


@pytest.mark.parametrize("text", ["P1M", "P1Y", "P", "PT", "32:15"])
def test_a_duration_of_unclear_length_is_refused(text):
    with pytest.raises(EvaluationError, match="not a duration"):
        evaluate("duration(message)", text)


@seeded
@given(st.integers(INT_MIN, INT_MAX))
@example(2**53 + 1)
def test_an_int_keeps_every_digit(number):
    source = "[int(string(message)), int('%d'.format([message])), decimal('%f'.format([message])), "
    assert evaluate(source + "decimal('%.18e'.format([message]))]", number) == [number] * 4


@seeded
@given(st.floats())
@example(-0.0)
@example(0.0)
def test_a_double_keeps_every_digit(number):
    source = "[double(string(message)), double('%.16e'.format([message])), double(decimal(message))]"
    assert list(map(repr, evaluate(source, number))) == [repr(number), repr(number), repr(number + 0)]


@seeded
@given(st.integers(-(10**50), 10**50), st.integers(-50, 50) | st.integers(-900_000, 900_000))
def test_a_decimal_keeps_every_digit(digits, exponent):
    number = Decimal(f"{digits}e{exponent}")
    source = "[decimal(string(message)), decimal(string(message), '.'), decimal('%.50e'.format([message]))]"
    assert evaluate(source, number) == [number] * 3
    assert evaluate("[math.abs(message), math.isFinite(message)]", number) == [number.copy_abs(), True]


def test_decimal_reads_the_numbers_of_every_language():
    read = Expression("decimal(message[0], message[1])").evaluate
    languages = [name for name in sorted(locale_identifiers()) if len(name) == 2]
    for locale in map(Locale.parse, [*languages, "de_AT", "en_IN", "fr_CH"]):
        if get_group_symbol(locale) == "'":  # Babel takes these for quotes, and drops them in pairs.
            continue
        mark = get_decimal_symbol(locale)
        for number in map(Decimal, ["0.5", "-12", "1234.56", "-1234567890.125"]):
            for layout in [None, "#,##0.###;(#,##0.###)", "#,##0.###;#,##0.###-"]:
                text = format_decimal(number, layout, locale)
                assert read([text, mark], {}) == number, (locale, text)
    assert read(["1'234'567.50-", "."], {}) == Decimal("-1234567.50")


@pytest.mark.parametrize("text", ["12.50-", "(12.50)", " ( 12.50 ) ", "12.50 -", "- 12.50", "\u201312.50"])
def test_decimal_reads_the_signs_of_accounting(text):
    assert dumps(evaluate("[decimal(message), decimal(message, '.')]", text)) == b"[-12.50,-12.50]"
    assert evaluate("decimal('1.234,56+', ',')") == Decimal("1234.56")


@pytest.mark.parametrize("text", ["12,-", "-12-", "(-12)", "(12)-", "(12", "()", "-", "1.23,5-"])
def test_a_number_whose_sign_or_groups_are_unclear_is_refused(text):
    with pytest.raises(EvaluationError, match="cannot read"):
        evaluate("decimal(message, ',')", text)
