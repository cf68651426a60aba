"""PostgreSQL's text form of an array."""

import re
from collections.abc import Callable
from typing import Any

_ESCAPED = re.compile(r"\\(.)", re.DOTALL)


def parse(text: str, delimiter: str, decode: Callable[[str], Any]) -> list[Any]:
    """Drops the bounds, which precede the items if they do not start at 1."""
    tokens = re.findall(
        rf'[{{}}]|"(?:[^"\\]++|\\.)*+"|[^{{}}{delimiter}]+', text[text.index("{") :], re.DOTALL
    )
    open_lists: list[list[Any]] = [[]]
    for token in tokens:
        if token == "{":
            open_lists.append([])
        elif token == "}":
            closed = open_lists.pop()
            open_lists[-1].append(closed)
        elif token[0] == '"':
            open_lists[-1].append(decode(_ESCAPED.sub(r"\1", token[1:-1])))
        else:
            open_lists[-1].append(None if token == "NULL" else decode(token))
    whole: list[Any] = open_lists[0][0]
    return whole


def quote(item: object) -> str:
    return "NULL" if item is None else '"' + str(item).replace("\\", "\\\\").replace('"', '\\"') + '"'


def literal(items: list[Any]) -> str:
    """An array of one dimension, with commas."""
    try:
        whole = "".join(items)
    except TypeError:
        pass
    else:
        if items and '"' not in whole and "\\" not in whole:
            return '{"' + '","'.join(items) + '"}'
    return "{" + ",".join(map(quote, items)) + "}"
