"""When schedules tick, with no clock and no server."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise, takewhile

import pytest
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
