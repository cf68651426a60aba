"""PostgreSQL's types: the text that each is sent as, and how it is read."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date, datetime, time
from decimal import Decimal
from functools import partial
from typing import Any

from headrace.language.json import loads
from headrace.steps.sql import kinds
from headrace.steps.sql.kinds import Kind
from headrace.steps.sql.table import Rows

_ARRAY_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"'})
_COPY_ESCAPES = {"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"}


def _or_infinity(kind: Kind) -> Kind:
    return replace(
        kind, convert=lambda value: value if value in ("infinity", "-infinity") else kind.convert(value)
    )


_KINDS = {
    **dict.fromkeys(["smallint", "integer", "bigint"], kinds.INTEGER),
    **dict.fromkeys(["numeric", "real", "double precision", "money"], kinds.NUMBER),
    **dict.fromkeys(["text", "character varying", "bpchar", "name", "citext"], kinds.TEXT),
    **dict.fromkeys(["timestamp without time zone", "timestamp with time zone"], _or_infinity(kinds.MOMENT)),
    **dict.fromkeys(["time without time zone", "time with time zone"], kinds.TIME_OF_DAY),
    **dict.fromkeys(["json", "jsonb"], kinds.JSON),
    "boolean": kinds.BOOLEAN,
    "date": _or_infinity(kinds.DAY),
    "bytea": Kind(lambda value: "\\x" + kinds.BINARY.convert(value).hex()),
}


def _numeric(text: str) -> Decimal | float:
    return Decimal(text) if text[-1].isdigit() else float(text)


def _or_text(parse: Callable[[str], Any]) -> Callable[[str], Any]:
    """What Python has no value for stays in the server's words: infinity, 24:00:00, a year BC."""

    def decode(text: str) -> Any:
        try:
            return parse(text)
        except ValueError:
            return text

    return decode


# The types for which asyncpg's own reading loses something: digits, months, a JSON value's structure.
DECODERS = {
    "numeric": _numeric,
    "float4": float,
    "interval": str,
    **dict.fromkeys(["json", "jsonb"], loads),
    **dict.fromkeys(["timestamp", "timestamptz"], _or_text(datetime.fromisoformat)),
    **dict.fromkeys(["time", "timetz"], _or_text(time.fromisoformat)),
    "date": _or_text(date.fromisoformat),
}


def kind_of(type: str) -> Kind:
    if type.endswith("[]"):
        return Kind(partial(_array, kind_of(type.removesuffix("[]"))))
    return _KINDS.get(type, kinds.OTHER)


def _array(element: Kind, value: Any) -> str:
    if not isinstance(value, list):
        raise ValueError("is not a list")

    def literal(item: Any) -> str:
        if isinstance(item, list) and element is not kinds.JSON:
            return _array(element, item)
        converted = element.value(item)
        return "NULL" if converted is None else f'"{str(converted).translate(_ARRAY_ESCAPES)}"'

    return "{" + ",".join(map(literal, value)) + "}"


def texts(values: list[Any]) -> list[Any]:
    return [None if value is None else str(value) for value in values]


def copy_text(rows: Rows) -> bytes:
    """Broken text is left for the server to refuse."""
    lines = map("\t".join, zip(*map(_for_copy, rows.values), strict=True))
    return ("\n".join(lines) + "\n").encode(errors="surrogatepass")


def _for_copy(values: list[Any]) -> list[str]:
    try:
        whole = "".join(values)
    except TypeError:
        escaped = _for_copy(list(map(str, values)))
        return ["\\N" if value is None else text for value, text in zip(values, escaped, strict=True)]
    for special, escape in _COPY_ESCAPES.items():
        if special in whole:
            values = [value.replace(special, escape) for value in values]
    return values
