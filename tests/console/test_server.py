"""The server's API on a file, with no browser."""

import asyncio
from contextlib import asynccontextmanager

import aiohttp
import pytest
from aiohttp import test_utils, web
from hypothesis import given, settings
from hypothesis import strategies as st
from yarl import URL

from headrace.client import Client, transport
from headrace.console.file import FileWorkspace
from headrace.console.gitops import is_bookkeeping, manager_of
from headrace.console.server import listen, serve
from headrace.console.text import print_manifest, read_one

FLOWS = "/api/namespaces/default/flows"
GATEWAY = "/api/namespaces/default/gateway"
FLOW = """\
apiVersion: headrace.dev/v1alpha1
kind: Flow
metadata: {name: %s}
spec: {queue: orders, steps: [{name: say, log: {text: hello}}]}
"""


@pytest.fixture
def file(tmp_path):
    return tmp_path / "flows.yaml"


@asynccontextmanager
async def calling(workspace):
    async with serve(workspace, listen(0)) as address:
        origin, _, token = address.partition("/#token=")
        async with aiohttp.ClientSession(origin, headers={"Authorization": f"Bearer {token}"}) as session:
            yield session


@pytest.fixture
async def http(file):
    async with calling(FileWorkspace(file)) as session:
        yield session


@pytest.fixture
async def relay(file):
    """A console whose gateway takes a moment, and then answers any call with the body that it got."""

    async def echo(request):
        await asyncio.sleep(0.2)
        return web.Response(body=await request.read() or b"{}")

    async def gateway(_):
        return client

    workspace = FileWorkspace(file)
    workspace.gateway = gateway
    async with (
        test_utils.RawTestServer(echo) as server,
        Client(str(server.make_url("")), namespace="default", token="any") as client,
        calling(workspace) as session,
    ):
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


async def test_another_apis_flow_of_the_same_name_is_left_alone(http, file):
    foreign = (FLOW % "a").replace("headrace.dev", "logging.example.com")
    file.write_text(foreign + "---\n" + FLOW % "a")
    assert len(await (await http.get(FLOWS)).json()) == 1
    assert (await http.delete(f"{FLOWS}/a")).ok
    assert file.read_text() == foreign


@pytest.mark.parametrize("method", ["GET", "PUT", "DELETE"])
async def test_a_name_that_two_flows_have_is_refused(http, file, method):
    first = FLOW % "a, namespace: live"
    file.write_text(written := first + "---\n" + FLOW % "a, namespace: staging")
    answer = await http.request(method, f"{FLOWS}/a", json={"text": FLOW % "a", "base": first})
    assert "2 flows named 'a'" in (await answer.json())["message"]
    assert file.read_text() == written


@pytest.mark.parametrize(("namespace", "outcome"), [("live", "Completed"), ("staging", "Failed")])
async def test_a_test_gets_only_the_secrets_of_its_flows_namespace(http, file, namespace, outcome):
    file.write_text(
        "{apiVersion: v1, kind: Secret, metadata: {name: shop, namespace: live},"
        " stringData: {url: 'http://127.0.0.1:9'}}"
    )
    text = (FLOW % f"a, namespace: {namespace}").replace("log: {text: hello}", "http: {connection: shop}")
    answer = await http.post("/api/namespaces/default/tests", json={"text": text, "input": {}})
    assert (await answer.json())["outcome"] == outcome


async def test_a_heading_above_a_separator_is_saved_once(http, file):
    text = "# Orders\n--- # of the shop\n" + FLOW % "a" + "---\n"
    stored = await (await http.post(FLOWS, json={"text": text})).json()
    for _ in range(2):
        stored = await (await http.put(f"{FLOWS}/a", json={"text": text, "base": stored["text"]})).json()
    assert file.read_text() == "# Orders\n# of the shop\n" + FLOW % "a"


@pytest.mark.parametrize("method", ["GET", "PUT", "DELETE"])
@pytest.mark.parametrize("name", ["%2E", "%2E%2E", "a%2Fstatus", "a%0A"])
async def test_what_cannot_be_a_name_is_refused(http, method, name):
    path = URL(f"{FLOWS}/{name}", encoded=True)
    answer = await http.request(method, path, json={"text": FLOW % "a", "base": ""})
    assert "cannot be a name" in (await answer.json())["message"]


@pytest.mark.parametrize(
    ("method", "path", "passed"),
    [
        ("GET", "/queues/a/jobs", True),
        ("POST", "/queues/a/purge", True),
        ("GET", "/queues/a/purge", False),
        ("DELETE", "/queues/a", False),
        ("POST", "/rotate", False),
        ("GET", "/journal/follow", False),
        ("PUT", "/flows/a/state/read", False),
    ],
)
async def test_only_the_pages_calls_reach_the_gateway(relay, method, path, passed):
    assert (await relay.request(method, GATEWAY + path)).ok == passed


async def test_a_test_in_a_pod_may_outlast_any_other_call(relay, monkeypatch):
    monkeypatch.setitem(transport.fetch.__kwdefaults__, "timeout", aiohttp.ClientTimeout(sock_read=0.001))
    answer = await relay.post(f"{GATEWAY}/flows/a/trials", data='{"input": 0.10000000000000000550}')
    assert await answer.text() == '{"input":0.10000000000000000550,"params":{},"sample":100,"dryRun":true}'


async def test_the_items_of_a_list_are_imported_one_by_one(http):
    queue = "apiVersion: headrace.dev/v1alpha1\nkind: Queue\nmetadata: {name: orders}\n"
    items = [FLOW % "a", queue, FLOW % "b, name: b", "kind: Secret\n"]
    text = "kind: List\nitems:" + "".join("\n- " + item.replace("\n", "\n  ") for item in items)
    flow, orders, twice, secret = await (await http.post("/api/split", json={"text": text})).json()
    assert read_one(flow["text"]).value == read_one(FLOW % "a").value
    assert (await http.post("/api/namespaces/default/queues", json={"text": orders["text"]})).ok
    assert "written twice" in twice["error"]
    assert (secret["kind"], secret["plural"]) == ("Secret", None)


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


def test_a_managed_by_label_is_a_persons_unless_it_names_helm():
    assert is_bookkeeping(("app.kubernetes.io/managed-by", "Helm"))
    assert not is_bookkeeping(("app.kubernetes.io/managed-by", "sales"))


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


async def test_a_file_with_empty_or_odd_parts_is_still_listed(http, file):
    file.write_text(
        "apiVersion: headrace.dev/v1alpha1\nkind: Queue\nmetadata:\n  name: orders\n  labels:\nspec: 5\n"
    )
    rows = await (await http.get("/api/namespaces/default/queues")).json()
    assert [(row["name"], row["spec"]) for row in rows] == [("orders", {})]
