"""The base of every model, and rules that hold both here and at `kubectl apply`."""

import json
import re
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, GetCoreSchemaHandler, GetJsonSchemaHandler, model_validator
from pydantic.alias_generators import to_camel
from pydantic_core import CoreSchema, core_schema

from headrace.spec.durations import format_duration

RULES = "x-kubernetes-validations"


def _annotate(schema: dict[str, Any], model: type["Model"]) -> None:
    schema.update(model.schema_extras())
    for name, field in model.model_fields.items():
        if isinstance(field.default, timedelta):  # pydantic would write it in ISO 8601
            schema["properties"][to_camel(name)]["default"] = format_duration(field.default)


class Model(BaseModel):
    """Immutable, camelCase outside, and as strict about types as the API server."""

    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        extra="forbid",
        frozen=True,
        strict=True,
        defer_build=True,
        json_schema_extra=_annotate,
    )

    exactly_one_of: ClassVar[tuple[str, ...]] = ()
    at_least_one_of: ClassVar[tuple[str, ...]] = ()

    @model_validator(mode="after")
    def _check_choices(self) -> Self:
        for amount, fields in [("exactly", self.exactly_one_of), ("at least", self.at_least_one_of)]:
            written = self.written(fields)
            if fields and not written:
                empty = ", ".join(f"`{to_camel(name)}:`" for name in fields if name in self.model_fields_set)
                hint = f"; {empty} with no value counts as left out, so write {{}}" if empty else ""
                raise ValueError(_needs(amount, fields) + hint)
            if amount == "exactly" and len(written) > 1:
                raise ValueError(f"has {' and '.join(map(to_camel, written))}, but may have only one of them")
        return self

    def written(self, fields: tuple[str, ...]) -> list[str]:
        """Those of `fields` that the manifest gives a value."""
        return [name for name in fields if name in self.model_fields_set and getattr(self, name) is not None]

    @classmethod
    def schema_extras(cls) -> dict[str, Any]:
        """What this model adds to its JSON Schema."""
        rules = [
            {"rule": f"[{', '.join(map(_has, fields))}].{macro}(x, x)", "message": _needs(amount, fields)}
            for amount, macro, fields in [
                ("exactly", "exists_one", cls.exactly_one_of),
                ("at least", "exists", cls.at_least_one_of),
            ]
            if fields
        ]
        return {RULES: rules} if rules else {}


def _needs(amount: str, fields: tuple[str, ...]) -> str:
    return f"needs {amount} one of {', '.join(map(to_camel, fields))}"


def _has(field: str) -> str:
    escaped = "__function__" if field == "function" else to_camel(field)  # a reserved word of CEL
    return f"has(self.{escaped})"


@dataclass(frozen=True)
class Reserved:
    """Refuses a string, or the keys of a map, in which `pattern` is found."""

    pattern: str
    reason: str

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        return core_schema.no_info_after_validator_function(self._check, handler(source))

    def __get_pydantic_json_schema__(self, core: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        schema = handler(core)
        matches = f"matches({json.dumps(self.pattern)})"
        rule = f"!self.{matches}" if schema["type"] == "string" else f"self.all(key, !key.{matches})"
        return schema | {RULES: [*schema.get(RULES, []), {"rule": rule, "message": self.reason}]}

    def _check(self, value: str | dict[str, str]) -> str | dict[str, str]:
        for text in [value] if isinstance(value, str) else value:
            if re.search(self.pattern, text):
                raise ValueError(f"{text!r} is not allowed: {self.reason}")
        return value
