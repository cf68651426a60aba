import pytest

from hack.process import free_port
from headrace.engine.direct import DirectHost, direct_job
from headrace.engine.trial import run_trial
from headrace.spec.runs import FailureKind
from tests.support.certificates import loopback_tls
from tests.support.flows import plan_of, run_flow
from tests.support.smtp import MailServer

QUICKLY = {"interval": "1ms"}


def email(**fields):
    return [{"name": "mail", "email": {"to": ["ops@example.com"], **fields}}]


@pytest.fixture
def server():
    with MailServer() as running:
        yield running


async def test_a_message_becomes_a_mail_and_its_text_stays_text(server):
    steps = email(
        url=server.url, to=["{{message.to}}"], subject="Für {{message.note}}", body="{{message.note}}"
    )
    note = "Zoë\r\nBcc: eve@example.com\n.\n"
    await run_flow(steps, {"to": ["Ada <ada@example.com>", "bob@example.com"], "note": note})
    (mail,) = server.mails
    assert server.recipients == [["ada@example.com", "bob@example.com"]]
    assert (mail["Subject"], mail["Bcc"]) == ("Für Zoë Bcc: eve@example.com .", None)
    assert mail.get_content().splitlines() == note.splitlines()


@pytest.mark.parametrize(
    "to", ["a@example.com, b@example.com", "a@example.com\nBcc: b@example.com", "ada", None, []]
)
async def test_a_recipient_is_one_address(server, to):
    ran = await run_flow(email(url=server.url, to=["{{message}}"]), to)
    assert (ran.step("mail")["errors"], server.mails) == (1, [])


async def test_an_encoded_line_break_adds_no_header(server):
    await run_flow(email(url=server.url, subject="{{message}}"), "=?utf-8?q?a=0AX-Added:_1?=")
    assert server.mails[0]["X-Added"] is None


async def test_a_recipient_that_is_put_off_is_tried_again_and_a_refused_one_is_a_bad_message(server):
    server.refusals["ops@example.com"] = ["450 Later", "550 No such user"]
    ran = await run_flow(email(url=server.url, retry=QUICKLY))
    assert ran.step("mail")["badMessages"][0]["status"] == 550


@pytest.mark.parametrize(("retry", "sent"), [(None, 1), (QUICKLY, 2)])
async def test_a_mail_that_may_have_gone_is_repeated_only_where_retry_is_written(server, retry, sent):
    server.hang_ups = 1
    ran = await run_flow(email(url=server.url, retry=retry))
    assert (len(server.mails), bool(ran.failure)) == (sent, retry is None)


async def test_no_server_is_an_outage():
    ran = await run_flow(email(url=f"smtp://127.0.0.1:{free_port()}", retry=QUICKLY))
    assert ran.failure.kind == FailureKind.TRANSIENT


@pytest.mark.parametrize("mode", ["ssl_context", "tls_context"])
async def test_login_over_tls(mode, tmp_path):
    tls, authority = loopback_tls(tmp_path)
    with MailServer(("ada@example.com", "s3cret"), **{mode: tls}) as server:
        good = {"url": server.url, "username": "ada@example.com", "password": "s3cret", "ca.crt": authority}
        for change, words in [({"ca.crt": ""}, "ca.crt"), ({"password": "wrong"}, "credentials")]:
            ran = await run_flow(email(connection="mail"), secrets={"mail": good | change})
            assert (ran.failure.kind, words in ran.failure.text) == (FailureKind.PERMANENT, True)
        await run_flow(email(connection="mail"), secrets={"mail": good})
        assert [mail["From"] for mail in server.mails] == ["ada@example.com"]


async def test_starttls_can_be_required(server):
    ran = await run_flow(email(url=f"{server.url}?starttls=required"))
    assert ("STARTTLS" in ran.failure.text, server.mails) == (True, [])


async def test_a_dry_run_sends_nothing(server):
    ran = await run_flow(email(url=server.url, subject="Hi"), dry_run=True)
    assert (ran.step("mail")["shown"][0]["subject"], server.mails) == ("Hi", [])


async def test_a_notification_attaches_what_a_step_wrote(server, tmp_path):
    report = {"url": server.url, "to": ["ops@example.com"], "attach": ["rejects"]}
    steps = [{"name": "rejects", "writeFile": {"path": str(tmp_path / "rejects.csv")}}]
    plan = plan_of({"steps": steps, "notify": [{"when": ["Completed"], "email": report}]})
    job, host = direct_job(plan, {"id": 1}, None), DirectHost({}, {}, None)
    record, result = await run_trial(plan, job, host, sample=1, dry_run=False)
    await plan.notify("Completed", record, result, job, host)
    await plan.close()
    (file,) = server.mails[-1].iter_attachments()
    assert (file.get_filename(), file.get_payload(decode=True)) == (
        "rejects.csv",
        (tmp_path / "rejects.csv").read_bytes(),
    )
    assert "Completed" in server.mails[-1]["Subject"]


class LimitingServer(MailServer):
    """Takes two mails on each connection, and then gives `refusal`, or with None hangs up."""

    def __init__(self, refusal=None, unconfirmed=None):
        super().__init__()
        self.sessions = []  # of each mail
        self._refusal, self._unconfirmed = refusal, unconfirmed

    async def handle_MAIL(self, server, session, envelope, address, options):
        if self.sessions.count(session) == 2:
            if self._refusal:
                return self._refusal
            server.transport.abort()
        envelope.mail_from = address
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        self.sessions.append(session)
        self.hang_ups = int(len(self.sessions) == self._unconfirmed)
        return await super().handle_DATA(server, session, envelope)


async def mail_each(server, subjects, **fields):
    each = {"name": "each", "split": {"items": "message"}}
    ran = await run_flow([each, *email(url=server.url, subject="{{message}}", **fields)], list(subjects))
    return ran.failure, "".join(mail["Subject"] for mail in server.mails)


@pytest.mark.parametrize("refusal", [None, "421 Enough", "554 Enough"])
async def test_mails_share_a_connection_for_as_long_as_the_server_allows(refusal):
    with LimitingServer(refusal) as server:
        assert await mail_each(server, "abcde", retry={"attempts": 0}) == (None, "abcde")
    assert len(set(server.sessions)) == 3


@pytest.mark.parametrize(("retry", "expected"), [(None, "ab"), (QUICKLY, "abbc")])
async def test_a_shared_connection_repeats_a_mail_only_where_retry_is_written(retry, expected):
    with LimitingServer(unconfirmed=2) as server:
        failure, sent = await mail_each(server, "abc", retry=retry)
    assert (sent, bool(failure)) == (expected, retry is None)
