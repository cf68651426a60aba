"""What holds in every place: a local folder, S3 on SeaweedFS, and SFTP on OpenSSH."""

import pytest

from headrace.spec.runs import FailureKind

pytestmark = pytest.mark.xdist_group("file-servers")


def read(path, **settings):
    return {"name": "read", "readFile": {"path": path, **settings}}


def write(path, name="write", **settings):
    return {"name": name, "writeFile": {"path": path, **settings}}


def values(*items):
    return {"name": "values", "values": {"items": list(items)}}


def fail_unless(condition):
    return {"name": "check", "map": {"fields": {"ok": f"1 / ({condition} ? 1 : 0)"}}}


async def test_files_with_byte_order_marks_keep_their_text_through_a_copy(folder):
    for name in ("in/b.csv", "in/a.csv"):
        folder.put(name, "\ufeffid,zip,country\n007,01067,NA\n")
    expected = [{"id": "007", "zip": "01067", "country": "NA"}] * 2

    copied = await folder.run(read("in/*.csv"), write("out/new/all.csv"))
    again = await folder.run(read("out/new/all.csv"))

    assert copied.messages("read") == copied.messages("write") == again.messages("read") == expected


async def test_a_glob_takes_matching_files_in_order_and_no_hidden_one(folder):
    for name in (
        "b.jsonl",
        "a.jsonl",
        "x/y/c.jsonl",
        "x/d.jsonl",
        "x/.e.jsonl",
        ".git/f.jsonl",
        "~$g.jsonl",
        "h.txt",
    ):
        folder.put(name, f'"{name}"')

    async def matches(pattern):
        ran = await folder.run(read(pattern))
        assert ran.failure is None
        return ran.messages("read")

    assert await matches("**/*.jsonl") == ["a.jsonl", "b.jsonl", "x/d.jsonl", "x/y/c.jsonl"]
    assert await matches("[a-c].jsonl") == ["a.jsonl", "b.jsonl"]
    assert await matches("*/?.jsonl") == ["x/d.jsonl"]
    assert await matches("*.csv") == []
    folder.put("copy[1].jsonl", "1")
    assert await matches("copy[1].jsonl") == [1]


async def test_a_name_from_a_message_is_never_a_pattern(folder):
    name = "50% [a*] #ü?"
    await folder.run(values(1), write("{{job.input}}.jsonl"), input=name)
    await folder.run(values(2), write("50% a #üx.jsonl"))

    assert (await folder.run(read("{{message}}.jsonl"), input=name)).messages("read") == [1]
    assert (await folder.run(read("{{message}}.jsonl"), input="*")).failure


async def test_a_missing_file_fails_the_run_for_good(folder):
    ran = await folder.run(read("{{message}}.csv"), input="private-name")
    assert ran.failure.kind == FailureKind.PERMANENT
    assert "private-name.csv: no such file" in ran.failure.text.lower()
    assert "private-name" not in ran.failure.summary and "correct `path`" in ran.failure.summary


async def test_two_steps_cannot_write_one_file(folder):
    def steps(*paths):
        return [{"name": f"write{n}", "writeFile": {"path": path}} for n, path in enumerate(paths)]

    ran = await folder.run(*steps("a.jsonl", "./a.jsonl"), input=1)
    assert "writes the same file" in ran.failure.summary
    assert folder.contents() == {}
    assert (await folder.run(*steps("a.jsonl", "b.jsonl"), input=1)).failure is None


async def test_only_new_skips_what_a_completed_run_has_seen(folder):
    state = {}

    async def run(condition="true"):
        ran = await folder.run(read("*.jsonl", onlyNew=True), fail_unless(condition), state=state)
        return ran.messages("read")

    folder.put("a.jsonl", "1")
    assert await run() == [1]
    assert await run() == []
    folder.put("b.jsonl", "2")
    assert await run("message != 2") == [2]
    assert await run() == [2]
    folder.put("a.jsonl", "111")
    assert await run() == [111]


async def test_a_failed_run_leaves_the_old_file_and_nothing_else(folder):
    folder.put("out.jsonl", "old")
    ran = await folder.run(values(1, 2), write("out.jsonl"), fail_unless("message == 1"))
    assert ran.failure
    assert folder.contents() == {"out.jsonl": "old"}

    await folder.run(values(1, 2), write("out.jsonl"))
    assert folder.contents() == {"out.jsonl": "1\n2\n"}


async def test_a_dry_run_shows_the_file_and_writes_nothing(folder):
    ran = await folder.run(values(1, 2), write("out.jsonl"), dry_run=True)
    [shown] = ran.step("write")["shown"]
    assert (shown["path"].split("/")[-1], shown["messages"], shown["bytes"]) == ("out.jsonl", 2, 4)
    assert folder.contents() == {}


async def test_a_file_of_many_parts_arrives_whole(folder):
    content = f'"{"x" * 100_000}"\n' * 100
    folder.put("big.jsonl", content)
    ran = await folder.run(read("big.jsonl"), write("copy.jsonl"))
    assert ran.failure is None
    assert folder.contents()["copy.jsonl"] == content


async def test_a_path_stays_under_the_connection(folder):
    for path in ("../out.jsonl", "sftp://127.0.0.1:1/out.jsonl"):
        ran = await folder.run(values(1), write(path))
        assert "Secret 'files'" in ran.failure.text
