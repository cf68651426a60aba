"""When schedules tick, with no clock and no server."""

from datetime import UTC, datetime, timedelta
from itertools import islice, pairwise, takewhile

import pytest
from croniter import croniter
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace.spec.schedule import due, next_times, ticks
from headrace.spec.triggers import Cron, Every, Trigger

NIGHTLY = Cron(schedule="0 2 * * *", time_zone="Europe/Berlin")
HOURLY = Cron(schedule="0 * * * *", time_zone="Europe/Berlin")


def utc(text: str) -> datetime:
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def between(schedule, start: str, end: str) -> list[datetime]:
    return list(takewhile(lambda tick: tick <= utc(end), ticks(schedule, utc(start))))


@pytest.mark.parametrize(
    ("start", "end", "expected"),
    [
        ("2027-10-30T12:00", "2027-10-31T12:00", ["2027-10-31T00:00"]),
        ("2027-03-27T12:00", "2027-03-28T12:00", ["2027-03-28T01:00"]),
    ],
    ids=["a repeated time fires once", "a skipped time fires after the gap"],
)
def test_a_local_time_fires_once_when_the_clocks_change(start, end, expected):
    assert between(NIGHTLY, start, end) == list(map(utc, expected))


def test_a_time_that_has_passed_is_not_offered_again_in_the_repeated_hour():
    half_past = Cron(schedule="30 2 * * *", time_zone="Europe/Berlin")
    assert next(ticks(half_past, utc("2027-10-31T01:10"))) == utc("2027-11-01T01:30")


def test_an_hourly_schedule_follows_real_time():
    day = between(HOURLY, "2027-10-30T22:00", "2027-10-31T23:00")
    assert len(day) == 25
    assert {later - earlier for earlier, later in pairwise(day)} == {timedelta(hours=1)}


def test_either_day_field_matches():
    days = [tick.day for tick in between(Cron(schedule="30 6 1-7 * 1"), "2027-02-01", "2027-02-28")]
    assert days == [1, 2, 3, 4, 5, 6, 7, 8, 15, 22]


@pytest.mark.parametrize(
    ("schedule", "days"),
    [
        ("0 0 */2 * 1", [1, 3, 5, 7, 8, 9, 11, 13]),
        ("0 0 9 * */3", [3, 6, 7, 9, 10, 13]),
        ("0 0 */1 * 1", [1, 8]),
        ("0 0 ? * MON", [1, 8]),
        ("0 0 2 * ?", [2]),
        ("0 0 * * 1/2", [1, 3, 5, 8, 10, 12]),
        ("0 0 * * 1#2", [8]),
    ],
)
def test_days_match_as_in_a_cron_job(schedule, days):
    """February 2027 starts on a Monday."""
    assert [tick.day for tick in between(Cron(schedule=schedule), "2027-01-31T12:00", "2027-02-13")] == days


def cron_field(low, high):
    """Lists never cover a whole field, which croniter would take for a star."""
    term = st.integers(low, high).map(str) | st.sampled_from([f"{low + 1}-{high - 1}", f"{low}-{high}/4"])
    return st.sampled_from(["*", "*/2", "*/5"]) | st.lists(term, min_size=1, max_size=2).map(",".join)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.tuples(
        cron_field(0, 59), cron_field(0, 23), cron_field(1, 28), cron_field(1, 12), cron_field(0, 6)
    ).map(" ".join)
    | st.sampled_from(["@hourly", "@daily", "@midnight", "@weekly", "@monthly", "@yearly", "@annually"]),
    st.datetimes(datetime(2020, 1, 1), datetime(2040, 1, 1), timezones=st.just(UTC)),
)
def test_ticks_agree_with_croniter(schedule, start):
    expected = croniter(schedule, start).all_next(datetime)
    assert list(islice(ticks(Cron(schedule=schedule), start), 20)) == list(islice(expected, 20))


@pytest.mark.parametrize(
    ("schedule", "remedy"),
    [("@every 1h", "`every`"), ("@reboot", "`once`"), ("TZ=UTC 0 2 * * *", "`timeZone`"), ("@often", "five")],
)
def test_what_other_schedulers_take_is_refused_with_what_to_write(schedule, remedy):
    with pytest.raises(ValueError, match=remedy):
        Cron(schedule=schedule)


def test_next_times_merges_the_schedules():
    trigger = Trigger(every=Every(interval="20m"), cron=Cron(schedule="0,30 * * * *"))
    assert [time.strftime("%H:%M") for time in next_times(trigger, utc("2027-01-01T09:01"))] == [
        "09:20",
        "09:30",
        "09:40",
        "10:00",
        "10:20",
    ]


def test_after_years_of_downtime_only_the_last_tick_is_due():
    now = utc("2027-06-01T12:00:00.5")
    assert due(Every(interval="1s"), utc("2020-01-01"), now, now) == [utc("2027-06-01T12:00")]
    assert due(Cron(schedule="0 0 1 1 *"), utc("2020-01-01"), now, now) == [utc("2027-01-01")]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    schedule=st.sampled_from(
        [NIGHTLY, HOURLY, Cron(schedule="0,30 2,3 * * *", time_zone="Europe/Berlin"), Every(interval="7m")]
    ),
    start=st.sampled_from([utc("2027-10-30T23:50"), utc("2027-03-28T00:20")]),
    gaps=st.lists(st.integers(20, 60), min_size=1, max_size=5),
)
def test_each_tick_is_due_exactly_once_however_often_one_looks(schedule, start, gaps):
    cursor = now = start
    fired = []
    for gap in gaps * (9000 // sum(gaps)):
        now += timedelta(seconds=gap)
        if found := due(schedule, cursor, start, now):
            fired += found
            cursor = found[-1]
    assert fired == list(takewhile(lambda tick: tick <= now, ticks(schedule, start)))
