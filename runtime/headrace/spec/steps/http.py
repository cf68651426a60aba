"""Steps that make HTTP requests."""

import re
from datetime import timedelta
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from headrace.spec.code import JsonTemplate, ResponseExpression, Template
from headrace.spec.durations import PositiveDuration
from headrace.spec.model import Model
from headrace.spec.names import Text
from headrace.spec.steps.base import Connected

Method = Literal["GET", "POST", "PUT", "PATCH", "DELETE", "HEAD"]


class RequestLimit(Model):
    """How many requests may start, evenly spaced, shared by all steps that use the connection."""

    requests: int = Field(ge=1, le=1_000_000, description="Requests in each period.")
    per: PositiveDuration = Field(timedelta(seconds=1), description="The period.")


class RequestStep(Connected):
    at_least_one_of = ("url", "connection")

    url: Template | None = Field(None, description="The address, or what follows the connection's.")
    headers: dict[str, Template] = Field({}, description="Further request headers.")
    timeout: PositiveDuration = Field(timedelta(seconds=30), description="How long one request may take.")
    rate_limit: RequestLimit | None = None

    @field_validator("headers")
    @classmethod
    def _check_headers(cls, headers: dict[str, str]) -> dict[str, str]:
        for name in headers:
            if not re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII):
                raise ValueError(f"{name!r} is not the name of a header")
            if name.lower() in ("content-length", "transfer-encoding"):
                raise ValueError(f"{name} follows from the body; leave it out")
        return headers

    @model_validator(mode="after")
    def _check_url(self) -> Self:
        if self.url and not self.connection and not re.match(r"https?://|\{\{", self.url, re.IGNORECASE):
            raise ValueError(
                "`url` must start with http:// or https://, unless a `connection` gives its base"
            )
        return self

    def warnings(self) -> list[str]:
        found = [
            f"the header {name} is written in the manifest; keep credentials in a `connection`"
            for name, value in self.headers.items()
            if name.lower() == "authorization" and "{{" not in value
        ]
        if self.connection and re.match(r"\{\{\s*message\b", self.url or ""):
            found.append("a tag that begins `url` is not percent-encoded; put a / before it")
        return found


class Http(RequestStep):
    """Sends a request per message, with an `Idempotency-Key` that is the same on every attempt."""

    role = "output"

    method: Method = Field("POST", description="The request's method.")
    body: JsonTemplate = Field(None, description="What to send. By default the message.")
    into: Text | None = Field(None, description="The field that takes the reply.")
    concurrency: int = Field(1, ge=1, le=1000, description="Requests at once in one run.")


class ReadHttp(RequestStep):
    """Emits each item of an API's pages once, or fails the run."""

    role = "input"

    method: Method = Field("GET", description="The request's method.")
    body: JsonTemplate = Field(None, description="What to send.")
    items: ResponseExpression | None = Field(
        None, description="The page's list of messages.", examples=["response.body.data"]
    )
    next: ResponseExpression | None = Field(
        None,
        description="A URL, query parameters to replace, or null to end. By default the Link header.",
    )
