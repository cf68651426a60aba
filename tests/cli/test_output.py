import json
import re
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML

from headrace.cli import SUMMARIES, main
from headrace.cli.output.printing import print_table, show, to_json, to_yaml

OBEYED = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")
TEXT = st.text() | st.sampled_from(
    ["no", "Y", "010", "1e3", "null", "~", "2027-01-31", "a: b", "\x9b2J", "<<"]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(VALUES)
def test_json_and_yaml_read_back_the_same_and_hold_no_control_characters(value):
    as_json, as_yaml = to_json(value), to_yaml(value)

    assert json.loads(as_json) == yaml.safe_load(as_yaml) == YAML(typ="safe").load(as_yaml) == value
    assert not OBEYED.search(as_json + as_yaml)


@pytest.mark.parametrize("output", ["json", "yaml"])
def test_numbers_keep_every_digit(output, capsys):
    show(output, {"price": Decimal("0.100000000000000000000010"), "id": 2**80}, print)
    assert re.findall(r": ([\d.]+)", capsys.readouterr().out) == ["0.100000000000000000000010", str(2**80)]


def test_a_table_shows_text_as_text_and_stays_aligned(capsys):
    print_table(["A", "B"], [["\x1b[2J\n[red]", 1], ["日本", None]])

    assert capsys.readouterr().out.splitlines() == [
        "A                B",
        "\\x1b[2J\\n[red]   1",
        "日本             -",
    ]


@pytest.mark.parametrize("name", SUMMARIES)
def test_every_command_has_help_and_a_line_in_the_manual(name):
    result = CliRunner().invoke(main, [name, "--help"])

    assert (result.exit_code, "--namespace" in result.output) == (0, True)
    assert f"| `{name}" in (Path(__file__).parents[2] / "docs/cli.md").read_text()


def test_help_and_completion_import_no_client():
    script = """
import sys
from headrace.cli import SUMMARIES, main
[main.get_command(None, name) for name in SUMMARIES if name != "console"]
print(sorted({"aiohttp", "kubernetes", "nats", "rich"} & sys.modules.keys()))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["publish", "orders"], "either a message"),
        (["publish", "orders", "{oops"], "not valid JSON"),
        (["publish", "orders", "-f", "no-such-file"], "No such file"),
        (["start", "report", "--param", "vat"], "NAME=VALUE"),
        (["redrive", "orders", "a", "--all"], "in one way"),
        (["-A", "cancel", "orders", "a"], "use -n"),
        (["queues", "-o", "xml"], "xml"),
        (["qeues"], "No such command"),
    ],
)
def test_a_wrong_call_exits_with_2(arguments, cause, tmp_path):
    result = CliRunner().invoke(main, arguments, env={"KUBECONFIG": str(tmp_path / "none")})
    assert (result.exit_code, cause in result.stderr) == (2, True), result.output


@pytest.mark.parametrize("content", [None, "", "{oops", "contexts: []"])
def test_a_missing_or_broken_kubeconfig_is_named(content, tmp_path):
    path = tmp_path / "config"
    if content is not None:
        path.write_text(content)

    result = CliRunner().invoke(main, ["queues", "--kubeconfig", str(path)])

    assert (result.exit_code, str(path) in result.stderr) == (1, True), result.output
