"""Notifications."""

import sqlite3
from contextlib import closing
from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller

from hack.process import free_port
from headrace.engine.direct import DirectHost, direct_job
from headrace.engine.trial import run_trial
from headrace.language.json import loads
from tests.support.flows import plan_of

STEPS = [{"name": "shape", "map": {"fields": {"n": "int(message)"}}}]


class Rationing(DirectHost):
    allowances = (3, 0)

    async def admit_notice(self, flow, phase, channel):
        allowance, *self.allowances = self.allowances
        return allowance


async def notified(notify, phase, message, host, steps=STEPS):
    plan = plan_of({"steps": steps, "notify": notify})
    job = direct_job(plan, message)
    published = []

    async def deliver(jobs, name):
        published.extend(jobs)

    try:
        record, result = await run_trial(plan, job, host, sample=0, dry_run=False)
        await plan.notify(phase, record, result, job, host, deliver)
        return published
    finally:
        await plan.close()


@pytest.fixture
def mailbox():
    class Mailbox(list):
        async def handle_DATA(self, server, session, envelope):
            self.append(message_from_bytes(envelope.content, policy=policy.default))
            return "250 OK"

    mails = Mailbox()
    server = Controller(mails, hostname="127.0.0.1", port=free_port(), ready_timeout=60)
    server.start()
    mails.settings = {
        "url": f"smtp://127.0.0.1:{server.port}",
        "sender": "a@example.com",
        "to": ["b@example.com"],
    }
    yield mails
    server.stop()


async def test_the_message_is_the_record_with_counts_and_only_the_phase_counts():
    notify = [
        {"when": [phase], "publish": {"queue": phase.lower()}} for phase in ("Completed", "Interrupted")
    ]
    [job] = await notified(notify, "Interrupted", "x", DirectHost())
    message = loads(job.message)
    assert (job.queue, message["outcome"], message["phase"]) == ("interrupted", "Failed", "Interrupted")
    assert message["counts"] == {"shape": {"in": 1, "out": 0, "errors": 1}}


async def test_events_about_failures_are_rationed_counted_and_quote_no_data():
    host, notify = Rationing(), [{"when": ["Completed", "Interrupted"], "event": {}}]
    for phase, message in [("Interrupted", "private"), ("Interrupted", "private"), ("Completed", "1")]:
        await notified(notify, phase, message, host)
    assert [(notice.phase, notice.count) for notice in host.notices] == [("Interrupted", 3), ("Completed", 1)]
    assert "3 failures" in host.notices[0].text
    assert "private" not in host.notices[0].text


async def test_a_channel_that_fails_is_recorded_and_stops_no_other(tmp_path):
    with closing(sqlite3.connect(tmp_path / "runs.db")) as database:
        database.execute("create table runs (outcome text)")
        insert = {"url": f"sqlite:///{tmp_path}/runs.db", "query": "insert into runs values (:outcome)"}
        notify = [
            {"http": {"connection": "gone"}},
            {"sql": insert | {"parameters": {"outcome": "message.outcome"}}},
        ]
        host = DirectHost()
        await notified(notify, "Interrupted", "x", host)
        assert database.execute("select * from runs").fetchall() == [("Failed",)]
    assert "'gone' is missing" in host.notices[0].error
    assert host.notices[1].error is None


async def test_a_mail_describes_the_run_and_carries_what_was_written(mailbox, tmp_path):
    steps = [*STEPS, {"name": "save", "writeFile": {"path": str(tmp_path / "out.csv")}}]
    notify = [{"when": ["Completed"], "email": mailbox.settings | {"attach": ["save"]}}]
    await notified(notify, "Completed", "7", DirectHost(), steps)
    [mail] = mailbox
    [file] = mail.iter_attachments()
    assert mail["Subject"] == "Flow flow: Completed"
    assert "shape: 1 in, 1 out, 0 errors" in mail.get_body().get_content()
    assert (file.get_filename(), file.get_payload(decode=True)) == (
        "out.csv",
        (tmp_path / "out.csv").read_bytes(),
    )


async def test_two_mails_about_one_failure_are_not_repeats_of_each_other(mailbox):
    await notified([{"email": mailbox.settings}] * 2, "Interrupted", "x", Rationing())
    assert len(mailbox) == 2
