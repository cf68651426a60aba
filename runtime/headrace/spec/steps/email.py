"""The step that sends mail."""

from pydantic import Field, field_validator

from headrace.spec.code import LongTemplate, Template
from headrace.spec.names import Text
from headrace.spec.steps.base import Connected


class Email(Connected):
    """Sends a plain-text mail per message."""

    role = "output"
    at_least_one_of = ("url", "connection")

    url: Text | None = Field(None, description="An smtp:// or smtps:// address.")
    to: list[Template] = Field(
        min_length=1, max_length=100, description="The recipients: an address each, or one tag for a list."
    )
    sender: Text | None = Field(
        None, description="The From address. By default the connection's `username`, if that is an address."
    )
    subject: Template | None = Field(None, description="The subject.")
    body: LongTemplate | None = Field(None, description="The text.")

    @field_validator("sender")
    @classmethod
    def _check_sender(cls, sender: str | None) -> str | None:
        if sender is not None and not (sender.isprintable() and "@" in sender and "{{" not in sender):
            raise ValueError(f"{sender!r} is not a mail address")
        return sender
