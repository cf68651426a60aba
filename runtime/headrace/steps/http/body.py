"""Writes a request's body in the form that its Content-Type names."""

import re
from collections.abc import Callable
from email.message import Message
from functools import lru_cache
from typing import Any
from urllib.parse import quote_plus, urlencode
from xml.sax.saxutils import escape

from headrace.language.errors import EvaluationError
from headrace.language.json import dumps
from headrace.language.mustache import Tag
from headrace.language.template import Template, TextTemplate
from headrace.language.values import text, type_name
from headrace.steps.core.context import Scope
from headrace.steps.core.errors import BadMessage, StepError
from headrace.steps.http.json_body import json_template

FORM = "application/x-www-form-urlencoded"
_SINGLE_TAG = re.compile(r"\s*\{\{[^{}]*\}\}\s*")
# A parser turns raw line breaks and tabs in an attribute into spaces.
_XML_ENTITIES = {'"': "&quot;", "'": "&apos;", "\t": "&#9;", "\n": "&#10;", "\r": "&#13;"}
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_UNSAFE_IN_CDATA = re.compile(r"\]\]>|\]$|^\]?>|\r")
_XML_ENCODING = re.compile(r"""<\?xml[^>]*\sencoding\s*=\s*["']([-\w.]+)""")


class Body:
    def __init__(self, template: Any) -> None:
        self.template = Template(template)
        self._xml: Template | TextTemplate = self.template
        self._form: Template | TextTemplate = self.template
        self._json: TextTemplate | None = None
        # A single tag stands for the whole body, so its value is not escaped.
        if isinstance(template, str) and not _SINGLE_TAG.fullmatch(template):
            self._xml, self._form = _XmlTemplate(template), _FormTemplate(template)
            self._json = json_template(template)

    def encode(self, message: Any, scope: Scope, content_type: str) -> bytes:
        kind, charset = _parse_content_type(content_type)
        if self._json and kind.endswith(("json", "jsonl")):
            return self._json.render(message, scope).encode()
        if kind.endswith("json"):
            return dumps(self.template.render(message, scope))
        is_xml = kind.endswith(("/xml", "+xml"))
        is_markup = is_xml or kind == "text/html"
        body = (self._xml if is_markup else self._form if kind == FORM else self.template).render(
            message, scope
        )
        if isinstance(body, bytes):
            return body
        if is_xml and not isinstance(body, str):
            raise BadMessage(f"a body of the type {kind} must be text, not {type_name(type(body))}")
        if is_xml and not charset and (declared := _XML_ENCODING.match(body)):
            charset = declared[1]
        try:
            if kind == FORM and isinstance(body, dict):
                return urlencode(_form_fields(body), encoding=charset).encode()
            return text(body).encode(charset or "utf-8")
        except UnicodeEncodeError as error:
            raise BadMessage(f"the charset {charset} has no {error.object[error.start]!r}") from None
        except LookupError:
            raise StepError.plain("the body's charset is unknown; write UTF-8") from None


@lru_cache(maxsize=64)
def _parse_content_type(content_type: str) -> tuple[str, str | None]:
    headers = Message()
    headers["Content-Type"] = content_type
    return headers.get_content_type(), headers.get_content_charset()


def _form_fields(body: dict[str, Any]) -> list[tuple[str, str]]:
    fields = [(name, value if isinstance(value, list) else [value]) for name, value in body.items()]
    return [(name, text(value)) for name, values in fields for value in values]


class _FormTemplate(TextTemplate):
    def _printer(self, tag: Tag, source: str) -> Callable[[Any], str]:
        return text if tag.raw else lambda value: quote_plus(text(value))


class _XmlTemplate(TextTemplate):
    def _printer(self, tag: Tag, source: str) -> Callable[[Any], str]:
        in_cdata = source.rfind("<![CDATA[", 0, tag.offset) > source.rfind("]]>", 0, tag.offset)

        def show(value: Any) -> str:
            written = text(value)
            if found := _NOT_IN_XML.search(written):
                raise EvaluationError(f"{tag.name} holds {found[0]!r}, which XML does not allow")
            if not in_cdata:
                return escape(written, _XML_ENTITIES)
            if _UNSAFE_IN_CDATA.search(written):
                return f"]]>{escape(written, _XML_ENTITIES)}<![CDATA["
            return written

        return text if tag.raw else show
