import asyncio

import pytest

from headrace_operator.kube.workqueue import WorkQueue


@pytest.fixture
async def serve():
    tasks = []

    def start(one_pass) -> WorkQueue:
        work = WorkQueue()
        tasks.append(asyncio.create_task(work.serve(one_pass, at_once=4)))
        return work

    yield start
    for task in tasks:
        task.cancel()


async def test_requests_during_a_pass_make_one_more_after_it(serve):
    started, finish = asyncio.Queue(), asyncio.Event()

    async def one_pass(key):
        started.put_nowait(key)
        await finish.wait()

    work = serve(one_pass)
    work.add("a")
    assert await started.get() == "a"
    for key in "aaab":
        work.add(key)
    assert await started.get() == "b"
    finish.set()
    assert await started.get() == "a"
    work.add("c")
    assert await started.get() == "c"


async def test_an_earlier_request_overtakes_a_later_one(serve):
    started = asyncio.Queue()
    work = serve(started.put)
    for delay in (3600, 0, 3600):
        work.add("a", delay)
    assert await started.get() == "a"


async def test_a_failed_pass_is_tried_again(serve):
    outcomes, done = [RuntimeError("once")], asyncio.Event()

    async def one_pass(_):
        if outcomes:
            raise outcomes.pop()
        done.set()

    serve(one_pass).add("a")
    await done.wait()
