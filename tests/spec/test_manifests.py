"""Reading manifests from files."""

import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace.spec.manifests import load, parse

ROOT = Path(__file__).parents[2]
QUEUE = "apiVersion: headrace.dev/v1alpha1\nkind: Queue\nmetadata: {name: q}\n"
FLOW = QUEUE.replace("Queue", "Flow") + "spec:\n  queue: q\n  steps: [{name: a, log: {}}]\n"
STEPS = FLOW.replace(" [{name: a, log: {}}]", "\n  - {name: a, log: {}}")
SECRET = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n"
BOMB = "a0: &a0 [1, 1]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
OURS = re.compile(r"^kind: (Queue|Flow)$", re.MULTILINE)


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        (FLOW + "  parameters:\n    x: 1\n    y: 2\n", 9, "kubectl reads the key y as true"),
        (FLOW + "  parameters: {010: a}\n", 7, "the key 010 as 8"),
        (STEPS + "  - name: b\n    log: {}\n    from: [c]\n", 10, "step 'b': from: 'c' does not exist"),
        (STEPS + "  - {name: b, from: [c], log: {}}\n  - {name: c, log: {}}\n", 8, "form a loop"),
        (STEPS + "  - {name: a, log: {}}\n", 8, "two steps are named 'a'"),
        (FLOW + "  queue: r\n", 7, "written twice"),
        (FLOW + "  on_error: {}\n", 7, "did you mean onError?"),
        (FLOW + "  parameters: {a: {{message.id}}}\n", 7, "needs quotes"),
        (FLOW + "  parameters: {a: .inf}\n", 7, "JSON"),
        (FLOW + "  parameters: {a: *.csv}\n", 7, "quotes"),
        (FLOW + r'  parameters: {a: "\ud83d"}', 7, "half of a character"),
        (FLOW + r'  parameters: {a: "\U99999999"}', 1, "names no character"),
        (FLOW + "\tactive: true\n", 7, "not valid YAML"),
        (f"{FLOW}---\n{QUEUE}spec:\n  workers: '2'\n", 12, "Queue q: spec.workers: must be a whole number"),
        (QUEUE.replace("v1alpha1", "v1"), 1, "headrace.dev/v1alpha1"),
        (QUEUE.replace("Queue", "queue"), 2, "must be Queue or Flow"),
        (SECRET + "data: {url: 'not base64'}\n", 4, "stringData"),
        (SECRET + "stringData: {port: 22}\n", 4, "must be text"),
        ("steps: []\n", 1, "not a manifest"),
        ("[" * 5000, 1, "nested more than 100"),
        (BOMB, 18, "aliases"),
        (f"a: &a {'x' * 50_000}\nb: [{'*a,' * 100}]", 2, "aliases make more than 4 MiB"),
        (f"a: &a {{? {'x' * 50_000}: 1}}\nb: [{'*a,' * 100}]", 2, "aliases make more than 4 MiB"),
        (f"a: &a {'[' * 60}{']' * 60}\nb: {'[' * 60}*a{']' * 60}", 2, "nested more than 100"),
    ],
    ids=lambda value: str(value)[-25:],
)
def test_an_error_has_its_file_line_and_cause(text, line, words):
    [error] = parse(text, "a.yaml").errors
    assert (error.file, error.line, words in error.text) == ("a.yaml", line, True), error


def test_a_character_that_json_writes_as_two_escapes_is_one():
    [flow] = parse(FLOW + r'  parameters: {"\ud83d\ude00": "\ud83d\ude00"}', "a.yaml").flows
    assert flow.spec.parameters == {"\U0001f600": "\U0001f600"}


def test_a_parameter_that_loses_its_point_is_warned_of():
    [warning] = parse(FLOW + "  parameters: {rate: 2.0, vat: 0.5, count: 2}\n", "a.yaml").warnings
    assert "parameters.rate: kubectl reads 2.0 as the whole number 2" in warning.text


def test_folders_lists_and_secrets_are_read_and_other_kinds_left(tmp_path):
    items = [FLOW, "apiVersion: v1\nkind: ConfigMap\ndata: {on: x}\n"]
    listed = "".join("- " + item.replace("\n", "\n  ").rstrip(" ") for item in items)
    (tmp_path / "list.yaml").write_text(f"apiVersion: v1\nkind: List\nitems:\n{listed}", encoding="utf-8-sig")
    (tmp_path / "queue.yml").write_text(f"---\n{QUEUE}spec:\n---\n", encoding="utf-16")
    (tmp_path / "secret.yaml").write_text(SECRET + "data: {a: YQ==, b: Yg==}\nstringData: {b: later}\n")
    (tmp_path / "notes.txt").write_text("not: [yaml")
    manifests = load([tmp_path])
    assert (manifests.errors, len(manifests.flows), len(manifests.queues)) == ([], 1, 1)
    assert manifests.secrets() == {"s": {"a": "a", "b": "later"}}


def test_a_flow_sees_no_secret_of_another_namespace():
    manifests = parse(SECRET.replace("name: s", "name: s, namespace: live"), "a.yaml")
    assert (manifests.secrets("trial"), manifests.secrets("live")) == ({}, {"s": {}})


def test_resources_are_checked_against_each_other():
    consumer = FLOW + "  trigger: {consume: {}}\n"
    second, stray = consumer.replace("name: q", "name: r"), FLOW.replace(": q", ": s")
    standby, unknown = parse("---\n".join([QUEUE, consumer, second, stray]), "a.yaml").warnings
    assert "Flow r" in standby.text and "Standby" in standby.text
    assert "no Queue named 's'" in unknown.text


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.integers(0, len(FLOW)), st.lists(st.sampled_from([*"[]{}:-,&*!?#'\"\n\0 a1", "<<", "null", "---"])))
def test_a_damaged_manifest_gives_findings_and_never_a_crash(place, damage):
    text = FLOW[:place] + "".join(damage) + FLOW[place:]
    assert all(1 <= error.line <= text.count("\n") + 1 for error in parse(text, "a.yaml").errors)


def published_manifests():
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/**/*.md")]:
        for block in re.finditer(r"^```ya?ml\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL):
            yield page, block[1]
        for block in re.finditer(r"<<'?EOF'?\n(.*?)^EOF$", page.read_text(), re.MULTILINE | re.DOTALL):
            yield page, block[1]
    for file in ROOT.glob("examples/**/*.yaml"):
        if "templates" not in file.parts:  # Those are Helm's to fill in.
            yield file, file.read_text()


def test_every_manifest_in_the_docs_and_examples_is_valid():
    found = [parse(text, str(file)) for file, text in published_manifests() if OURS.search(text)]
    assert len(found) > 5
    assert [str(error) for manifests in found for error in manifests.errors] == []
