"""Finds the address of the next page, from the step's `next` or the reply's Link header."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, unquote_plus

from yarl import URL

from headrace.language.expression import NAMES, Expression
from headrace.language.syntax import Node, parse
from headrace.language.values import text, type_name
from headrace.steps.core.context import Scope
from headrace.steps.core.errors import BadMessage
from headrace.steps.http.reply import Reply
from headrace.steps.http.transport import parse_url

# aiohttp's own parser of this header decodes the addresses.
_LINK = re.compile(r'<([^<>]*)>((?:[^,"<]|"(?:[^"\\]|\\.)*+")*+)')
_PARAMETER = re.compile(r';\s*([^\s;=]+)\s*=\s*("(?:[^"\\]|\\.)*+"|[^;]*)')
_MENTIONS_NEXT = re.compile(r"""rel\s*=\s*["']?next\b""", re.IGNORECASE)


class NextPage:
    def __init__(self, source: str | None) -> None:
        self._expression = Expression(source, (*NAMES, "response")) if source else None
        nodes = list(_walk(parse(source))) if source else []
        # Whether `next` is like `{'page': response.page + 1}`, which cannot tell that the list has ended.
        self.only_counts = bool(source) and not any(
            node.calls("?:") or (node.kind == "literal" and node.value == "headers") for node in nodes
        )
        entries = [node.operands for node in nodes if node.calls(":") and node.operands[0].kind == "literal"]
        varying = {key.value for key, value in entries if _may_read_response(value)}
        # Parameters that are the same for every page, such as a filter. They may be empty without ending it.
        self._fixed = {key.value for key, _ in entries} - varying
        # Whether a cursor is written as `?'name': …`, which leaves it out of the map at the end.
        self._optional = any(key.value in varying and value.calls("?") for key, value in entries)

    def address(self, reply: Reply, message: Any, scope: Scope) -> URL | None:
        following = self._expression.evaluate(message, scope) if self._expression else _next_link(reply)
        if following is None or following is False or following == "":
            return None
        if isinstance(following, str):
            return parse_url(following, reply.head.url).with_user(None)
        if not isinstance(following, dict):
            raise BadMessage(f"`next` must give a URL, a map or null, not {type_name(type(following))}")
        cursors = [value for name, value in following.items() if name not in self._fixed]
        if not cursors and not self._optional:
            cursors = list(following.values())
        if any(value in (None, "") for value in cursors) or all(value is False for value in cursors):
            return None
        return _with_parameters(reply.head.url, following)


def _walk(node: Node) -> Iterator[Node]:
    yield node
    for operand in node.operands:
        yield from _walk(operand)


def _may_read_response(node: Node) -> bool:
    return any(part.kind == "name" and part.value not in NAMES for part in _walk(node))


def _next_link(reply: Reply) -> str | None:
    header = ", ".join(reply.head.headers.getall("Link", ()))
    for address, parameters in _LINK.findall(header):
        relations = [value for name, value in _PARAMETER.findall(parameters) if name.lower() == "rel"]
        if "next" in " ".join(relations).lower().replace('"', " ").replace("'", " ").split():
            return str(address).strip()
    if _MENTIONS_NEXT.search(_LINK.sub("", header)):
        raise BadMessage("the Link header names a next page but is malformed; write `next`")
    return None


def _with_parameters(url: URL, parameters: dict[str, Any]) -> URL:
    """Replaces these parameters, and leaves the others as they are written. Null removes one."""
    address, _, query = str(url).partition("?")
    pairs = [
        pair for pair in query.split("&") if pair and unquote_plus(pair.partition("=")[0]) not in parameters
    ]
    pairs += [
        f"{quote(name, safe='')}={quote(text(value), safe='')}"
        for name, value in parameters.items()
        if value is not None
    ]
    return URL(f"{address}?{'&'.join(pairs)}", encoded=True)
