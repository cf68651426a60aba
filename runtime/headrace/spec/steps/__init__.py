"""One entry of a flow's `steps`, and the kinds that it can be."""

from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import Field, model_validator
from pydantic.alias_generators import to_camel

from headrace.spec.model import RULES, Model, Reserved
from headrace.spec.names import SourceName, StepName
from headrace.spec.steps import pure
from headrace.spec.steps.base import StepSpec
from headrace.spec.steps.email import Email
from headrace.spec.steps.files import ReadFile, WriteFile
from headrace.spec.steps.http import Http, ReadHttp
from headrace.spec.steps.python import RunPython
from headrace.spec.steps.sql import ReadSql, RunSql, WriteSql

_JOIN_RULE = "a join needs `from: [LEFT, RIGHT]`"


class Choice(Model):
    """Has the settings of exactly one kind, under the kind's name."""

    @cached_property
    def kind(self) -> str:
        """As a manifest spells it, such as `readFile`."""
        return to_camel(self.written(self.exactly_one_of)[0])

    @cached_property
    def settings(self) -> StepSpec:
        settings: StepSpec = getattr(self, self.written(self.exactly_one_of)[0])
        return settings


class Wired(Choice):
    name: Annotated[StepName, Reserved("^job$", "`from: [job]` means the job's message")] = Field(
        description="What `from`, the status and errors call the step."
    )
    sources: list[SourceName] | None = Field(
        None,
        alias="from",
        min_length=1,
        max_length=200,
        description="Where its messages come from: `job`, `STEP`, `STEP.else` or `STEP.errors`. "
        "By default the step above; for the first step and for inputs, the job.",
    )


class Kinds(Model):
    values: pure.Values | None = None
    read_file: ReadFile | None = None
    read_sql: ReadSql | None = None
    read_http: ReadHttp | None = None
    filter: pure.Filter | None = None
    map: pure.Map | None = None
    set: pure.Set | None = None
    flatten: pure.Flatten | None = None
    split: pure.Split | None = None
    batch: pure.Batch | None = None
    aggregate: pure.Aggregate | None = None
    join: pure.Join | None = None
    dedupe: pure.Dedupe | None = None
    wait: pure.Wait | None = None
    python: RunPython | None = None
    http: Http | None = None
    sql: RunSql | None = None
    write_sql: WriteSql | None = None
    write_file: WriteFile | None = None
    publish: pure.Publish | None = None
    email: Email | None = None
    log: pure.Log | None = None


class Step(Kinds, Wired):
    """A name and exactly one kind."""

    exactly_one_of = tuple(Kinds.model_fields)

    @model_validator(mode="after")
    def _check_join(self) -> Self:
        if self.join and len(self.sources or ()) != 2:
            raise ValueError(_JOIN_RULE)
        return self

    @classmethod
    def schema_extras(cls) -> dict[str, Any]:
        rule = {"rule": "!has(self.join) || (has(self.from) && size(self.from) == 2)", "message": _JOIN_RULE}
        return {RULES: [*super().schema_extras()[RULES], rule]}
