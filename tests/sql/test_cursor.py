import json
import random
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace.steps.sql.fingerprints import LISTED, Fingerprints
from headrace.steps.sql.position import Position
from tests.support.databases import SERVERS, Database
from tests.support.flows import run_flow
from tests.support.sql import numbers, only, read, reading


class Follower:
    """Runs one incremental read again and again."""

    def __init__(self, db, cursor, **settings):
        self.db, self.state, self.settings = db, {}, {"cursor": cursor} | settings

    async def new(self, *rows):
        """Inserts the rows, and gives the ids that a run then emits."""
        self.db.run(*(f"INSERT INTO t VALUES ({row})" for row in rows))
        return [row["id"] for row in await read(self.db.url, state=self.state, **self.settings)]


def create(db, type="timestamp"):
    db.run(f"CREATE TABLE t (id integer, at {type} NULL, note text)")


@pytest.mark.parametrize("cursor", [["at"], ["at", "id"]])
async def test_late_and_tied_rows_arrive_once_each(db, cursor):
    create(db)
    follower = Follower(db, cursor)
    assert await follower.new() == []
    assert await follower.new("2, '2021-01-01 10:00:00', ''", "1, '2021-01-01 09:00:00', ''") == [1, 2]
    assert await follower.new() == []
    late, tied, newer = (
        "3, '2021-01-01 09:56:00', ''",
        "0, '2021-01-01 10:00:00', ''",
        "4, '2021-01-01 10:02:00', ''",
    )
    assert await follower.new(newer, tied, late) == [3, 0, 4]
    assert await follower.new("5, '2021-01-01 09:56:59', 'later than lookBack'") == []
    db.run(
        "UPDATE t SET at = '2021-01-01 10:03:00' WHERE id = 1",
        "UPDATE t SET note = 'same second' WHERE id = 4",
    )
    assert await follower.new() == [4, 1]
    assert await follower.new() == []


@only(*SERVERS)
@pytest.mark.parametrize("cursor", ["id", "at"])
async def test_a_row_that_commits_after_a_later_one_was_read_is_found(db, cursor):
    create(db, "timestamptz" if db.kind == "postgresql" else "timestamp(6)")
    follower = Follower(db, [cursor])
    with closing(Database(db.kind, db.url)) as slow:
        slow.run("BEGIN", "INSERT INTO t VALUES (1, current_timestamp(6), '')")
        assert await follower.new("2, current_timestamp(6), ''") == [2]
        assert await follower.new() == []
        slow.run("COMMIT")
    assert await follower.new("3, current_timestamp(6), ''") == [1, 3]
    assert await follower.new() == []


async def test_a_run_that_fails_further_down_leaves_the_cursor(db):
    create(db)
    follower = Follower(db, ["id"])
    await follower.new("1, NULL, ''")
    db.run("INSERT INTO t VALUES (2, NULL, '')")
    broken = [*reading(db.url, cursor=["id"]), {"name": "shape", "map": {"fields": {"x": "message.absent"}}}]
    assert (await run_flow(broken, state=follower.state)).failure
    assert await follower.new() == [2]


async def test_a_changed_row_is_not_new_to_a_serial_number(db):
    create(db)
    follower = Follower(db, ["id"])
    await follower.new("1, NULL, ''", "3, NULL, ''")
    db.run("UPDATE t SET note = 'changed'")
    assert await follower.new("2, NULL, ''") == [2]


async def test_ties_are_found_among_numbers_and_equal_rows(db):
    create(db, "integer")
    follower = Follower(db, ["at"], lookBack="0s")
    assert await follower.new("1, 10, ''", "2, 20, ''") == [1, 2]
    assert await follower.new("3, 20, ''", "4, 19, 'too late'") == [3]
    assert await follower.new("3, 20, ''") == [3]
    assert await follower.new() == []


@pytest.mark.parametrize(
    ("type", "first", "late"),
    [
        ("date", "2021-01-02", "2021-01-01"),
        ("varchar(30)", "2021-01-02 00:01:00", "2021-01-01 23:59:00"),
        ("varchar(30)", "2021-01-02T00:01:00Z", "2021-01-01T23:59:00Z"),
        ("varchar(30)", "b", "a"),
        ("decimal(4, 1)", "2.5", "2.4"),
    ],
)
async def test_other_types_make_a_cursor_too(db, type, first, late):
    create(db, type)
    follower = Follower(db, ["at"])
    assert sorted(await follower.new(f"1, '{first}', ''", "2, NULL, ''")) == [1, 2]
    assert sorted(await follower.new(f"3, '{late}', ''", f"4, '{first}', ''", "5, NULL, ''")) == [3, 4, 5]
    assert await follower.new() == []


@pytest.mark.parametrize(
    "times",
    [
        ["2021-01-01T10:00:00Z", "2021-01-01T12:30:00+02:00", "2021-01-01 11:00:00"],
        ["2021-01-31T10:00:00+0100", "2021-01-31 09:30:00+00", "2021-01-31 11:00:00.5 +0100"],
        ["2021-10-31T02:50:00+02:00", "2021-10-31T02:10:00+01:00", "2021-10-30T22:00:00-03:30"],
    ],
)
async def test_times_in_text_are_ordered_however_they_are_spelled(db, times):
    create(db, "varchar(40)")
    follower = Follower(db, ["at"])
    assert await follower.new(f"1, '{times[0]}', ''") == [1]
    assert await follower.new(f"3, '{times[2]}', ''", f"2, '{times[1]}', ''") == [2, 3]
    assert await follower.new("4, '2021-01-01T00:00:00Z', 'later than lookBack'") == []


@pytest.mark.parametrize(
    ("type", "clock"), [("timestamp", " 10:00"), ("varchar(30)", "T10:00Z"), ("date", "")]
)
async def test_a_row_dated_in_the_future_hides_no_other(db, type, clock):
    create(db, "datetime" if type == "timestamp" and db.url.startswith("mysql") else type)
    follower = Follower(db, ["at"])
    assert await follower.new(f"1, '2021-01-01{clock}', ''", f"2, '2999-01-01{clock}', ''") == [1, 2]
    assert await follower.new(f"3, '2021-02-01{clock}', ''") == [3]
    db.run("DELETE FROM t WHERE id = 2")
    assert await follower.new(f"4, '2021-03-01{clock}', ''") == [4]
    assert await follower.new(f"5, '2021-02-15{clock}', 'later than lookBack'") == []


@pytest.mark.parametrize(("column", "after"), [("id", 1), ("at", "2021-01-01T10:00:00Z")])
async def test_a_person_can_set_where_to_go_on(db, column, after):
    create(db, "datetime" if db.url.startswith("mysql") else "timestamp")
    follower = Follower(db, [column])
    follower.state["read"] = {"after": after}
    assert await follower.new("1, '2021-01-01 10:00:00', ''", "2, '2021-01-01 10:01:00', ''") == [2]
    assert await follower.new() == []


@only("sqlite")
@pytest.mark.parametrize("state", [{"columns": ["at"]}, {"cursor": 5}, {"seen": "?"}, [1, 2]])
async def test_a_state_that_does_not_fit_says_how_to_reset_it(db, state):
    create(db)
    ran = await run_flow(reading(db.url, cursor=["id"]), state={"read": state})
    assert "headrace state" in ran.failure.summary


@only("postgresql")
async def test_a_bulk_load_with_one_time_keeps_the_state_small_and_exact(db):
    create(db)
    db.run(f"INSERT INTO t SELECT n, '2021-01-01 10:00', '' FROM {numbers(LISTED + 20_000)}")
    follower = Follower(db, ["at"])
    await run_flow(reading(db.url, cursor=["at"]), state=follower.state, sample=0)
    assert len(json.dumps(follower.state)) < 1_700_000
    db.run("UPDATE t SET at = '2021-01-01 10:01' WHERE id = 5", "DELETE FROM t WHERE id > 100000")
    assert await follower.new("-1, '2021-01-01 09:59', ''", "0, '2021-01-01 10:00', ''") == [-1, 0, 5]


@pytest.mark.parametrize(("gone", "exact"), [(90_000, True), (140_000, False)])
def test_a_sketch_never_loses_a_row_and_repeats_none_within_its_limit(gone, exact):
    bits = random.Random(1).getrandbits
    old, late = [bits(64) for _ in range(150_000)], [bits(64) for _ in range(5_000)]
    seen, present = Fingerprints(), Fingerprints()
    seen.add(old)
    present.add(old[gone:] + late)
    unseen = Fingerprints.parse(str(seen)).lacks(present)
    assert all(map(unseen, late))
    assert any(map(unseen, old[gone:])) != exact


@settings(derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 200), st.integers(0, 3)), max_size=120))
def test_a_number_is_settled_no_sooner_than_look_back_after_it_was_seen(runs):
    position, now, top, first_seen = Position(seen=""), 0, 0, {}
    for pause, growth in runs:
        now, top = now + pause, top + growth
        first_seen.setdefault(top, now)
        position = position.advance(top, timedelta(seconds=300), now, now)
        assert position.floor is None or first_seen[position.floor] + 300 <= now
        assert all(value <= position.floor for value, at in first_seen.items() if at + 306 <= now)
        assert len(position.marks) <= 51


def test_a_longer_look_back_does_not_reopen_what_was_settled():
    top = datetime(2021, 1, 1, 10, tzinfo=UTC)
    position = Position().advance(top, timedelta(minutes=5), 0, 0).advance(top, timedelta.max, 0, 0)
    assert position.floor == "2021-01-01T09:55:00"
