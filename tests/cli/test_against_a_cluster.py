"""The commands, through a real API server's service proxy to the real gateway, NATS and workers."""

import json
import os
import subprocess

import pytest
import requests
import yaml
from click.testing import CliRunner

from hack.cluster import HEADRACE
from hack.process import free_port, wait_for
from headrace.cli import main
from headrace.cli.output.paging import PAGE_LIMIT
from headrace.client.client import BATCH_MESSAGES
from tests.support.namespace import Namespace
from tests.support.resources import flow, queue, together

MANIFESTS = """
apiVersion: headrace.dev/v1alpha1
kind: Queue
metadata: {name: orders}
spec: {group: sales}
---
apiVersion: headrace.dev/v1alpha1
kind: Queue
metadata: {name: shelf}
spec: {workers: 0}
---
apiVersion: headrace.dev/v1alpha1
kind: Flow
metadata: {name: price}
spec:
  queue: orders
  trigger: {consume: {}}
  parameters: {zip: "01000", factor: 2}
  restart: {attempts: 1, interval: 100ms}
  steps:
    - name: gross
      map: {fields: {gross: "message.net * params.factor", zip: "params.zip"}}
    - name: tell
      log: {text: "{{message.gross}} to {{message.zip}}"}
  notify:
    - {when: [Interrupted], event: {}}
---
apiVersion: headrace.dev/v1alpha1
kind: Flow
metadata: {name: slow}
spec:
  queue: orders
  trigger: {manual: {}}
  steps:
    - {name: hold, wait: {duration: 30m}}
---
apiVersion: headrace.dev/v1alpha1
kind: Flow
metadata: {name: sync}
spec:
  queue: orders
  trigger: {manual: {}}
  steps:
    - {name: read, readSql: {url: "postgresql://db.invalid/shop", query: "select id from t", cursor: [id]}}
"""


@pytest.fixture(scope="module")
def shop(sandbox):
    namespace = Namespace.create(sandbox)
    namespace.apply(MANIFESTS)
    for manifest in yaml.safe_load_all(MANIFESTS):
        namespace.wait_ready(manifest["kind"], manifest["metadata"]["name"])
    yield namespace
    namespace.delete()


class Terminal:
    """Runs commands in this process, which spares each the time to import."""

    def __init__(self, namespace, kubeconfig):
        self.flags = ["-n", namespace.name, "--kubeconfig", str(kubeconfig)]

    def __call__(self, *arguments, input=None, status=0):
        result = CliRunner().invoke(main, [*self.flags, *map(str, arguments)], input, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    def json(self, *arguments, **expected):
        return json.loads(self(*arguments, "-o", "json", **expected).stdout)

    def messages(self, queue):
        return [job["message"] for job in self.json("jobs", queue)]


@pytest.fixture
def headrace(shop, sandbox):
    terminal = Terminal(shop, sandbox.kubeconfig)
    terminal("resume", "orders")
    for name in ("orders", "shelf"):
        terminal("purge", name, "--yes", "--state=waiting", "--state=delayed", "--state=dead")
    return terminal


def user_with(role, namespace):
    """The kubeconfig of someone who has a role in one namespace, and nothing else."""
    user = f"{role}-in-{namespace.name}"
    namespace.kubectl("create", "rolebinding", role, f"--clusterrole={role}", f"--user={user}")
    may = ("auth", "can-i", "list", "queues", f"--as={user}")
    wait_for(lambda: namespace.kubectl(*may, check=False).returncode == 0, "the role to be in force")
    return namespace.cluster.kubeconfig_for(user)


def ask_gateway(namespace, path):
    secret = namespace.secret("headrace-view")
    url = f"{secret['url']}/v1/namespaces/{namespace.name}{path}"
    return requests.get(url, headers={"Authorization": f"Bearer {secret['token']}"}, timeout=60).json()


def test_an_editor_of_one_namespace_runs_the_installed_command(shop, headrace):
    environment = os.environ | {"KUBECONFIG": str(user_with("edit", shop))}
    command = [HEADRACE.with_name("kubectl-headrace"), "publish", "shelf", "-f", "-", "-n", shop.name]

    printed = subprocess.check_output(command, input="1\n2\n", env=environment, text=True)

    assert printed == "Stored 2 messages in shelf\n"
    assert headrace.messages("shelf") == [1, 2]


def test_a_jobs_ref_is_shown_when_it_is_published_listed_and_looked_up(headrace):
    published = headrace("publish", "shelf", "1").stdout
    [job] = headrace.json("jobs", "shelf")

    assert published == f"Stored 1 message in shelf as job {job['id']} ({job['ref']})\n"
    assert headrace("jobs", "shelf").stdout.splitlines()[1].split()[:2] == [job["id"], job["ref"]]
    headrace("cancel", "shelf", job["ref"])
    heading = headrace("journal", "--job", job["id"]).stdout.splitlines()[0]
    assert heading.endswith(f", queue shelf ({job['ref']})")


def test_a_viewer_may_look_and_not_touch(shop, headrace):
    headrace("publish", "shelf", "1")
    viewer = Terminal(shop, user_with("headrace-viewer", shop))

    assert viewer.messages("shelf") == [1]
    assert len(viewer.json("queues")) == 2
    assert "reaches NATS" in viewer("doctor", "shelf").stdout
    assert "needs manage" in viewer("purge", "shelf", "--yes", status=1).stderr
    assert "neither Secret" in viewer("jobs", "shelf", "-n", "default", status=1).stderr


def test_the_role_view_shows_queues_and_no_messages(shop, sandbox, headrace):
    headrace("start", "price", "--input", '{"net": 271828}', "--wait")
    viewer = Terminal(shop, user_with("view", shop))

    assert len(viewer.json("queues")) == 2
    for command in (("jobs", "shelf"), ("journal",)):
        assert "ask for the role headrace-viewer" in viewer(*command, status=1).stderr
    assert "is not examined" in viewer("doctor", "shelf").stdout
    assert "543656 to" in json.dumps(headrace.json("journal", "--limit=1"))
    pod_logs = "".join(log.read_text() for log in sandbox.folder.glob(f"pods/{shop.name}_*.log"))
    assert pod_logs
    assert "543656 to" not in pod_logs


def test_jobs_shows_each_state_that_is_named(headrace):
    headrace("publish", "shelf", "1")
    headrace("publish", "shelf", "2", "--delay=1h")
    both = ("jobs", "shelf", "--state=delayed", "--state=dead", "--state=waiting", "--state=delayed")

    assert [job["message"] for job in headrace.json(*both)] == [2, 1]
    assert [job["message"] for job in headrace.json(*both, "--limit=1")] == [2]
    assert "raise --limit" in headrace(*both, "--limit=1").stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ("jobs", "shelf", "--where=true", "--where=false"),
        ("journal", "--outcome=Failed", "--outcome=Completed"),
        ("state", "sync", "--reset=a", "--reset=b"),
        ("start", "price", "--input=1", "--input=2"),
    ],
)
def test_no_value_of_an_option_is_dropped(headrace, arguments):
    assert "given twice" in headrace(*arguments, status=2).stderr


def test_the_gateway_refuses_a_parameter_that_is_given_twice(shop):
    assert "given twice" in ask_gateway(shop, "/journal?flow=price&flow=slow")["message"]


def test_doctor_says_what_to_open_when_the_control_plane_cannot_reach_the_gateway(sandbox, headrace):
    def point_service_at(port, reachable):
        patch = [{"op": "replace", "path": "/spec/ports/0/targetPort", "value": port}]
        service = ("-n", "headrace", "patch", "service", "headrace-gateway", "--type=json")
        sandbox.kubectl(*service, "-p", json.dumps(patch))
        probe = {"namespace": "headrace", "url": "services/headrace-gateway:80/proxy/readyz"}
        wait_for(lambda: sandbox.api.get(**probe).ok == reachable, "the Service to follow")

    point_service_at(free_port(), reachable=False)
    try:
        findings = headrace.json("doctor", "shelf", status=1)
    finally:
        point_service_at("http", reachable=True)

    [text] = [each["text"] for each in findings if each["subject"] == "gateway"]
    assert "Let the control plane connect to them on TCP port 8080" in text
    assert "look at" not in text


def test_publish_names_the_duplicates(headrace):
    printed = headrace("publish", "shelf", "-f", "-", "--id", "n-{{message}}", input="1\n2\n1\n").stdout
    assert printed == "Duplicate, not stored again: n-1\nStored 2 messages in shelf; 1 duplicate\n"


def test_a_bad_line_late_in_a_long_file_stores_nothing(headrace, tmp_path):
    (tmp_path / "orders.jsonl").write_text("1\n\n" * BATCH_MESSAGES + "{oops\n")

    refusal = headrace("publish", "shelf", "-f", tmp_path / "orders.jsonl", status=1).stderr

    assert f"line {2 * BATCH_MESSAGES + 1}: not valid JSON" in refusal
    assert headrace.messages("shelf") == []


def test_jobs_keeps_digits_and_shows_text_as_text(headrace):
    headrace("publish", "shelf", '{"n": 1.10, "big": 12345678901234567890123}', "--key", "\x1b[2Jk")

    assert '"n": 1.10,' in headrace("jobs", "shelf", "-o", "json").stdout
    assert "big: 12345678901234567890123" in headrace("jobs", "shelf", "-o", "yaml").stdout
    assert "\\x1b[2Jk" in headrace("jobs", "shelf", "--where", "message.n > 1").stdout
    assert "could not be evaluated" in headrace("jobs", "shelf", "--where", "message.m > 1").stderr


def test_jobs_reads_as_many_pages_as_the_limit_needs(headrace):
    headrace("publish", "shelf", "-f", "-", input="".join(f"{n}\n" for n in range(PAGE_LIMIT + 2)))

    jobs = headrace.json("jobs", "shelf", "--limit", PAGE_LIMIT + 1)

    assert [job["message"] for job in jobs] == list(range(PAGE_LIMIT + 1))
    assert "raise --limit" in headrace("jobs", "shelf").stderr


def test_queues_are_filtered_and_counted(shop, headrace):
    def names(*arguments):
        return [queue["name"] for queue in headrace.json("queues", *arguments)]

    headrace("publish", "shelf", "1", "--delay", "1h")

    assert (names("--group", "sales"), names("--search", "SHE"), names("--group", "x")) == (
        ["orders"],
        ["shelf"],
        [],
    )
    wait_for(lambda: headrace.json("queues", "--search=shelf")[0]["jobs"]["delayed"] == 1, "the count")
    assert [shop.name, "orders"] in [
        line.split()[:2] for line in headrace("queues", "-A").stdout.splitlines()
    ]


def test_start_waits_for_the_run_and_keeps_the_types_of_parameters(headrace):
    record = headrace.json(
        "start", "price", "--input", '{"net": 5}', "--param", "zip=02345", "--param=factor=3", "--wait"
    )

    assert (record["outcome"], record["attempt"]) == ("Completed", 1)
    assert "15 to 02345" in headrace("journal", "--job", record["job"]).stdout


def test_a_failed_run_is_awaited_through_its_restart_then_redriven(shop, headrace):
    record = headrace.json("start", "price", "--input", "{}", "--wait", status=1)
    assert (record["outcome"], record["attempt"]) == ("Failed", 2)
    [dead] = wait_for(lambda: headrace.json("jobs", "orders", "--state", "dead"), "the dead job")
    assert (dead["id"], "net" in dead["error"]) == (record["job"], True)

    [raised] = wait_for(lambda: ask_gateway(shop, "/notifications?flow=price")["notifications"], "the Event")
    assert (raised["job"], raised["phase"]) == (record["job"], "Interrupted")

    assert "name no dead" in headrace("redrive", "orders", "none", status=1).stderr
    assert headrace.json("redrive", "orders", dead["id"]) == {"redriven": 1}

    wait_for(
        lambda: len(headrace.json("journal", "--job", dead["id"], "--outcome=failed")) == 4, "two more runs"
    )
    wait_for(lambda: headrace.json("jobs", "orders", "--state", "dead"), "it to die again")


def test_a_pause_holds_jobs_and_a_test_runs_past_them(headrace):
    headrace("pause", "orders")
    [receipt] = headrace.json("publish", "orders", '{"net": 1}')["jobs"]

    trial = headrace.json("test", "price", "--input", '{"net": 4}')
    assert trial["steps"][0]["messages"] == [{"gross": 8, "zip": "01000"}]
    assert [(job["state"], job["reason"]) for job in headrace.json("jobs", "orders")] == [
        ("waiting", "the queue is paused")
    ]

    headrace("resume", "orders")
    wait_for(lambda: headrace.json("journal", "--job", receipt["id"]), "the job to run")


def test_a_running_job_shows_its_progress_and_can_be_cancelled(shop, headrace):
    job = headrace.json("start", "slow")["id"]

    def holding():
        progress = ask_gateway(shop, "/flows/slow/progress")
        return progress["job"] == job and [step["state"] for step in progress["steps"]] == ["Running"]

    wait_for(holding, "the step to show as running")
    headrace("cancel", "orders", job)

    assert [record["outcome"] for record in headrace.json("journal", "--job", job)] == ["Cancelled"]


def test_state_is_set_and_reset(headrace):
    assert headrace.json("state", "sync", "--set", 'read={"id": 7}') == {"read": {"id": 7}}
    assert headrace.json("state", "sync", "--reset", "read") == {}


def test_pause_warns_when_gitops_owns_the_field(shop, headrace):
    manifest = {"apiVersion": "headrace.dev/v1alpha1", "kind": "Queue", "metadata": {"name": "shelf"}}
    apply = ("apply", "--server-side", "--field-manager=kustomize-controller", "--force-conflicts", "-f", "-")
    shop.kubectl(*apply, input=yaml.safe_dump(manifest | {"spec": {"paused": False}}))

    assert "Flux sets spec.paused" in headrace("pause", "shelf").stderr
    assert shop.get("queue", "shelf")["spec"]["paused"] is True
    headrace("resume", "shelf")


def test_purge_asks_first_and_cancel_takes_one(headrace):
    first, *_ = headrace.json("publish", "shelf", "-f", "-", input="1\n2\n3\n")["jobs"]
    headrace("cancel", "shelf", first["id"])

    for answer in ("n\n", ""):
        assert "2 waiting and 0 delayed" in headrace("purge", "shelf", input=answer, status=1).stderr
    assert headrace.messages("shelf") == [2, 3]
    assert headrace("purge", "shelf", input="y\n").stdout == "Removed 2 jobs from shelf\n"


def test_follow_prints_the_newest_and_then_what_ends(headrace):
    earlier = headrace.json("start", "price", "--input", '{"net": 1}', "--wait")["job"]
    command = [HEADRACE, *headrace.flags, "journal", "--follow", "--flow=price", "--limit=1", "-o", "json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as following:
        try:
            assert json.loads(following.stdout.readline())["job"] == earlier
            later = headrace.json("start", "price", "--input", '{"net": 2}')["id"]
            assert json.loads(following.stdout.readline())["job"] == later
        finally:
            following.kill()


def test_rotate_changes_the_secret_and_commands_go_on(shop, headrace):
    before = shop.secret("headrace-access")

    printed = headrace("rotate", "manage", "--grace", "0s").output

    after = shop.secret("headrace-access")
    assert [key for key in after if after[key] != before[key]] == ["manage"]
    assert after["manage"] not in printed
    assert headrace.messages("shelf") == []


def test_a_url_and_a_token_do_in_place_of_a_kubeconfig(shop, headrace, monkeypatch, tmp_path):
    secret = shop.secret("headrace-access")
    monkeypatch.setenv("HEADRACE_URL", secret["url"])
    monkeypatch.setenv("HEADRACE_TOKEN", secret["publish"])
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "none"))

    assert CliRunner().invoke(main, ["publish", "shelf", "7", "-n", shop.name]).exit_code == 0

    assert headrace.messages("shelf") == [7]


def test_doctor_tells_a_sound_queue_from_a_broken_flow(shop, headrace):
    def findings(status):
        return {
            (each["subject"], each["level"]): each["text"]
            for each in headrace.json("doctor", "shelf", status=status)
        }

    headrace("publish", "shelf", "1")
    shop.wait("queue", "shelf", lambda queue: queue["status"]["jobs"]["waiting"] == 1)
    shop.wait_ready("queue", "shelf")
    assert "no active flow consumes" in findings(0)["queue/shelf", "warning"]

    spec = {
        "queue": "shelf",
        "trigger": {"manual": {}},
        "steps": [{"name": "typo", "filter": {"when": "1 +"}}],
    }
    shop.apply(
        {"apiVersion": "headrace.dev/v1alpha1", "kind": "Flow", "metadata": {"name": "bad"}, "spec": spec}
    )
    shop.wait("flow", "bad", lambda flow: flow["status"]["observedGeneration"] == 1)
    assert "typo" in findings(1)["flow/bad", "problem"]
    shop.kubectl("delete", "flow", "bad")


def test_the_shell_completes_commands_and_names(headrace):
    def completions(*words):
        line = ["headrace", *headrace.flags, *words]
        environment = {
            "_HEADRACE_COMPLETE": "bash_complete",
            "COMP_WORDS": " ".join(line),
            "COMP_CWORD": str(len(line) - 1),
        }
        return CliRunner().invoke(main, env=environment, prog_name="headrace").stdout.split()

    assert "_HEADRACE_COMPLETE" in headrace("completion", "zsh").stdout
    assert completions("pu") == ["plain,publish", "plain,purge"]
    assert completions("jobs", "sh") == ["plain,shelf"]


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        (["publish", "shelf", "1", "--delay", "5x"], 2, "Error: delay: '5x' is not a duration"),
        (["jobs", "shelf", "--where", "message.("], 2, "Error: where: expected a name"),
        (["start", "price", "--param", "factor=x"], 2, "must be a number"),
        (["rotate", "master"], 2, "choose one of"),
        (["rotate", "webhook.price"], 1, "has no webhook trigger"),
        (["publish", "shelf", "1", "--key", "{{message.customer}}"], 1, "names nothing"),
        (["jobs", "nowhere"], 1, "no queue 'nowhere'"),
        (
            ["jobs", "shelf", "--context", "other"],
            1,
            "pass --context with one of: sandbox",
        ),
    ],
)
def test_a_wrong_call_is_told_from_a_refusal(headrace, arguments, status, said):
    assert said in headrace(*arguments, status=status).stderr


def test_a_blocked_job_shows_although_none_waits_behind_it(namespace):
    steps = [{"name": "fail", "map": {"fields": {"a": "message.missing"}}}]
    restart = {"attempts": 0, "exhausted": "Block"}
    namespace.apply(together(queue(), flow(trigger={"once": {}}, restart=restart, steps=steps)))
    namespace.wait("queue", "orders", lambda it: it["status"]["jobs"]["blocked"])
    assert json.loads(namespace.headrace("queues", "-o", "json").stdout)[0]["jobs"]["blocked"] == 1
    assert "job import@once blocks others" in namespace.headrace("doctor", check=False).stdout
