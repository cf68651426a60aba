"""What Headrace relies on in JetStream, checked on the real server and on the simulation's."""

import asyncio
import secrets
import time

import pytest

from headrace.broker.errors import Conflict, NoResponders, Rejected
from headrace.broker.nats.connection import Login, connect
from headrace.broker.nats.stream import Outgoing, Stream, expecting, expiring, extents, following, once_by
from headrace.broker.nats.tail import Tail
from tests.simulation.network import Server
from tests.support.waiting import eventually


@pytest.fixture(params=["real", "simulated"])
async def stream(request, nats):
    connection = await (
        connect(Login(nats.url), "test") if request.param == "real" else Server(time.time).connect()
    )
    name = secrets.token_hex(4)
    yield (made := Stream(connection, name, f"contract.{name}"))
    await made.drop()
    await connection.close()


def messages(*subjects):
    return [Outgoing(subject, subject.encode()) for subject in subjects]


async def held(stream):
    return [stored.seq async for page in stream.scan(">") for stored in page]


async def test_sequences_begin_where_asked_and_a_purge_does_not_reset_them(stream):
    await stream.ensure(1, first_seq=1 << 50)
    assert (await stream.extent()).last_seq == (1 << 50) - 1
    assert await stream.append_batch(messages("a", "b", "c")) == range(1 << 50, (1 << 50) + 3)
    await stream.purge_below((1 << 50) + 2)
    assert await held(stream) == [(1 << 50) + 2]
    await stream.purge_below((1 << 50) + 3)
    extent = await stream.extent()
    assert (extent.messages, extent.first_seq, extent.last_seq) == (0, (1 << 50) + 3, (1 << 50) + 2)


async def test_a_batch_that_follows_the_wrong_write_stores_nothing(stream):
    await stream.ensure(1)
    await stream.append_batch(messages("a", "b"))
    await stream.delete(2)
    with pytest.raises(Conflict):
        await stream.append_batch([Outgoing("c", b"", following(1)), *messages("d")])
    assert await stream.append_batch([Outgoing("c", b"", following(2)), *messages("d")]) == range(3, 5)
    with pytest.raises(Conflict):
        await stream.append("e", b"", following(0))


async def test_a_key_holds_its_newest_value_and_is_changed_by_compare_and_set(stream):
    await stream.ensure(1, max_msgs_per_subject=1, allow_msg_ttl=True)
    first = await stream.append("key", b"1", expecting(0))
    second = await stream.append("key", b"2", expecting(first))
    with pytest.raises(Conflict):
        await stream.append("key", b"3", expecting(first))
    assert (await held(stream), (await stream.last("key")).body, await stream.subjects()) == (
        [second],
        b"2",
        ["key"],
    )
    await stream.append("key", b"", expiring(1))
    await eventually(lambda: is_empty(stream))
    await stream.append("key", b"4", expecting(0))


async def is_empty(stream):
    return not await held(stream)


async def test_a_repeat_is_answered_with_the_first_sequences_even_after_a_purge(stream):
    await stream.ensure(1)
    batch = [Outgoing("a", b"", once_by("token")), *messages("b")]
    assert await stream.append_batch(batch) == range(1, 3)
    await stream.purge_below(3)
    assert await stream.append_batch(batch) == range(1, 3)
    assert await stream.append_all(batch) == [(1, True), (3, False)]


async def test_reads_choose_by_subject_and_sequence(stream):
    await stream.ensure(1)
    await stream.append_batch(messages("a.x", "b.x", "a.y.copy", "a.x"))
    assert [each.seq for each in await stream.page("a.>", 2)] == [3, 4]
    assert [await stream.count(*each) for each in (("a.>", 1), ("a.*", 2), ("*.*.copy", 4))] == [3, 1, 0]
    assert [(await stream.first("a.*", 2)).seq, await stream.first("c"), await stream.get(5)] == [
        4,
        None,
        None,
    ]
    assert [each.body for each in await stream.latest(["b.x", "c"])] == [b"b.x"]
    await stream.purge("a.>", keep=1)
    assert (await held(stream), await stream.page_exactly(1)) == ([2, 4], [])
    assert (await extents(stream.connection, f"{stream.prefix}>"))[stream.name].messages == 2


async def test_a_tail_reads_what_is_there_and_then_what_comes(stream):
    await stream.ensure(1)
    await stream.append_batch(messages("a", "b", "a", "a"))
    await stream.delete(3)
    async with Tail(stream, ["a"]) as tail:
        seen = []
        while not tail.caught_up:
            seen += await tail.read()
        reading = asyncio.create_task(tail.read())
        await stream.append_batch(messages("b", "a"))
        assert [each.seq for each in seen + await reading] == [1, 4, 6]


async def test_a_tail_gives_a_message_once_if_it_arrives_while_the_tail_starts_over(stream):
    await stream.ensure(1)
    async with Tail(stream, ["a"]) as tail:
        info = stream.info

        async def info_after_an_append():
            stream.info = info
            await stream.append("a", b"")
            await eventually(lambda: tail._arrived)
            return await info()

        tail._pull()
        stream.info = info_after_an_append
        stream.connection.nats.stats["reconnects"] += 1
        seen = await tail.read()
        await stream.append("a", b"")
        while seen[-1].seq < 2:
            seen += await tail.read()
    assert [each.seq for each in seen] == [1, 2]


async def test_a_call_to_nobody_and_to_a_stream_that_is_gone_fail_at_once(stream):
    with pytest.raises(NoResponders):
        await stream.connection.request("nobody", b"")
    with pytest.raises(NoResponders):
        await stream.append("a", b"")
    with pytest.raises(Rejected):
        await stream.purge_below(2)
    assert await stream.extent_if_any() is None
