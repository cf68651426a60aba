"""Steps that reach nothing outside the run."""

from datetime import timedelta
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from headrace.spec.code import Condition, Expression, JsonTemplate, Template
from headrace.spec.durations import Duration
from headrace.spec.model import Model
from headrace.spec.names import MEMORY_PATTERN, Name, Text
from headrace.spec.steps.base import StepSpec


class Values(StepSpec):
    """Emits messages that are written in the manifest."""

    role = "input"

    items: list[Any] = Field(description="The messages, as they are.", examples=[[{"id": 1}, {"id": 2}]])


class Filter(StepSpec):
    """Passes the messages that meet a condition. The others go to `STEP.else`."""

    when: Condition = Field(description="True or false.", examples=["message.status == 'paid'"])


class Map(StepSpec):
    """Makes a new message of each."""

    fields: dict[str, Expression] = Field(
        description="The new message's fields. Each sees the incoming message.",
        examples=[{"gross": "message.net * 1.19"}],
    )


class Set(StepSpec):
    """Changes some fields of each message and keeps the others."""

    at_least_one_of = ("fields", "remove")

    fields: dict[str, Expression] = Field(
        {},
        description="Fields to add or replace. Each sees the incoming message.",
        examples=[{"country": "upper(message.country)"}],
    )
    remove: list[str] = Field([], description="Fields to drop, if they are there.")


class Flatten(StepSpec):
    """Turns nested objects into one row. Lists stay as they are. Two keys that collide are a bad message."""

    separator: Text = Field("_", description="What joins the keys.")
    explode: Text | None = Field(
        None,
        description="A list that gives one row per item, or one row if it is empty. Dots name a nested one.",
        examples=["lines"],
    )


class Split(StepSpec):
    """Emits one message per item of a list."""

    items: Expression = Field(description="The list.", examples=["message.lines"])


class Batch(StepSpec):
    """Gathers messages into lists. The last list may be shorter."""

    size: int = Field(ge=1, le=100_000, description="Messages in each list.", examples=[100])


class Measure(Model):
    """One figure of a group. Null values are left out of all but `collect`."""

    exactly_one_of = ("sum", "count", "min", "max", "avg", "collect")

    sum: Expression | None = Field(None, description="The total of these numbers.")
    count: Expression | None = Field(None, description="How many are not null; `message` counts all.")
    min: Expression | None = Field(None, description="The least of these values.")
    max: Expression | None = Field(None, description="The greatest of these values.")
    avg: Expression | None = Field(None, description="The mean of these numbers.")
    collect: Expression | None = Field(None, description="The list of these values.")

    @property
    def function(self) -> str:
        return self.written(self.exactly_one_of)[0]


class Holding(StepSpec):
    """A step whose memory grows with its input."""

    max_memory: str = Field(
        "256Mi",
        pattern=MEMORY_PATTERN,
        description="What it may hold in one run, by estimate. Past it the run fails. "
        "Keep it below the pod's memory limit.",
    )

    @property
    def max_bytes(self) -> int:
        return int(self.max_memory[:-2]) << (20 if self.max_memory.endswith("Mi") else 30)


class Aggregate(Holding):
    """Emits one row per group when its input ends. Until then it holds the groups in memory."""

    at_least_one_of = ("group_by", "fields")

    group_by: dict[str, Expression] = Field(
        {},
        description="What the messages of a group share. With none, all are one group, if there are any.",
        examples=[{"sensor": "message.sensor"}],
    )
    fields: dict[str, Measure] = Field(
        {},
        max_length=200,
        description="The figures of each group.",
        examples=[{"total": {"sum": "message.amount"}}],
    )

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if both := self.group_by.keys() & self.fields.keys():
            raise ValueError(f"{min(both)!r} is in both groupBy and fields; rename one")
        return self


class Join(Holding):
    """Pairs the messages of `from: [LEFT, RIGHT]` that have equal keys, once for each match.

    RIGHT is read first and held in memory. A null key matches nothing, and text never matches a number.
    """

    left: Expression = Field(description="The key of a LEFT message.", examples=["message.customer_id"])
    right: Expression = Field(description="The key of a RIGHT message.", examples=["message.id"])
    type: Literal["Inner", "Left"] = Field(
        "Inner", description="Whether a LEFT message with no match is dropped or passed on."
    )
    into: Text | None = Field(
        None,
        description="The field for the RIGHT message, or null. With none, LEFT gains the fields it lacks.",
    )


class Dedupe(Holding):
    """Passes the first message of each key. It holds the keys in memory, for one run only."""

    key: Expression = Field(description="What makes two messages the same.", examples=["message.id"])


class Wait(StepSpec):
    """Waits before it passes on each message. The job holds its worker; a delayed `publish` does not."""

    duration: Duration = Field(description="How long to wait.", examples=["5s"])


class Publish(StepSpec):
    """Adds a job to a queue. It is sent when the run has succeeded, so a failed attempt publishes nothing."""

    role = "output"
    exactly_one_of = ("queue", "flow")

    queue: Name | None = Field(None, description="The queue whose consumer takes the message.")
    flow: Name | None = Field(None, description="The flow to start with the message.")
    message: JsonTemplate = Field(
        None, description="What to send, up to 1 MiB. By default the whole message."
    )
    delay: Duration = Field(timedelta(0), description="How long the job waits before it joins the backlog.")
    key: Template | None = Field(None, description="Jobs with the same key run in order.")
    id: Template | None = Field(None, description="Jobs with the same id are stored once.")


class Log(StepSpec):
    """Writes a line per message into the run's record, which keeps the first 100 of each step."""

    role = "output"

    text: Template = Field("{{message}}", description="The line.", examples=["paid: {{message.id}}"])
