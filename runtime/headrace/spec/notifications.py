"""Whom a flow tells about its runs."""

from typing import Literal

from pydantic import Field

from headrace.spec.names import StepName
from headrace.spec.steps import Choice
from headrace.spec.steps.base import StepSpec
from headrace.spec.steps.email import Email
from headrace.spec.steps.http import Http
from headrace.spec.steps.pure import Publish
from headrace.spec.steps.sql import RunSql


class Event(StepSpec):
    """A Kubernetes Event on the Flow."""

    role = "output"


class Report(Email):
    """A mail. Its subject and body describe the run unless they are written."""

    attach: list[StepName] = Field([], description="`writeFile` steps whose files go with the mail.")


class Notification(Choice):
    """Reports on a run. The message is the run's record, plus `phase` and `counts.STEP.{in,out,errors}`.

    Mails and Events about failures go out at most once per flow and phase in 5 minutes, with a count.
    """

    exactly_one_of = ("event", "email", "http", "sql", "publish")

    when: list[Literal["Completed", "Restarting", "Interrupted"]] = Field(
        ["Interrupted"],
        min_length=1,
        description="After a run that succeeded, failed and will restart, or failed for good.",
    )
    event: Event | None = None
    email: Report | None = None
    http: Http | None = None
    sql: RunSql | None = None
    publish: Publish | None = None
