import json

import pytest

from hack.cluster import Cluster
from tests.support.install import deploy, publish_numbers
from tests.support.resources import resource

NOTE = [{"name": "note", "log": {"text": "got {{message.number}}"}}]

# What a flow's author can do: use the pod's own NATS login for the subjects of another namespace.
WITH_THE_PODS_LOGIN = """
import os
from pathlib import Path

from headrace.broker.nats.connection import Login, connect


async def run(message, context):
    login = Login.from_folder(os.environ["HEADRACE_NATS_URL"], Path(os.environ["HEADRACE_LOGIN_DIR"]))
    connection = await connect(login, name="step")
    js = connection.nats.jetstream()
    streams = [info.config for info in await js.streams_info()]
    mine, theirs = os.environ["HEADRACE_NAMESPACE"], message["other"]
    answers = set()
    for stream in streams:
        for attempt in (
            js.stream_info(stream.name.replace(mine, theirs)),
            js.purge_stream(stream.name.replace(mine, theirs)),
            *(js.publish(subject.replace(mine, theirs).replace("*", "x").replace(">", "x"), b"{}")
              for subject in stream.subjects),
        ):
            try:
                await attempt
                answers.add("done")
            except Exception as error:
                answers.add(type(error).__name__)
    await connection.close()
    token = Path("/var/run/secrets/kubernetes.io").exists()
    return {"streams": [stream.name for stream in streams], "answers": sorted(answers), "token": token}
"""


@pytest.fixture
def as_user(namespace, tmp_path):
    """The cluster, seen by someone with one standard role in `namespace` and nothing else."""

    def log_in(role):
        namespace.kubectl("create", "serviceaccount", role)
        binding = (f"--clusterrole={role}", f"--serviceaccount={namespace.name}:{role}")
        namespace.kubectl("create", "rolebinding", role, *binding)
        config = json.loads(namespace.kubectl("config", "view", "--minify", "--flatten", "-o", "json").stdout)
        config["users"][0]["user"] = {"token": namespace.kubectl("create", "token", role).stdout.strip()}
        config["contexts"][0]["context"]["namespace"] = namespace.name
        (tmp_path / role).write_text(json.dumps(config))
        return Cluster(tmp_path / role)

    return log_in


def waiting_queue(namespace):
    namespace.apply(resource("Queue", "work", workers=0))
    namespace.wait_ready("queue", "work")
    return namespace


def waiting_jobs(namespace):
    return json.loads(namespace.headrace("jobs", "work", "-o", "json").stdout)


def test_a_token_of_one_namespace_is_refused_in_another(release, new_namespace):
    mine, other = waiting_queue(new_namespace()), waiting_queue(new_namespace())
    token = mine.secret("headrace-access")["manage"]

    def publish_to(namespace):
        return release.cluster.api.post(
            namespace=release.home.name,
            url=f"services/headrace-gateway:80/proxy/v1/namespaces/{namespace.name}/queues/work/messages",
            headers={"X-Headrace-Authorization": f"Bearer {token}"},
            json={},
        )

    assert publish_to(mine).ok
    assert publish_to(other).status_code == 401
    assert (len(waiting_jobs(mine)), len(waiting_jobs(other))) == (1, 0)


def test_the_command_line_needs_rights_in_one_namespace_only(namespace, new_namespace, as_user):
    other = waiting_queue(new_namespace())
    editor, viewer = as_user("edit"), as_user("headrace-viewer")
    editor.kubectl("apply", "-f", "-", input=json.dumps(resource("Queue", "work")))
    deploy(namespace, NOTE)

    editor.headrace("publish", "work", '{"number": 1}')
    editor.headrace("start", "work", "--input", '{"number": 2}', "--wait")

    assert "work" in viewer.headrace("queues").stdout
    assert len(json.loads(viewer.headrace("journal", "-o", "json").stdout)) == 2
    assert viewer.headrace("publish", "work", "{}", check=False).returncode == 1
    assert editor.headrace("publish", "work", "{}", "-n", other.name, check=False).returncode == 1
    assert waiting_jobs(other) == []


def test_a_python_step_cannot_reach_another_namespace_with_its_pods_login(namespace, new_namespace):
    other = waiting_queue(new_namespace())
    publish_numbers(other, 1)
    deploy(namespace, [{"name": "look", "python": {"source": WITH_THE_PODS_LOGIN}}])

    done = namespace.headrace("test", "work", "--input", json.dumps({"other": other.name}), "-o", "json")

    [saw] = json.loads(done.stdout)["steps"][0]["messages"]
    assert saw["streams"]
    assert all(namespace.name in stream for stream in saw["streams"])
    assert saw["answers"] == ["NoStreamResponseError", "NotFoundError"]
    assert not saw["token"]
    assert [job["message"] for job in waiting_jobs(other)] == [{"number": 0}]
