import asyncio
import subprocess
import sys
from contextlib import asynccontextmanager
from textwrap import dedent

import psutil
import pytest
from pydantic import ValidationError

from headrace.engine.direct import DirectHost, direct_job
from headrace.language.json import dumps, loads
from headrace.spec.runs import FailureKind
from tests.support.flows import plan_of, run_flow
from tests.support.waiting import eventually

both_kinds = pytest.mark.parametrize("prefix", ["", "async "], ids=["plain", "async"])

# Does what its message says, and notes each start in the folder that it is given.
OBEDIENT = """
import asyncio, os, pathlib, re, subprocess, time
{prefix}def run(message, context):
    folder, action = pathlib.Path(message["folder"]), message["action"]
    with (folder / action).open("a") as starts:
        print(os.getpid(), file=starts)
    if action == "spin":
        while True: pass
    if action == "match":
        re.match("(a+)+$", "a" * 99 + "b")  # never gives up the interpreter
    if action == "shell":
        (folder / "sleeper").write_text(str(subprocess.Popen(["sleep", "600"]).pid))
        time.sleep(600)
    if action == "exit":
        os._exit(3)
    while action == "wait" and not (folder / "go").exists():
        {sleep}(0.01)
    return action
"""


def python(source, **fields):
    return [{"name": "code", "python": {"source": dedent(source), **fields}}]


def many(items, source, **fields):
    return [{"name": "items", "values": {"items": items}}, *python(source, **fields)]


def obedient(prefix):
    return python(OBEDIENT.format(prefix=prefix, sleep="await asyncio.sleep" if prefix else "time.sleep"))


def pids(file):
    return [int(line) for line in file.read_text().split()] if file.exists() else []


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@asynccontextmanager
async def jobs_of(flow, folder):
    """Gives a function that starts a job, and returns its task once the code is running."""
    plan, host = plan_of(flow), DirectHost({}, {}, None)

    async def start(action):
        before = len(pids(folder / action))
        job = direct_job(plan, {"folder": str(folder), "action": action}, None)
        task = asyncio.create_task(plan.run(job, host))
        await eventually(lambda: len(pids(folder / action)) > before, f"{action} to start")
        return task

    try:
        yield start
    finally:
        await plan.close()


async def cancel(task):
    task.cancel()
    await asyncio.wait([task])


@both_kinds
async def test_a_function_returns_a_message_or_none(prefix, monkeypatch, capfd):
    monkeypatch.setenv("HEADRACE_QUEUE", "orders")
    source = f"""
    import os
    {prefix}def run(message, context):
        print("printed")
        context.log(f"saw {{message}}")
        if message % 2:
            return [message * context.params["by"], context.job["attempt"], os.environ["HEADRACE_QUEUE"]]
    """
    ran = await run_flow({"parameters": {"by": 10}, "steps": many([1, 2, 3], source)})
    assert ran.messages("code") == [[10, 1, "orders"], [30, 1, "orders"]]
    assert ran.step("code")["logs"] == ["saw 1", "saw 2", "saw 3"]
    assert "printed" not in capfd.readouterr().out


async def test_a_function_sees_the_job_as_expressions_do():
    shown = {"name": "shown", "from": ["job"], "map": {"fields": {"job": "job"}}}
    ran = await run_flow([*python("def run(m, c): return {'job': c.job}"), shown], loads('{"price": 1.10}'))
    assert dumps(ran.messages("code")) == dumps(ran.messages("shown"))


@both_kinds
async def test_a_generator_yields_many(prefix):
    ran = await run_flow(many([2500, 2], f"{prefix}def run(n, context):\n for i in range(n): yield i"))
    assert ran.messages("code") == [*range(2500), 0, 1]


async def test_a_function_may_come_from_a_module(tmp_path, monkeypatch):
    (tmp_path / "shop.py").write_text("def double(message, context): return message * 2")
    monkeypatch.chdir(tmp_path)
    assert (await run_flow([{"name": "code", "python": {"function": "shop:double"}}], 2)).messages(
        "code"
    ) == [4]


async def test_numbers_are_floats_that_keep_their_digits():
    message = loads('{"price": 1.10, "exact": 0.12345678901234567890123}')
    ran = await run_flow(python("def run(m, c): return m | {'twice': m['price'] * 2.0}"), message)
    assert dumps(ran.messages("code")) == b'[{"price":1.10,"exact":0.12345678901234567890123,"twice":2.2}]'


@both_kinds
async def test_an_error_fails_only_its_message_and_names_the_line(prefix):
    source = f"{prefix}def run(n, context):\n return object() if n == 5 else 10 // n"
    ran = await run_flow({"steps": many([1, 0, 5, 2], source), "onError": {"policy": "Ignore"}})
    zero, unwritable = ran.step("code")["badMessages"]
    assert ran.messages("code") == [10, 5]
    assert (zero["message"], unwritable["message"]) == (0, 5)
    assert "ZeroDivisionError" in zero["error"]
    assert "line 2 of the source" in zero["error"]


@both_kinds
async def test_no_message_is_run_after_the_one_that_stops_the_run(prefix, tmp_path):
    paths = [str(tmp_path / "first"), None, str(tmp_path / "third")]
    assert (await run_flow(many(paths, f"{prefix}def run(path, context): open(path, 'w')"))).failure
    assert [path.name for path in tmp_path.iterdir()] == ["first"]


@both_kinds
@pytest.mark.parametrize(("outages", "kind"), [(2, None), (3, FailureKind.TRANSIENT)])
async def test_each_message_has_its_own_retries_and_nothing_is_emitted_twice(prefix, outages, kind):
    source = f"""
    import collections, headrace
    tries = collections.Counter()
    {prefix}def run(message, context):
        yield message + "1"
        tries[message] += 1
        if tries[message] <= {outages}:
            raise headrace.Transient("down")
        yield message + "2"
    """
    ran = await run_flow(many(["a", "b"], source, retry={"attempts": 2, "interval": "1ms"}))
    assert ran.messages("code") == (["a1"] if kind else ["a1", "a2", "b1", "b2"])
    assert (ran.failure and ran.failure.kind) == kind


@pytest.mark.parametrize(("again", "emitted"), [("abc", "abc"), ("bca", "ab"), ("a", "ab")])
async def test_a_generator_goes_on_only_if_it_yields_the_same_again(again, emitted):
    source = f"""
    import headrace
    tries = iter(["ab", {again!r}])
    def run(message, context):
        yield from (outputs := next(tries))
        if outputs == "ab":
            raise headrace.Transient("down")
    """
    ran = await run_flow(python(source, retry={"interval": "1ms"}))
    assert ran.messages("code") == list(emitted)
    assert (ran.failure and ran.failure.kind) == (None if again == "abc" else FailureKind.TRANSIENT)


@pytest.mark.parametrize(
    ("source", "kind", "words"),
    [
        ("import no_such_module\ndef run(m, c): pass", FailureKind.PERMANENT, "no_such_module"),
        ("def run(m): pass", FailureKind.PERMANENT, "run(message, context)"),
        ("def run(m, c): raise SystemExit(1)", FailureKind.PERMANENT, "SystemExit"),
        (
            "import asyncio\nasync def run(m, c): raise asyncio.CancelledError",
            FailureKind.PERMANENT,
            "Cancelled",
        ),
        ("def run(m, c): raise ConnectionRefusedError", FailureKind.TRANSIENT, "ConnectionRefusedError"),
        ("import httpx\ndef run(m, c): raise httpx.ReadTimeout('')", FailureKind.TRANSIENT, "ReadTimeout"),
        ("raise TimeoutError\nrun = 0", FailureKind.TRANSIENT, "could not be loaded"),
        ("import os\ndef run(m, c): os._exit(3)", FailureKind.LOST, "exited with status 3"),
        ("import os\nasync def run(m, c): os.kill(os.getpid(), 9)", FailureKind.LOST, "memory"),
        ("import os\nos._exit(4)\nrun = 0", FailureKind.LOST, "exited with status 4"),
    ],
)
async def test_what_no_message_is_to_blame_for_fails_the_run(source, kind, words):
    ran = await run_flow({"steps": python(source, retry={"attempts": 0}), "onError": {"policy": "Ignore"}})
    assert ran.failure.kind == kind
    assert words in ran.failure.text


@pytest.mark.parametrize(("source", "words"), [("def run(:", "line 1"), ("def main(): pass", "must define")])
def test_the_source_is_checked_with_the_manifest(source, words):
    with pytest.raises(ValidationError, match=words):
        plan_of(python(source))


@pytest.mark.parametrize("source", ["def run(m, c):\n while True: pass", "while True: run = 0"])
async def test_spinning_code_ends_at_the_timeout(source):
    ran = await run_flow({"steps": python(source), "timeout": "500ms"})
    assert "timeout" in ran.failure.text


@both_kinds
@pytest.mark.parametrize("action", ["spin", "match", "shell"])
async def test_cancelling_ends_the_code_and_spares_its_neighbour(prefix, action, tmp_path):
    async with jobs_of(obedient(prefix), tmp_path) as start:
        neighbour, stuck = await start("wait"), await start(action)
        if action == "shell":
            await eventually(lambda: pids(tmp_path / "sleeper"))
        await cancel(stuck)
        assert not is_running(*pids(tmp_path / action))
        await eventually(lambda: not any(map(is_running, pids(tmp_path / "sleeper"))))
        (tmp_path / "go").touch()
        assert (await neighbour).failure is None


async def test_cancelling_code_that_awaits_repeats_nothing(tmp_path):
    async with jobs_of(obedient("async "), tmp_path) as start:
        first, second = await start("wait"), await start("wait")
        await cancel(first)
        (tmp_path / "go").touch()
        assert (await second).failure is None
        assert len(pids(tmp_path / "wait")) == 2
        assert len(set(pids(tmp_path / "wait"))) == 1


@both_kinds
async def test_new_jobs_pass_one_that_spins(prefix, tmp_path):
    async with jobs_of(obedient(prefix), tmp_path) as start:
        spinning = await start("spin")
        assert (await (await start("quick"))).failure is None
        assert (len(pids(tmp_path / "spin")), len(pids(tmp_path / "quick"))) == (1, 1)
        await cancel(spinning)


async def test_a_job_that_another_stalls_is_moved_before_its_time_is_up(tmp_path):
    async with jobs_of({"steps": obedient("async "), "timeout": "12s"}, tmp_path) as start:
        neighbour, spinning = await start("wait"), await start("spin")
        (tmp_path / "go").touch()
        assert (await neighbour).failure is None
        await cancel(spinning)


@both_kinds
async def test_only_the_job_that_kills_its_process_is_lost(prefix, tmp_path):
    async with jobs_of(obedient(prefix), tmp_path) as start:
        neighbours = [await start("wait") for _ in range(5 if prefix else 1)]
        assert (await (await start("exit"))).failure.kind == FailureKind.LOST
        (tmp_path / "go").touch()
        assert not any(result.failure for result in await asyncio.gather(*neighbours))


@pytest.mark.parametrize("action", ["spin", "match"] if sys.platform == "linux" else ["spin"])
async def test_the_code_dies_with_its_worker(action, tmp_path, pytestconfig):
    message = {"folder": str(tmp_path), "action": action}
    program = f"import asyncio, tests.support.flows as f; asyncio.run(f.run_flow({obedient('')}, {message}))"
    with subprocess.Popen([sys.executable, "-c", program], cwd=pytestconfig.rootpath) as worker:
        try:
            (child,) = await eventually(lambda: pids(tmp_path / action))
        finally:
            worker.kill()
    await eventually(lambda: not is_running(child), "the child to die")


async def test_an_error_of_loading_points_at_no_file_of_ours():
    ran = await run_flow([{"name": "it", "python": {"function": "json:nothing"}}])
    assert ran.failure.text.endswith("has no attribute 'nothing'")
