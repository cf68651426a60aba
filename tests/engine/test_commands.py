"""`headrace validate` and `headrace test -f`."""

import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from headrace.cli import main

FLOW = """\
apiVersion: headrace.dev/v1alpha1
kind: Flow
metadata: {name: orders}
spec:
  queue: orders
  parameters: {zip: "01000", vat: 0.19}
  steps:
    - name: shape
      map: {fields: {zip: params.zip, vat: params.vat, id: message.id}}
    - name: send
      publish: {queue: next}
"""
COPY = """\
apiVersion: headrace.dev/v1alpha1
kind: Flow
metadata: {name: copy}
spec:
  queue: orders
  steps:
    - {name: read, readFile: {path: in.csv, onlyNew: true}}
    - {name: save, writeFile: {path: out.jsonl}}
"""


@pytest.fixture
def headrace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "flow.yaml").write_text(FLOW)
    return lambda *args, **more: CliRunner().invoke(main, args, catch_exceptions=False, **more)


def test_a_flow_runs_with_its_input_and_parameters_and_keeps_every_digit(headrace):
    options = ["--input", '{"id": 12345678901234567890.10}', "--param", "zip=02345", "--param", "vat=0.07"]
    done = headrace("test", "-f", "flow.yaml", *options, "-o", "json")
    shape, send = json.loads(done.stdout, parse_float=str)["steps"]
    assert shape["messages"] == [{"id": "12345678901234567890.10", "vat": "0.07", "zip": "02345"}]
    assert (done.exit_code, send["shown"][0]["queue"]) == (0, "next")


@pytest.mark.parametrize(
    ("args", "status", "said"),
    [
        (["test", "-f", "flow.yaml", "--input", "{}"], 1, "step 'shape'"),
        (["test", "-f", "flow.yaml", "--param", "vat=high"], 2, "must be a number"),
        (["test", "-f", "flow.yaml", "--param", "tax=1"], 2, "choose one of vat, zip"),
        (["test", "-f", "flow.yaml", "other"], 2, "name one of orders"),
        (["test", "-f", "flow.yaml", "--state", "flow.yaml"], 2, "cannot use flow.yaml"),
        (["test", "-f", "gone.yaml"], 2, "cannot read gone.yaml"),
        (["test"], 2, "-f"),
        (["validate", "-f", "."], 0, "1 Flow"),
    ],
)
def test_the_exit_status_and_the_words_say_what_happened(headrace, args, status, said):
    done = headrace(*args)
    assert (done.exit_code, said in done.output) == (status, True), done.output


def test_validate_points_at_the_line_for_people_and_for_scripts(headrace):
    wrong = FLOW.replace("publish:", "publsh:")
    assert "-:11: Flow orders: step 'send': publsh: unknown field; did you mean publish?" in (
        headrace("validate", "-f", "-", input=wrong).stderr
    )
    done = headrace("validate", "-f", "-", "-o", "json", input=wrong)
    assert (done.exit_code, json.loads(done.stdout)["errors"][0]["line"]) == (2, 11)


def test_a_warning_fails_only_with_strict(headrace):
    suspicious = FLOW.replace('"01000"', "01000")
    done = headrace("validate", "-f", "-", input=suspicious)
    assert (done.exit_code, "kubectl reads 01000 as 512" in done.stderr) == (0, True)
    assert headrace("validate", "--strict", "-f", "-", input=suspicious).exit_code == 2


def test_state_moves_only_in_a_file_and_never_in_a_dry_run(headrace, tmp_path):
    (tmp_path / "copy.yaml").write_text(COPY)
    (tmp_path / "in.csv").write_text("a,b\n1,2\n3,4\n")

    def rows(*options):
        done = headrace("test", "-f", ".", "copy", "--sample", "1", "-o", "json", *options)
        read = json.loads(done.stdout)["steps"][0]
        return read["out"], len(read["messages"])

    assert rows("--dry-run", "--state", "state") == (2, 1)
    assert not (tmp_path / "out.jsonl").exists()
    assert [rows(), rows("--state", "state"), rows("--state", "state"), rows()] == [
        (2, 1),
        (2, 1),
        (0, 0),
        (2, 1),
    ]


def test_a_small_flow_loads_no_driver(headrace):
    command = [sys.executable, "-X", "importtime", "-c", "from headrace.cli import main; main()"]
    done = subprocess.run(
        [*command, "test", "-f", "flow.yaml", "--input", '{"id": 1}'], capture_output=True, text=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "headrace.engine.pump" in loaded
    assert not loaded & {"aiohttp", "sqlalchemy", "kubernetes", "nats", "rich"}
