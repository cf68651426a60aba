"""Identifies the rows that a `cursor` reads, so that its position is never used for others. No I/O."""

import re
from collections.abc import Iterator, Mapping
from hashlib import blake2b
from typing import Any

from headrace.language.json import dumps
from headrace.spec.query import Token, tokens
from headrace.spec.steps.sql import ReadSql
from headrace.steps.sql.session import Values

_NEW_IN_EACH_RUN = re.compile(r"\bnow\s*\(|\bjob\s*\.\s*(id|attempt|queuedAt|scheduledAt)\b")


def stable_values(spec: ReadSql, values: Values, params: Mapping[str, Any]) -> Values:
    """A parameter such as `now() - duration('1h')` counts by its expression and the `params` in that."""
    stable = dict(values)
    for name, expression in spec.parameters.items():
        if _NEW_IN_EACH_RUN.search(expression):
            stable[name] = [expression, {key: params[key] for key in sorted(params) if key in expression}]
    return stable


def source_id(location: str, spec: ReadSql, values: Values, *, mysql: bool) -> str:
    """Ignores the query's layout, its comments, and the columns that it selects beside the cursor's."""
    found = [token for token in tokens(spec.query, mysql=mysql) if token.text != ";"]
    parts = [
        [values[token.text[1:]]] if token.kind == "parameter" else token.text
        for token in _without_other_columns(found, spec.cursor[0].lower())
    ]
    return blake2b(dumps([location, parts]), digest_size=12).hexdigest()


def _without_other_columns(found: list[Token], column: str) -> Iterator[Token]:
    item: list[Token] | None = None  # of the outermost SELECT's list, while inside it
    for before, token in zip([None, *found], found, strict=False):
        ends_list = token.text == "from" and not (before and before.text == "distinct")
        if item is None:
            yield token
            item = [] if token.text == "select" and not token.depth else None
        elif token.depth or not (ends_list or token.text == ","):
            item.append(token)
        else:
            # A bare name says no more than `*` does.
            if len(item) > 1 and item[-1].text.strip('"`').lower() == column:
                yield from item
            item = None if ends_list else []
    yield from item or ()
