from headrace.broker.formats import RaisedNotice


async def test_the_newest_notices_come_first_of_all_flows_or_of_one(rig):
    notices = rig.store.notices
    assert await notices.newest(3, None) == []
    for number in range(10):
        await notices.add(RaisedNotice(number, "ab"[number % 2], "job", "Completed", "event", "done"))

    assert [notice.at for notice in await notices.newest(3, None)] == [9, 8, 7]
    assert [notice.at for notice in await notices.newest(3, "a")] == [8, 6, 4]
    assert len(await notices.newest(100, None)) == 10
