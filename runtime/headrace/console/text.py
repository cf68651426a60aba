"""Manifests as text."""

import io
import re
from decimal import Decimal
from functools import lru_cache
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

from headrace.console.workspace import Invalid, Json
from headrace.spec import FlowSpec, QueueSpec
from headrace.spec.documents import Document, YamlError, read_documents

_SEPARATOR = re.compile(r"^(---(?:[ \t].*)?\r?(?:\n|\Z))", re.MULTILINE)
# Text that no version of YAML reads as anything else.
_PLAIN = re.compile(r"(?!(y|n|yes|no|on|off|true|false|null)\Z)([a-z/(].*|\d+(ms|[smhd]))", re.IGNORECASE)
_BLOCK = re.compile(r"\S[\n -~]*\n([ -~]+\n?)?")
_SPEC_ORDER = [field.alias for model in (FlowSpec, QueueSpec) for field in model.model_fields.values()]


def split_documents(text: str) -> list[str]:
    """Returns a file's documents at the even indexes, and the `---` lines between them at the odd."""
    return _SEPARATOR.split(text)


@lru_cache(maxsize=8)  # The page asks for the same file's content every two seconds.
def read_all(text: str, source: str = "the manifest") -> list[Document]:
    """The documents that are maps, as kubectl reads them."""
    try:
        return [each for each in read_documents(text, source) if isinstance(each.value, dict)]
    except YamlError as error:
        raise Invalid(f"{source}, line {error.line}: {error}") from None


def read_one(text: str) -> Document:
    documents = read_all(text)
    if len(documents) != 1:
        raise Invalid(f"the text must hold one manifest, not {len(documents)}")
    return documents[0]


def as_one_part(text: str) -> str:
    """One manifest with no `---` line, so that all of its comments are read back and replaced with it."""
    joined = _SEPARATOR.sub(lambda line: line[0].removeprefix("---").lstrip(), text)
    if read_one(joined).value != read_one(text).value:
        raise Invalid("remove the `---` line and all that follows the manifest")
    return joined


def print_manifest(manifest: Json) -> str:
    """In the order that people write, which the API server has lost by sorting the keys."""
    spec = _ordered(manifest["spec"], _SPEC_ORDER)
    if "steps" in spec:
        spec["steps"] = [_ordered(step, ["name", "from"]) for step in spec["steps"]]
    yaml, printed = YAML(), io.StringIO()
    yaml.indent(sequence=4, offset=2)
    yaml.width = 1 << 30
    yaml.dump(_styled(manifest | {"spec": spec}), printed)
    return printed.getvalue()


def _ordered(fields: Json, first: list[Any]) -> Json:
    return {key: fields[key] for key in first if key in fields} | fields


def _styled(value: Any) -> Any:
    if isinstance(value, dict):
        return {_styled(key): _styled(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_styled(item) for item in value]
    if isinstance(value, Decimal):
        return float(value)  # which it was in the API server
    if not isinstance(value, str) or (_PLAIN.fullmatch(value) and value.isprintable()):
        return value
    return LiteralScalarString(value) if _BLOCK.fullmatch(value) else DoubleQuotedScalarString(value)
