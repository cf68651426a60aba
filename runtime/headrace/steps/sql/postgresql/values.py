"""PostgreSQL's types: the text that each is sent as, and how it is read."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date, datetime, time
from decimal import Decimal
from functools import cache, partial
from typing import Any, NamedTuple

import psycopg
from psycopg.adapt import AdaptersMap, Transformer
from psycopg.pq import Format
from psycopg.pq.abc import PGresult

from headrace.language.json import loads
from headrace.language.values import text
from headrace.steps.sql import kinds
from headrace.steps.sql.kinds import Kind
from headrace.steps.sql.originals import Original
from headrace.steps.sql.postgresql import arrays
from headrace.steps.sql.result import Decoder, QuickDecoder, decode_json
from headrace.steps.sql.table import Rows

_COPY_ESCAPES = {"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"}
_MOST_NAME_BYTES = 63


class Type(NamedTuple):
    """A type with its domains and its length taken off: a cast to either would cut text short."""

    sql: str  # as a cast names it
    element: str  # `typname`; for an array, that of its items
    is_array: bool = False
    delimiter: str = ","
    has_empty_label: bool = False  # of an enum

    @property
    def is_time(self) -> bool:
        return self.element in ("date", "time", "timestamp", "timestamptz")

    @property
    def cast(self) -> str:
        """The type to read text as. `money` would read it by the server's locale."""
        return "numeric" + "[]" * self.is_array if self.element == "money" else self.sql


def _beyond_python(kind: Kind, clock: str = "") -> Kind:
    """Also takes the infinities, years BC and years after 9999, as the server prints them."""
    day = f"-[0-9]{{2}}-[0-9]{{2}}{clock}"
    special = re.compile(f"-?infinity|[0-9]{{4}}{day} BC|[0-9]{{5,7}}{day}").fullmatch
    return replace(
        kind, convert=lambda value: value if type(value) is str and special(value) else kind.convert(value)
    )


def _name(value: Any) -> str:
    if len((name := text(value)).encode()) > _MOST_NAME_BYTES:
        raise ValueError(f"is longer than {_MOST_NAME_BYTES} bytes")
    return name


def _one_byte(value: Any) -> str:
    if not re.fullmatch(r"[\x01-\x7f]?|\\[0-3][0-7]{2}", character := text(value)):
        raise ValueError("is longer than one byte")
    return character


_KINDS = {
    **dict.fromkeys(["int2", "int4", "int8"], kinds.INTEGER),
    **dict.fromkeys(["numeric", "float4", "float8", "money"], kinds.NUMBER),
    **dict.fromkeys(["text", "varchar", "bpchar", "citext", "xml", "refcursor"], kinds.TEXT),
    **dict.fromkeys(
        ["varbit", "tsvector", "tsquery", "int2vector", "oidvector", "hstore", "ltree"], kinds.TEXT
    ),
    **dict.fromkeys(["timestamp", "timestamptz"], _beyond_python(kinds.MOMENT, r"( [0-9:.]+(\+00)?)?")),
    **dict.fromkeys(["json", "jsonb"], kinds.JSON),
    "bool": kinds.BOOLEAN,
    "time": kinds.TIME_OF_DAY,
    "timetz": kinds.ZONED_TIME_OF_DAY,
    "date": _beyond_python(kinds.DAY),
    "bytea": Kind(lambda value: "\\x" + kinds.BINARY.convert(value).hex(), blank_is_null=False),
    "name": Kind(_name, blank_is_null=False),
    "char": Kind(_one_byte, blank_is_null=False),
}


@cache
def kind_of(type: Type) -> Kind:
    element = _KINDS.get(type.element, kinds.TEXT if type.has_empty_label else kinds.OTHER)
    if not type.is_array:
        return element
    return Kind(partial(_array, element, type.delimiter), original=f"{type.element}[]")


def _array(element: Kind, delimiter: str, value: Any) -> str:
    if not isinstance(value, list):
        raise ValueError("is not a list")
    items = [
        _array(element, delimiter, item)
        if isinstance(item, list) and element is not kinds.JSON
        else arrays.quote(element.value(item))
        for item in value
    ]
    return "{" + delimiter.join(items) + "}"


def texts(values: list[Any]) -> list[str | None]:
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


def _numeric(text: str) -> Decimal | float:
    return Decimal(text) if text[-1].isdigit() else float(text)


def _finite_numerics(texts: Sequence[str]) -> list[Decimal]:
    if "N" in (whole := "".join(texts)) or "I" in whole:  # NaN, Infinity
        raise ValueError
    return list(map(Decimal, texts))


def _money(scale: int, text: str) -> Decimal:
    """Every locale prints all decimal places, and a minus sign or brackets for a negative amount."""
    sign = "-" if re.search("[-\N{MINUS SIGN}(]", text) else ""
    return Decimal(f"{sign}{re.sub('[^0-9]', '', text)}e-{scale}")


def _or_text(parse: Callable[[str], Any]) -> Decoder:
    """A value that Python cannot hold stays the server's text: infinity, 24:00:00, a year BC."""

    def decode(text: str) -> Any:
        try:
            return parse(text)
        except ValueError:
            return text

    return QuickDecoder(decode, lambda texts: list(map(parse, texts)))


def _time_of_day(text: str) -> time | str:
    """JSON would round an offset that has seconds."""
    return text if text.count(":") > 3 else time.fromisoformat(text)


# psycopg's C code decodes these types in a column. Inside an array they need a decoder too.
_NATIVE: dict[str, Decoder] = {
    **dict.fromkeys(["int2", "int4", "int8", "oid"], int),
    **dict.fromkeys(["float4", "float8"], float),
    **dict.fromkeys(["text", "varchar"], str),
    "bool": lambda text: text == "t",
    "bytea": lambda text: bytes.fromhex(text[2:]),
}
_DECODERS: dict[str, Decoder] = {
    **dict.fromkeys(["xid", "xid8", "cid"], int),
    **dict.fromkeys(["timestamp", "timestamptz"], _or_text(datetime.fromisoformat)),
    **dict.fromkeys(["time", "timetz"], _or_text(_time_of_day)),
    "date": _or_text(date.fromisoformat),
    "numeric": QuickDecoder(_numeric, _finite_numerics),
    "jsonb": decode_json,
    "json": lambda text: Original(loads(text), "json", text),  # It keeps spaces and repeated keys.
    "void": lambda _: None,
}
COMMON_TYPES = {
    psycopg.postgres.types[name].oid: Type(psycopg.postgres.types[name].regtype, name)
    for name in [*_NATIVE, "numeric", "date", "timestamp", "timestamptz", "jsonb", "uuid"]
}


@cache
def decoder_of(type: Type, money_scale: int) -> Decoder | None:
    """For a cell as `rows_of` gives it. None if it needs no more decoding."""
    decode = partial(_money, money_scale) if type.element == "money" else _DECODERS.get(type.element)
    if not type.is_array:
        return decode
    is_json = type.element in ("json", "jsonb")
    item = loads if is_json else decode or _NATIVE.get(type.element, str)

    def decode_array(text: str) -> Any:
        items = arrays.parse(text, type.delimiter, item)
        has_bounds = text[0] == "["
        if has_bounds and type.element == "money":  # It is written as numbers.
            text = text[: text.index("{")] + _array(kinds.NUMBER, ",", items)
        return Original(items, f"{type.element}[]", text) if is_json or has_bounds else items

    return decode_array


@cache
def _adapters() -> AdaptersMap:
    adapters, types = AdaptersMap(), psycopg.postgres.types
    # The loader for OID 0 serves every type that has none.
    for oid, name in [(0, "text"), *((types[name].oid, name) for name in _NATIVE)]:
        loader = psycopg.adapters.get_loader(types[name].oid, Format.TEXT)
        assert loader is not None
        adapters.register_loader(oid, loader)
    return adapters


def rows_of(result: PGresult) -> list[tuple[Any, ...]]:
    """A cell of a type in _NATIVE is decoded, and any other is text."""
    transformer = Transformer(_adapters())
    transformer.set_pgresult(result)
    return transformer.load_rows(0, result.ntuples, tuple)
