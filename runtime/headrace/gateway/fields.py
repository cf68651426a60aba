"""The kinds of text that requests carry, each read and described once."""

import re
import time
from datetime import UTC, datetime
from functools import lru_cache
from typing import Annotated, Any, ClassVar, Self

from msgspec import Meta, Struct
from msgspec.structs import astuple

from headrace.language.expression import Condition
from headrace.language.template import TextTemplate
from headrace.spec.durations import PATTERN, parse_duration

MAX_TEMPLATE = 256
SEARCH_SECONDS = 0.5  # after which a search gives the page that it has

Limit = Annotated[int, Meta(ge=1, le=1000, description="The most in one page.")]
Cursor = Annotated[str, Meta(description="`next` of the page before.")]


class Shape(Struct, rename="camel", forbid_unknown_fields=True, kw_only=True):
    """The base of every query, body and answer. A misspelled field is refused rather than ignored."""

    def by_name(self) -> dict[str, Any]:
        return dict(zip(self.__struct_encode_fields__, astuple(self), strict=True))


class Field:
    """Text with a meaning."""

    schema: ClassVar[dict[str, str]]

    @classmethod
    def read(cls, text: str) -> Self:
        """Raises ValueError for text that means nothing."""
        raise NotImplementedError


class Seconds(float, Field):
    schema: ClassVar = {"pattern": PATTERN, "description": "A duration, such as 500ms, 30s or 1h30m."}

    @classmethod
    def read(cls, text: str) -> Self:
        return cls(parse_duration(text).total_seconds())


class Moment(float, Field):
    schema: ClassVar = {"description": "A duration ago, such as 2h, or an ISO 8601 time, by default in UTC."}

    @classmethod
    def read(cls, text: str) -> Self:
        if "-" not in text:
            return cls(time.time() - Seconds.read(text))
        moment = datetime.fromisoformat(text)
        return cls(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())


class Template(TextTemplate, Field):
    schema: ClassVar = {"description": "Text, or a template such as `{{message.customer}}`."}

    @classmethod
    @lru_cache(maxsize=256)
    def read(cls, text: str) -> Self:
        # It is rendered for every line of a request, on the one loop that serves all namespaces.
        if len(text) > MAX_TEMPLATE or re.search(r"{{\s*[#^=]", text):
            raise ValueError(f"a template here may have {MAX_TEMPLATE} characters, and no sections")
        return cls(text)


class Where(Condition, Field):
    schema: ClassVar = {"description": "A CEL condition on `message` and `job`."}

    @classmethod
    def read(cls, text: str) -> Self:
        return cls(text, names=("message", "job"))


def read_field(kind: type[Field], value: Any) -> Field:
    if not isinstance(value, str):
        raise ValueError("Expected text")
    return kind.read(value)


def describe_field(kind: type[Field]) -> dict[str, str]:
    return {"type": "string"} | kind.schema
