"""`readFile` and `writeFile` in flows, on the local disk."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from pydantic import ValidationError

from headrace.spec.runs import FailureKind
from headrace.spec.steps.files import ReadFile, WriteFile
from headrace.steps.files import delivery, seen
from headrace.steps.files.storage.base import Entry
from tests.support.flows import run_flow


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written() -> dict[str, str]:
    return {str(path): path.read_text() for path in Path().rglob("*") if path.is_file()}


async def read(path, *, roots=None, **settings):
    return await run_flow([{"name": "read", "readFile": {"path": path, **settings}}], roots=roots)


async def write(items, path, *, roots=None, **settings):
    steps = [
        {"name": "items", "values": {"items": items}},
        {"name": "write", "writeFile": {"path": path, **settings}},
        {"name": "bad", "from": ["write.errors"], "map": {"fields": {"why": "message.error"}}},
    ]
    return await run_flow(steps, roots=roots)


async def test_a_suppliers_file_asks_for_each_setting_that_it_needs():
    Path("prices.csv").write_text(
        "Preisliste Müller\r\nArtikel;Preis;Gültig\r\n007;1.234,50;31.01.2027\r\n", "cp1252"
    )
    assert "prices.csv: line 1 is not utf-8 text; set `encoding`" in (await read("prices.csv")).failure.text
    ran = await read("prices.csv", encoding="cp1252")
    assert "the title above it is skipped" in str(ran.step("read")["logs"])
    assert ran.messages("read") == [{"Artikel": "007", "Preis": "1.234,50", "Gültig": "31.01.2027"}]


async def test_quote_escape_and_footer_rows_are_settings():
    Path("in.csv").write_text("a,b\n'it\\'s, ok',1\nTotal,1\n")
    failed = await read("in.csv", quote="'", escape="\\")
    assert ("`footerRows: 1`" in failed.failure.text, failed.step("read")["out"]) == (True, 0)
    ran = await read("in.csv", quote="'", escape="\\", footerRows=1)
    assert ran.messages("read") == [{"a": "it's, ok", "b": "1"}]
    Path("in.tsv").write_text('a\tb\n"x\t1\n')
    assert (await read("in.tsv", quote="")).messages("read") == [{"a": '"x', "b": "1"}]


async def test_rows_and_bad_rows_know_their_file_and_line():
    Path("in.csv").write_text('a,b\n\n1,"x\ny"\n2,x,y\n3,z\n')
    where = {"fields": {"at": "origin.file + ':' + string(origin.line)"}}
    ran = await run_flow(
        [
            {"name": "read", "readFile": {"path": "in.csv"}},
            {"name": "good", "map": where},
            {"name": "bad", "from": ["read.errors"], "map": where},
        ]
    )
    assert ran.messages("good") == [{"at": "in.csv:3"}, {"at": "in.csv:6"}]
    assert ran.messages("bad") == [{"at": "in.csv:5"}]


async def test_a_ragged_row_stops_the_run_and_names_its_line():
    Path("in.csv").write_text("a,b\n1,2\n3\n")
    failure = (await read("in.csv")).failure
    assert all(part in failure.text for part in ("read", "in.csv", "line 3", "1 cell"))


async def test_a_glob_may_mix_formats():
    await write([{"a": "x", "b": "y"}], "1.xlsx")
    await write([{"a": "x", "b": "y"}], "2.TSV")
    await write([{"a": "x", "b": "y"}], "3.json")
    assert Path("2.TSV").read_text() == "a\tb\nx\ty\n"
    assert (await read("*")).messages("read") == [{"a": "x", "b": "y"}] * 3


async def test_messages_go_to_the_files_that_they_name_and_no_further():
    names = ["a", "b", "./a", "../escape", "/absolute", "x" * 300]
    ran = await write([{"to": name} for name in names], "out/{{message.to}}.jsonl")
    assert written()["out/a.jsonl"] == '{"to":"a"}\n{"to":"./a"}\n'
    assert all(name.startswith("out/") for name in written())
    assert ran.step("write")["errors"] >= 2
    assert ran.step("write")["out"] + ran.step("write")["errors"] == len(names)


async def test_a_run_may_not_write_files_without_end(monkeypatch):
    monkeypatch.setattr(delivery, "MAX_FILES", 2)
    ran = await write([1, 2, 3], "{{message}}.json")
    assert "more than 2 files" in ran.failure.text
    assert written() == {}


async def test_a_message_that_does_not_fit_is_not_passed_on():
    ran = await write([{"a": 1}, 2, {"a": 3}], "out.csv")
    assert ran.messages("write") == [{"a": 1}, {"a": 3}]
    assert "only an object can be a row" in ran.messages("bad")[0]["why"]


async def test_no_message_means_no_file_unless_one_is_asked_for():
    await write([], "none.csv")
    await write([], "empty.csv", writeEmpty=True, columns=["a", "b"])
    await write([], "empty.json", writeEmpty=True)
    assert written() == {"empty.csv": "a,b\n", "empty.json": "[]\n"}


async def test_a_run_that_times_out_writes_nothing():
    steps = [
        {"name": "write", "writeFile": {"path": "out.json"}},
        {"name": "wait", "wait": {"duration": "1h"}},
    ]
    ran = await run_flow({"steps": steps, "timeout": "100ms"}, input=1)
    assert "timeout" in ran.failure.text
    assert written() == {}


async def test_a_file_too_large_for_a_mail_is_written_but_not_attached(monkeypatch):
    monkeypatch.setattr(delivery, "MAX_ATTACHED", 10)
    steps = [
        {"name": "items", "values": {"items": ["a", "long-name", "b"]}},
        {"name": "write", "writeFile": {"path": "{{message}}.jsonl"}},
    ]
    mail = {"connection": "mail", "to": ["ops@example.com"], "attach": ["write"]}
    ran = await run_flow({"steps": steps, "notify": [{"when": ["Completed"], "email": mail}]})
    assert ran.result.files["write"] == [("a.jsonl", b'"a"\n'), ("b.jsonl", b'"b"\n')]
    assert "long-name.jsonl is not attached" in ran.step("write")["logs"][0]
    assert len(written()) == 3


async def test_a_replaced_file_keeps_its_mode():
    Path("out.json").touch(0o600)
    await write([1], "out.json")
    assert Path("out.json").stat().st_mode & 0o777 == 0o600


async def test_no_scratch_file_outlives_a_run(tmp_path_factory, monkeypatch):
    scratch = tmp_path_factory.mktemp("scratch")
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    Path("folder.csv").mkdir()
    assert (await write([{"a": 1}], "out.xlsx")).failure is None
    assert (await write([{"a": 1}], "folder.csv")).failure
    assert list(scratch.iterdir()) == []


@pytest.mark.parametrize(
    "path", ["outside/a.json", "volume/link/a.json", "volume/../outside/a.json", "volume2/a.json"]
)
async def test_in_a_pod_a_file_must_lie_on_a_volume(tmp_path, path):
    for name in ("volume", "volume2", "outside"):
        Path(name).mkdir()
        Path(name, "a.json").write_text("1")
    Path("volume/link").symlink_to(tmp_path / "outside")
    roots, before = [tmp_path / "volume"], written()

    for ran in (await read(path, roots=roots), await write([2], path, roots=roots)):
        assert "outside the queue's volumes" in ran.failure.summary
    assert written() == before
    assert (await read("volume/a.json", roots=roots)).messages("read") == [1]


async def test_a_pipe_is_neither_waited_for_nor_replaced():
    os.mkfifo("pipe.json")
    for ran in (await read("pipe.json"), await write([1], "pipe.json")):
        assert "name a plain file" in ran.failure.text


async def test_a_file_that_grows_while_it_is_read_is_left_for_the_next_run():
    Path("in.jsonl").write_text(f'"{"x" * 100_000}"\n' * 50)
    grow = f"def run(message, context):\n    open({str(Path('in.jsonl').resolve())!r}, 'a').write(' ')"
    state = {}
    steps = [
        {"name": "read", "readFile": {"path": "in.jsonl", "onlyNew": True}},
        {"name": "grow", "python": {"source": grow}},
    ]
    ran = await run_flow(steps, state=state)
    assert (ran.failure.kind, state) == (FailureKind.TRANSIENT, {})


def test_only_new_forgets_files_that_are_gone_before_those_that_are_there(monkeypatch):
    monkeypatch.setattr(seen, "MAX_FILES", 2)
    stays, goes, comes = Entry("stays"), Entry("goes"), Entry("comes")
    memory = seen.Seen(None)
    for listing in ([stays, goes], [comes, stays]):
        for file in memory.keep_new(listing):
            memory.add(file)
        memory = seen.Seen(memory.state())
    assert memory.keep_new([stays, goes, comes]) == [goes]


@pytest.mark.parametrize("extension", ["csv", "json", "jsonl", "xlsx"])
async def test_times_come_back_the_same_in_any_zone(extension, monkeypatch):
    times = {"plain": "2027-01-31T08:30:00", "offset": "2027-01-31T08:30:00+02:00", "date": "2027-01-31"}
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Asia/Tokyo")
        time.tzset()
        await write([times], f"times.{extension}")
        ran = await read(f"times.{extension}")
    time.tzset()
    assert ran.messages("read") == [times]


@pytest.mark.parametrize(
    ("model", "settings", "cause"),
    [
        (ReadFile, {"path": "in/", "format": "csv"}, "names a folder"),
        (ReadFile, {"path": "in.txt"}, "set `format`"),
        (ReadFile, {"path": "in.csv", "encoding": "ansi-ish"}, "no text encoding"),
        (ReadFile, {"path": "in.csv", "encoding": "base64"}, "no text encoding"),
        (ReadFile, {"path": "in.csv", "delimiter": '"'}, "cannot separate"),
        (WriteFile, {"path": "out.csv", "columns": ["a", "a"]}, "named twice"),
        (WriteFile, {"path": "out.xlsx", "sheet": "a/b"}, "a sheet's name"),
        (WriteFile, {"path": "out.json", "encoding": "cp1252"}, "UTF-8"),
    ],
)
def test_settings_that_cannot_work_are_refused_before_any_run(model, settings, cause):
    with pytest.raises(ValidationError, match=cause):
        model.model_validate(settings)


def test_a_setting_of_another_format_gets_a_warning():
    assert ReadFile(path="in.json", sheet="a").warnings() == ["`sheet` has no effect on json files"]


@pytest.mark.parametrize(("source", "target"), [("csv", "json"), ("json", "jsonl"), ("jsonl", "csv")])
def test_memory_does_not_grow_with_the_file(source, target):
    steps = [
        {"name": "read", "readFile": {"path": f"in.{source}"}},
        {"name": "write", "writeFile": {"path": f"out.{target}"}},
    ]
    flow = {"apiVersion": "headrace.dev/v1alpha1", "kind": "Flow", "metadata": {"name": "copy"}}
    Path("flow.yaml").write_text(json.dumps(flow | {"spec": {"queue": "any", "steps": steps}}))
    note = "x" * 1000
    head, row, tail = {
        "csv": ("id,note\n", f"1,{note}\n", ""),
        "json": ("[", f'{{"note":"{note}"}},', "{}]"),
        "jsonl": ("", f'{{"note":"{note}"}}\n', ""),
    }[source]
    # The command's parent is a small process of its own, because a child's peak starts at its parent's.
    measure = (
        "import resource, subprocess, sys; subprocess.check_output(sys.argv[1:]);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )

    def peak(rows: int) -> int:
        Path(f"in.{source}").write_text(head + row * rows + tail)
        command = [sys.executable, "-m", "headrace.cli", "test", "-f", "flow.yaml"]
        return int(subprocess.check_output([sys.executable, "-c", measure, *command]))

    assert 1.5 * peak(1000) > peak(40_000)
    assert Path(f"out.{target}").stat().st_size > 40_000_000


async def test_a_tsv_file_is_split_at_tabs_alone():
    Path("in.tsv").write_text("Name\tPrice, net, EUR\nA, red\t1,50\n")
    assert (await read("in.tsv")).messages("read") == [{"Name": "A, red", "Price, net, EUR": "1,50"}]
