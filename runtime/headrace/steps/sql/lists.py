"""Gives each item of a list in `IN (:name)` a parameter of its own."""

from dataclasses import replace
from typing import Any

from headrace.spec.query import Query, Use
from headrace.steps.core.errors import BadMessage
from headrace.steps.sql.session import Values

ARRAY_MARK = "[]"  # ends the name of a parameter whose list was left whole
_NO_ITEMS = "SELECT NULL FROM (SELECT 1) AS one WHERE 1 = 0"  # With a bare NULL, NOT IN would match no row.


def expand(query: Query, values: Values, *, arrays: bool = False) -> tuple[Query, Values]:
    """With `arrays`, a list that is alone in its brackets stays one parameter."""
    if "list" not in query.uses and "item" not in query.uses:
        return query, values
    pieces, names, bound = [query.pieces[0]], list[str](), dict(values)
    for name, use, after in zip(query.names, query.uses, query.pieces[1:], strict=True):
        items: dict[str, Any] = {name: values[name]}
        if use != "value" and isinstance(listed := values[name], list):
            if any(isinstance(item, list) for item in listed):
                raise BadMessage(f"parameter :{name}: IN takes a list of values, not a list of lists")
            if use == "item" and not listed:
                raise BadMessage(f"parameter :{name}: an empty list needs an IN of its own, joined with OR")
            if arrays and use == "list":
                items = {name + ARRAY_MARK: listed}
            else:
                items = {f"{name}.{index}": item for index, item in enumerate(listed)}
        if items:
            pieces += [*[", "] * (len(items) - 1), after]
        else:
            pieces[-1] += _NO_ITEMS + after
        names += items
        bound |= items
    uses: list[Use] = ["value"] * len(names)
    return replace(query, pieces=tuple(pieces), names=tuple(names), uses=tuple(uses)), bound
