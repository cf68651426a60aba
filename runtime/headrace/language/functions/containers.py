"""Lists and maps: building, looking up and walking."""

import operator
from collections.abc import Collection
from decimal import Decimal
from typing import Any

from headrace.language.cost import timed
from headrace.language.errors import EvaluationError, Missing, brief
from headrace.language.operators import equal
from headrace.language.overloads import declare, define
from headrace.language.values import NOTHING, BoolKey, Number, Optional, UInt, type_name

Map = dict[Any, Any]

declare("size", len, [str | bytes | list | dict], int, flat=True)
declare("in", lambda item, items: operator.contains(items, item), [str, list], bool, "{0} in {1}")


@define("in")
def _in_list(item: Any, items: list[Any]) -> bool:
    return any(equal(item, other) for other in (items if len(items) < 1000 else timed(items)))


@define("in", flat=True)
def _in_map(key: Any, entries: Map) -> bool:
    return not isinstance(key, list | dict | Optional) and _key(key) in entries


@define("[]", "{0}[{1}]", flat=True)
def _field(container: Map, key: str) -> Any:
    return _index(container, key)


@define(".", "{0}[{1}]", flat=True)
@define("[]", flat=True)
def _index(container: Any, key: Any) -> Any:
    if type(container) is Optional:
        return _find(container.value, key) if container.present else NOTHING
    if container is None:
        raise Missing(f"null has no field {brief(key)}")
    if (found := _find(container, key)).present:
        return found.value
    if type(container) is list:
        raise Missing(f"no item {key} in a list of {len(container)}")
    raise Missing(f"no field {brief(key)}", key, container)


@define("[?]", flat=True)
def _index_optionally(container: Any, key: Any) -> Optional:
    if type(container) is Optional:
        container = container.value
    return NOTHING if container is None else _find(container, key)


@define("has", flat=True)
def _has(container: Any, key: str) -> bool:
    return key in container if type(container) is dict else _index_optionally(container, key).present


def _find(container: Any, key: Any) -> Optional:
    if isinstance(container, dict):
        return Optional(True, container[_key(key)]) if _in_map(key, container) else NOTHING
    if type(container) is not list or not isinstance(key, Number) or type(key) is bool:
        raise EvaluationError(f"cannot look up {brief(key)} in a value of type {type_name(type(container))}")
    if not 0 <= key < len(container):
        return NOTHING
    if isinstance(key, float | Decimal) and key != int(key):
        raise EvaluationError(f"the index {key} is not a whole number")
    return Optional(True, container[int(key)])


def _key(key: Any) -> Any:
    return BoolKey(key) if type(key) is bool else key


def put(entries: Map, key: Any, value: Any) -> None:
    """Adds an entry to a map that is being built."""
    if type(key) not in (str, int, UInt, bool):
        raise EvaluationError(f"a map's key must be a string, int or bool, not {type_name(type(key))}")
    if _key(key) in entries:
        raise EvaluationError(f"the key {brief(key)} is repeated")
    entries[_key(key)] = value


def put_all(entries: Map, more: Any) -> None:
    if type(more) is not dict:
        raise EvaluationError(f"expected a map but got {type_name(type(more))}")
    for key, value in pairs(more):
        put(entries, key, value)


def items(container: Any) -> Collection[Any]:
    """What a loop with one variable walks: a list's items, or a map's keys."""
    if type(container) is list:
        return container
    if not isinstance(container, dict):
        raise EvaluationError(f"expected a list or a map but got {type_name(type(container))}")
    return [
        key.value if type(key) is BoolKey else str(key) if isinstance(key, str) else key  # never a subclass
        for key in container
    ]


def pairs(container: Any) -> Collection[tuple[Any, Any]]:
    """What a loop with two variables walks: indexes and items, or keys and values."""
    if type(container) is list:
        return list(enumerate(container))
    return list(zip(items(container), container.values(), strict=True))
