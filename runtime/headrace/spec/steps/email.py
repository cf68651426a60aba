"""The step that sends mail."""

from pydantic import Field

from headrace.spec.code import LongTemplate, Template
from headrace.spec.names import Text
from headrace.spec.steps.base import Connected


class Email(Connected):
    """Sends a plain-text mail per message."""

    role = "output"
    at_least_one_of = ("url", "connection")

    url: Text | None = Field(None, description="An smtp:// or smtps:// address.")
    to: list[Template] = Field(min_length=1, max_length=100, description="The recipients.")
    sender: Text | None = Field(None, description="The From address.")
    subject: Template | None = Field(None, description="The subject.")
    body: LongTemplate | None = Field(None, description="The text.")
