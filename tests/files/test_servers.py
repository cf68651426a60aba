"""Logins, host keys and outages."""

import base64
import hashlib
import os
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

import asyncssh
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from hack.process import free_port
from headrace.spec.runs import FailureKind
from headrace.steps.files.storage.s3_listing import list_folder
from headrace.steps.files.storage.sftp import SftpServer
from headrace.worker.host import Secrets
from tests.support.certificates import loopback_tls
from tests.support.flows import run_flow
from tests.support.relay import relay_to

pytestmark = pytest.mark.xdist_group("file-servers")

QUICKLY = {"attempts": 2, "interval": "10ms"}


async def round_trip(secret):
    """The failure of writing a file, or else the messages read back from it."""
    settings = {"connection": "files", "path": "trip.jsonl", "retry": QUICKLY}
    written = await run_flow([{"name": "write", "writeFile": settings}], input=7, secrets={"files": secret})
    if written.failure:
        return written.failure
    return (await run_flow([{"name": "read", "readFile": settings}], secrets={"files": secret})).messages(
        "read"
    )


def changed(secret, change):
    return {key: value for key, value in (secret | change).items() if value is not None}


def other_key():
    return asyncssh.generate_private_key("ssh-ed25519")


def moved(secret, port, to):
    return {key: value.replace(f":{port}", f":{to}") for key, value in secret.items()}


@pytest.fixture(params=["s3", "sftp"])
def secret_and_port(request):
    server = request.getfixturevalue(request.param)
    if request.param == "s3":
        return server.secret("outage"), urlsplit(server.endpoint).port
    return server.secret(server.new_folder()), server.port


async def test_a_short_outage_is_sat_out_in_place(secret_and_port):
    secret, port = secret_and_port
    async with relay_to(f"tcp://127.0.0.1:{port}/") as relay:
        relay.lose_answer_to(b"PUT" if "endpoint" in secret else b"SSH")
        assert await round_trip(moved(secret, port, urlsplit(relay.url).port)) == [7]
    assert relay.connections == 3  # the broken one, its repeat, and the reader's


async def test_a_lasting_outage_is_transient(secret_and_port):
    secret, port = secret_and_port
    failure = await round_trip(moved(secret, port, free_port()))
    assert failure.kind == FailureKind.TRANSIENT
    assert "cannot be reached" in failure.summary


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"secretAccessKey": "wrong-secret"}, "refused access (SignatureDoesNotMatch)"),
        ({"accessKeyId": None, "secretAccessKey": None}, "refused access"),
        ({"accessKeyId": None}, "needs both"),
        ({"endpoint": "127.0.0.1"}, "must start with https://"),
    ],
)
async def test_s3_names_what_is_wrong_with_the_connection(s3, change, cause):
    failure = await round_trip(changed(s3.secret(), change))
    assert failure.kind == FailureKind.PERMANENT
    assert cause in failure.summary


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"knownHosts": None}, "no `knownHosts`"),
        ({"knownHosts": ""}, "`knownHosts`"),
        ({"knownHosts": "* " + other_key().export_public_key().decode()}, "host key is not in"),
        ({"privateKey": other_key().export_private_key().decode()}, "refused the login"),
        ({"privateKey": "not a key"}, "`privateKey` must be"),
        ({"username": None}, "`username`"),
    ],
    ids=["no host key", "empty host key", "other host key", "other key", "broken key", "no user"],
)
async def test_sftp_names_what_is_wrong_with_the_connection(sftp, change, cause):
    folder = sftp.new_folder()
    failure = await round_trip(changed(sftp.secret(folder), change))
    assert failure.kind == FailureKind.PERMANENT
    assert cause in failure.summary
    assert list(folder.iterdir()) == []


async def test_s3_over_tls_needs_a_known_authority_and_takes_a_503_for_an_outage(tmp_path):
    async def slow_down(request):
        return web.Response(status=503, text="<Error><Code>SlowDown</Code></Error>")

    app, (tls, authority) = web.Application(), loopback_tls(tmp_path)
    app.router.add_put("/{key:.*}", slow_down)
    server = TestServer(app)
    await server.start_server(ssl=tls)
    async with server:
        secret = {"url": "s3://files", "endpoint": f"https://127.0.0.1:{server.port}"}
        unknown, known = await round_trip(secret), await round_trip(secret | {"ca.crt": authority})
    assert (unknown.kind, known.kind) == (FailureKind.PERMANENT, FailureKind.TRANSIENT)
    assert "not trusted" in unknown.summary
    assert "SlowDown" in known.summary


@asynccontextmanager
async def bucket_that_answers(handler):
    app = web.Application()
    app.router.add_route("*", "/files{key:.*}", handler)
    async with TestServer(app) as server:
        endpoint = f"http://127.0.0.1:{server.port}"
        yield {"url": "s3://files", "endpoint": endpoint, "accessKeyId": "id", "secretAccessKey": "the-key"}


async def test_an_upload_that_s3_timed_out_is_an_outage():
    async def too_slow(request):
        return web.Response(status=400, text="<Error><Code>RequestTimeout</Code></Error>")

    async with bucket_that_answers(too_slow) as secret:
        assert (await round_trip(secret)).kind == FailureKind.TRANSIENT


async def test_an_upload_has_the_checksum_that_object_lock_demands():
    stored = []

    async def locked(request):
        body = await request.read()
        if (
            request.headers.get("x-amz-checksum-sha256")
            != base64.b64encode(hashlib.sha256(body).digest()).decode()
        ):
            return web.Response(status=400, text="<Error><Code>InvalidRequest</Code></Error>")
        stored.append(body)
        return web.Response(headers={"ETag": '"1"'})

    async with bucket_that_answers(locked) as secret:
        steps = [{"name": "write", "writeFile": {"connection": "files", "path": "a.jsonl"}}]
        ran = await run_flow(steps, input=7, secrets={"files": secret})
    assert (ran.failure, stored) == (None, [b"7\n"])


@pytest.mark.parametrize(
    ("key", "prefix"), [("in/a.jsonl", "in//"), ("in/a.jsonl", "in/../"), ("in/&#9;.jsonl", "")]
)
async def test_a_key_that_is_no_path_does_not_hide_the_others(key, prefix):
    """SeaweedFS cannot store such keys, so this bucket is a stand-in, with one entry on each page."""
    item = "<Contents><Key>{}</Key><Size>1</Size><LastModified>2027-01-31T08:00:00Z</LastModified></Contents>"

    async def bucket(request):
        if request.match_info["key"].strip("/"):
            return web.Response(
                body=b"7", headers={"Last-Modified": "Sun, 31 Jan 2027 08:00:00 GMT", "ETag": '"1"'}
            )
        if "continuation-token" in request.query:
            page = item.format("in/b.jsonl")
        else:
            page = item.format(key) + "<NextContinuationToken>a+b/=</NextContinuationToken>"
            page += prefix and f"<CommonPrefixes><Prefix>{prefix}</Prefix></CommonPrefixes>"
        return web.Response(text=f"<ListBucketResult>{page}</ListBucketResult>")

    async with bucket_that_answers(bucket) as secret:
        steps = [{"name": "read", "readFile": {"connection": "files", "path": "in/**/*.jsonl"}}]
        ran = await run_flow(steps, secrets={"files": secret})
    assert (ran.failure, ran.messages("read")) == (None, [7, 7] if prefix else [7])
    assert "is left out" in str(ran.step("read")["logs"])


async def test_our_own_listing_is_accepted_by_a_real_server(s3):
    for name in ("a b+ü.csv", "sub/c.csv"):
        s3.store("own listing").put(name, b"abc")
    entries = await list_folder(s3.bucket, "own listing", s3.secret())
    assert sorted(entry[:3] for entry in entries) == [
        ("own listing/a b+ü.csv", False, 3),
        ("own listing/sub", True, 0),
    ]
    with pytest.raises(ValueError, match="SignatureDoesNotMatch"):
        await list_folder(s3.bucket, "own listing", s3.secret() | {"secretAccessKey": "wrong"})


def mounted(folder, key, content):
    (folder / "files").mkdir()
    (folder / "files/url").write_text(str(folder))
    (folder / "files" / key).write_bytes(content)
    return Secrets(folder)["files"]


@pytest.mark.parametrize("key", ["password", "header.X-Key", "ca.crt"])
async def test_a_secret_that_is_not_utf_8_is_refused_by_name(tmp_path, key):
    failure = await round_trip(mounted(tmp_path, key, "geheim-ä".encode("cp1252")))
    assert f"`{key}` of the Secret 'files' is not UTF-8" in failure.summary


@pytest.mark.parametrize(("key", "content"), [("keystore.p12", b"\xff"), ("password", "a\ufffd\rb".encode())])
async def test_a_secret_may_hold_any_utf_8_and_files_that_no_step_reads(tmp_path, key, content):
    secret = mounted(tmp_path, key, content)
    assert secret[key].encode(errors="surrogateescape") == content
    assert await round_trip(secret) == [7]


@pytest.mark.parametrize(
    "withdraw", [os.remove, lambda path: os.truncate(path, 0)], ids=["removed", "emptied"]
)
async def test_a_file_that_the_server_withdraws_after_its_download_is_read(tmp_path, withdraw):
    class Anyone(asyncssh.SSHServer):
        def begin_auth(self, username):
            return False

    class Mailbox(asyncssh.SFTPServer):
        def close(self, file):
            super().close(file)
            withdraw(tmp_path / "a.csv")

    key = other_key()
    (tmp_path / "a.csv").write_text("id\n1\n")
    options = {"server_factory": Anyone, "server_host_keys": [key], "gss_host": None}
    async with asyncssh.listen(
        "127.0.0.1", 0, sftp_factory=lambda channel: Mailbox(channel, chroot=bytes(tmp_path)), **options
    ) as server:
        secret = {
            "url": f"sftp://ann@127.0.0.1:{server.get_port()}/~",
            "knownHosts": f"[127.0.0.1]:{server.get_port()} {key.export_public_key().decode()}",
        }
        steps = [{"name": "read", "readFile": {"connection": "files", "path": "*.csv"}}]
        ran = await run_flow(steps, secrets={"files": secret})
    assert (ran.failure, ran.messages("read")) == (None, [{"id": "1"}])


async def test_no_file_appears_when_another_of_the_run_is_refused(sftp):
    folder = sftp.new_folder()
    (folder / "locked").mkdir(0o555)
    steps = [
        {"name": name, "writeFile": {"connection": "files", "path": path}}
        for name, path in [("first", "first.json"), ("second", "locked/second.json")]
    ]
    ran = await run_flow(steps, input=1, secrets={"files": sftp.secret(folder)})
    assert "second.json: permission denied" in ran.failure.text
    assert [path.name for path in folder.rglob("*")] == ["locked"]


async def test_a_password_and_a_server_with_only_the_plain_rename(tmp_path):
    """OpenSSH checks passwords only as root, so this server is asyncssh's."""

    class Login(asyncssh.SSHServer):
        def password_auth_supported(self):
            return True

        def validate_password(self, username, password):
            return (username, password) == ("ann", "p@ss word")

    class Files(asyncssh.SFTPServer):
        def __init__(self, channel):
            super().__init__(channel, chroot=bytes(tmp_path))

        def posix_rename(self, old, new):
            raise asyncssh.SFTPOpUnsupported("no such extension")

    key = other_key()
    (tmp_path / "trip.jsonl").write_text("old")
    options = {"server_factory": Login, "server_host_keys": [key], "sftp_factory": Files, "gss_host": None}
    async with asyncssh.listen("127.0.0.1", 0, **options) as server:
        secret = {
            "url": f"sftp://ann:p%40ss%20word@127.0.0.1:{server.get_port()}/~",
            "knownHosts": f"[127.0.0.1]:{server.get_port()} {key.export_public_key().decode()}",
        }
        assert await round_trip(secret) == [7]
    assert [path.name for path in tmp_path.iterdir()] == ["trip.jsonl"]


async def test_an_sftp_file_that_changed_since_it_was_listed_is_fetched_as_it_is_now(sftp, tmp_path):
    folder = sftp.new_folder()
    server = SftpServer("127.0.0.1", sftp.port, sftp.secret(folder))
    (folder / "a.csv").write_text("half")
    [listed] = await server.entries(str(folder))
    (folder / "a.csv").write_text("all of it")
    entry, local = await server.fetch(listed, tmp_path / "scratch")
    await server.close()
    assert (entry.size, local.read_text()) == (9, "all of it")
