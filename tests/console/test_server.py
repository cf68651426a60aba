"""The server's API on a file, with no browser."""

import aiohttp
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace.console.file import FileWorkspace
from headrace.console.gitops import manager_of
from headrace.console.server import listen, serve
from headrace.console.text import print_manifest, read_one

FLOWS = "/api/namespaces/default/flows"
FLOW = """\
apiVersion: headrace.dev/v1alpha1
kind: Flow
metadata: {name: %s}
spec: {queue: orders, steps: [{name: say, log: {text: hello}}]}
"""


@pytest.fixture
def file(tmp_path):
    return tmp_path / "flows.yaml"


@pytest.fixture
async def http(file):
    async with serve(FileWorkspace(file), listen(0)) as address:
        origin, _, token = address.partition("/#token=")
        async with aiohttp.ClientSession(origin, headers={"Authorization": f"Bearer {token}"}) as session:
            yield session


@pytest.mark.parametrize(
    ("headers", "status", "reason"),
    [
        ({"Authorization": ""}, 401, "BadLaunchToken"),
        ({"Authorization": "Bearer wröng"}, 401, "BadLaunchToken"),
        ({"Host": "example.com"}, 403, "BadHost"),
        ({"Host": "localhost.example.com:80"}, 403, "BadHost"),
        ({"Origin": "https://example.com"}, 403, "BadOrigin"),
        ({"Origin": "http://127.0.0.1:1"}, 403, "BadOrigin"),
        ({"Origin": "null"}, 403, "BadOrigin"),
    ],
)
async def test_only_the_launching_browser_gets_in(http, file, headers, status, reason):
    answer = await http.post(FLOWS, json={"text": FLOW % "a"}, headers=headers)
    assert (answer.status, (await answer.json())["reason"]) == (status, reason)
    assert not file.exists()


async def test_the_page_may_load_nothing_from_elsewhere(http):
    policy = (await http.get("/ns/default/flows")).headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy


async def test_flows_are_added_to_a_file_and_removed_from_it(http, file):
    for name in "abc":
        assert (await http.post(FLOWS, json={"text": FLOW % name})).ok
    assert (await http.post(FLOWS, json={"text": FLOW % "a"})).status == 409
    assert (await http.delete(f"{FLOWS}/b")).ok
    assert file.read_text() == FLOW % "a" + "---\n" + FLOW % "c"


async def test_a_save_keeps_a_files_link_mode_and_line_ends(http, file):
    real = file.with_name("real.yaml")
    real.write_bytes(written := (FLOW % "a" + "---\n" + FLOW % "b").replace("\n", "\r\n").encode())
    real.chmod(0o640)
    file.symlink_to(real)
    base = (await (await http.get(f"{FLOWS}/b")).json())["text"]
    assert (await http.put(f"{FLOWS}/b", json={"text": base.replace("hello", "bye"), "base": base})).ok
    assert real.read_bytes() == b"bye".join(written.rsplit(b"hello", 1))
    assert real.stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a: [", "line 1"),
        ("just text", "one manifest"),
        (FLOW % "a" + "---\n" + FLOW % "b", "one manifest"),
        (FLOW % "other", "the name must stay 'a'"),
        ((FLOW % "a").replace("Flow", "Queue"), "kind"),
        ((FLOW % "a").replace("log", "lug"), "step 'say'"),
        ("a: " + "[" * 200, "nested more than 100"),
        ("#" * (5 << 20), "at most 4 MiB"),
    ],
    ids=["syntax", "text", "two", "renamed", "kind", "step", "deep", "large"],
)
async def test_a_bad_save_names_its_cause_and_changes_nothing(http, file, text, cause):
    file.write_text(FLOW % "a")
    answer = await http.put(f"{FLOWS}/a", json={"text": text, "base": FLOW % "a"})
    assert answer.status in (400, 413)
    assert cause in (await answer.json())["message"]
    assert file.read_text() == FLOW % "a"


async def test_a_file_that_is_not_yaml_is_named_with_the_line(http, file):
    file.write_text(FLOW % "a" + "---\nb: c: d\n")
    message = (await (await http.get(FLOWS)).json())["message"]
    assert "flows.yaml" in message
    assert "6" in message


@pytest.mark.parametrize(
    ("metadata", "manager"),
    [
        ({"labels": {"team": "sales"}, "managedFields": [{"manager": "kubectl"}]}, None),
        ({"annotations": {"meta.helm.sh/release-name": "shop"}}, "Helm"),
        (
            {
                "annotations": {"meta.helm.sh/release-name": "a"},
                "labels": {"helm.toolkit.fluxcd.io/name": "a"},
            },
            "Flux",
        ),
        ({"managedFields": [{"manager": "argocd-controller"}]}, "Argo CD"),
    ],
)
def test_the_tool_that_applies_a_resource_is_recognised(metadata, manager):
    assert manager_of(metadata) == manager


TEXTS = st.text() | st.sampled_from(
    ["no", "y", "010", "0o7", "1e3", "1_0", "~", "12:30", "2027-01-31", "<<", "=", "a\n", " a\n b"]
)
VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(2**63), 2**63 - 1)
    | st.floats(-1e15, 1e15)
    | st.floats(1e21, 1e300)
    | TEXTS,
    lambda values: st.lists(values, max_size=3) | st.dictionaries(TEXTS, values, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(VALUES)
def test_a_printed_manifest_reads_back_the_same(value):
    manifest = {
        "apiVersion": "v1",
        "kind": "Any",
        "metadata": {"name": "a"},
        "spec": {"parameters": {"p": value}},
    }
    assert read_one(print_manifest(manifest)).value == manifest
