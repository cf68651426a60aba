"""What starts a flow."""

from datetime import timedelta
from typing import Annotated, Literal
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator

from headrace.spec.code import Template
from headrace.spec.cron import check as check_cron
from headrace.spec.durations import Duration, at_least
from headrace.spec.model import Model
from headrace.spec.names import Text
from headrace.spec.pod import KeyReference


class ConsumeBatch(Model):
    """Gathers messages into one run, whose message is their list."""

    size: int = Field(100, ge=1, le=10_000, description="The most messages in one run.")
    wait: Duration = Field(timedelta(seconds=1), description="How long a batch waits to fill.")


class Consume(Model):
    """One run per message published to the queue. Of several active flows, the first by name consumes."""

    batch: ConsumeBatch | None = None


class Once(Model):
    """One job when the Flow is first ready. It is remembered by name, so edits and re-creation add none."""


class Manual(Model):
    """Nothing automatic. Every flow can be started by hand."""


class Schedule(Model):
    overlap: Literal["Skip", "Queue"] = Field(
        "Skip", description="What a tick does while an earlier run waits, runs or restarts."
    )
    catch_up: Literal["Last", "None"] = Field(
        "Last", description="Whether the last tick missed while the operator was down still fires."
    )


class Every(Schedule):
    """One job at a fixed interval."""

    interval: Annotated[Duration, at_least("1s")] = Field(description="The time between two ticks.")


class Cron(Schedule):
    """One job at each time of a schedule. A local time that a clock change skips or repeats fires once."""

    schedule: Text = Field(
        max_length=200,
        description="Minute, hour, day of month, month, day of week; or a macro such as `@daily`.",
        examples=["0 2 * * *"],
    )
    time_zone: Text = Field("UTC", description="An IANA time zone.", examples=["Europe/Berlin"])

    @field_validator("schedule")
    @classmethod
    def _check_schedule(cls, schedule: str) -> str:
        check_cron(schedule)
        return schedule

    @field_validator("time_zone")
    @classmethod
    def _check_zone(cls, zone: str) -> str:
        try:
            ZoneInfo(zone)
        except (KeyError, ValueError, OSError):
            raise ValueError(
                f"{zone!r} is not a time zone; write an IANA name such as Europe/Berlin"
            ) from None
        return zone


class Verify(Model):
    """Checks an HMAC-SHA256 of the raw body before anything is stored."""

    header: Text = Field(description="The header that holds the signature.", examples=["X-Signature"])
    secret_key_ref: KeyReference = Field(description="The Secret and key that hold the signing key.")
    encoding: Literal["Hex", "Base64"] = Field("Hex", description="How the signature is written.")
    prefix: str = Field("", description="Text before the signature.", examples=["sha256="])


class Webhook(Model):
    """One job per POST to `status.webhookUrl`, with the body as its message."""

    id: Template | None = Field(None, description="Deliveries with the same id are stored once.")
    key: Template | None = Field(None, description="Jobs with the same key run in order.")
    verify: Verify | None = None


class Trigger(Model):
    """What starts the flow: any of these, and `once` if none is written."""

    at_least_one_of = ("consume", "once", "every", "cron", "webhook", "manual")

    consume: Consume | None = None
    once: Once | None = None
    every: Every | None = None
    cron: Cron | None = None
    webhook: Webhook | None = None
    manual: Manual | None = None
