import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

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


async def mail_all(server, addresses, **fields):
    steps = [
        {"name": "each", "split": {"items": "message"}},
        *email(url=server.url, to=["{{message}}"], **fields),
    ]
    ran = await run_flow({"steps": steps, "onError": {"policy": "Ignore"}}, addresses)
    assert ran.failure is None
    return ran


@pytest.mark.parametrize("smtputf8", [False, True])
async def test_an_international_domain_is_sent_as_punycode(smtputf8):
    addresses = ["anna@müller.example", "jörg@example.com", "Groß, Zoë <zoe@STRAßE.example>"]
    with MailServer(enable_SMTPUTF8=smtputf8) as server:
        ran = await mail_all(server, addresses, sender="Büro <shop@bücher.example>")
    local = [["jörg@example.com"]] * smtputf8
    assert server.recipients == [["anna@xn--mller-kva.example"], *local, ["zoe@xn--strae-oqa.example"]]
    assert ["SMTPUTF8" in bad["error"] for bad in ran.step("mail")["badMessages"]] == [True] * (not smtputf8)
    assert server.mails[-1]["From"] == "Büro <shop@xn--bcher-kva.example>"
    assert [one.display_name for one in server.mails[-1]["To"].addresses] == ["Groß, Zoë"]


@pytest.mark.parametrize(
    "entry", ['"Doe, A. \\"B\\"" <a+b@x.test>', " a+b@x.test ", "a+b@x.test (Ann)", "a+b@x.test <a+b@x.test>"]
)
async def test_an_address_may_have_a_name(server, entry):
    await mail_all(server, [entry])
    assert server.recipients == [["a+b@x.test"]]


PART = st.text("aB1.+'=?ü", min_size=1, max_size=5) | st.text('a.@<>()[]\\,;:" ü', max_size=4)


@settings(derandomize=True, deadline=None, max_examples=15, suppress_health_check=list(HealthCheck))
@given(st.lists(st.builds("{}@{}.test".format, PART, PART), min_size=20, max_size=20, unique=True))
async def test_an_address_reaches_the_envelope_as_it_is_or_fails_its_own_message(server, addresses):
    server.recipients.clear()
    sent = (await mail_all(server, [*addresses, "last@x.test"])).messages("mail")
    written = [address.strip().partition("@") for address in sent]
    arrived = [address.partition("@") for (address,) in server.recipients]
    assert [(local, domain.lower()) for local, _, domain in arrived] == [
        (local, domain.lower().encode("idna").decode()) for local, _, domain in written
    ]
    assert sent[-1] == "last@x.test"


@settings(derandomize=True, deadline=None, max_examples=5, suppress_health_check=list(HealthCheck))
@given(st.lists(st.text('a .,;:()[]\\"ü李', max_size=90), min_size=20, max_size=20))
async def test_no_name_changes_who_gets_the_mail(server, names):
    server.recipients.clear()
    await mail_all(server, [f"{name} <a@x.test>" for name in names])
    assert server.recipients == [["a@x.test"]] * len(names)


async def test_a_mail_that_is_too_large_fails_only_its_message():
    with MailServer(data_size_limit=2000) as server:
        steps = [{"name": "each", "split": {"items": "message"}}, *email(url=server.url)]
        ran = await run_flow({"steps": steps, "onError": {"policy": "Ignore"}}, ["x" * 3000, "small"])
    assert (ran.failure, ran.messages("mail")) == (None, ["small"])


async def test_only_a_deferred_recipient_is_sent_the_mail_again(server):
    server.refusals["b@x.test"] = ["452 Later"]
    ran = await run_flow(email(url=server.url, to=["a@x.test", "b@x.test"], retry=QUICKLY))
    assert (ran.failure, server.recipients) == (None, [["a@x.test"], ["b@x.test"]])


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


@pytest.mark.parametrize(
    ("loopback", "query", "sent"),
    [
        (True, "", True),
        (False, "", False),
        (False, "?starttls=optional", True),
        (True, "?starttls=yes", False),
    ],
)
async def test_a_password_leaves_the_machine_in_the_clear_only_if_the_url_says_so(
    monkeypatch, loopback, query, sent
):
    if not loopback:
        monkeypatch.setattr("headrace.steps.email.smtp._is_loopback", lambda host: False)
    with MailServer(("ada", "s3cret")) as server:
        secret = {"url": server.url + query, "username": "ada", "password": "s3cret"}
        ran = await run_flow(email(connection="mail"), secrets={"mail": secret})
    assert (server.logins, len(server.mails)) == (sent, sent)
    assert sent or "optional" in ran.failure.summary


async def test_a_dry_run_sends_nothing(server):
    ran = await run_flow(email(url=server.url, subject="Hi"), dry_run=True)
    assert (ran.step("mail")["shown"][0]["subject"], server.mails) == ("Hi", [])


async def test_a_notification_attaches_what_a_step_wrote(server, tmp_path):
    report = {"url": server.url, "to": ["ops@example.com"], "attach": ["rejects"]}
    steps = [{"name": "rejects", "writeFile": {"path": str(tmp_path / "rejects.csv")}}]
    plan = plan_of({"steps": steps, "notify": [{"when": ["Completed"], "email": report}]})
    job, host = direct_job(plan, {"id": 1}, None), DirectHost({}, {}, None)
    record, result = await run_trial(plan, job, host, sample=1, dry_run=False)
    await plan.notify("Completed", record, result, job, host, deliver=None)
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
