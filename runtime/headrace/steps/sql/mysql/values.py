"""MySQL's types: what each takes, and how it is read."""

import re
import struct
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from asyncmy.constants import FIELD_TYPE

from headrace.language.errors import EvaluationError
from headrace.language.functions.times import parse_duration
from headrace.language.values import text
from headrace.steps.sql import kinds, session
from headrace.steps.sql.kinds import Kind
from headrace.steps.sql.result import Decoder, Result, decode_json

Description = Sequence[Sequence[Any]]  # of a result's columns, as in the DB-API

VECTOR = 242  # a field type that asyncmy does not know, and would decode as ASCII
_FLOAT = struct.Struct("f")
_LARGEST_FLOAT = 3.4028234663852886e38
_TIMES = {FIELD_TYPE.DATE, FIELD_TYPE.DATETIME, FIELD_TYPE.TIMESTAMP, FIELD_TYPE.TIME}
_GEOMETRIES = ["geometry", "point", "linestring", "polygon", "geomcollection", "geometrycollection"]

# By field type, how to select a column that would not arrive whole. The server prints six digits of a FLOAT.
EXACT_READS = {FIELD_TYPE.FLOAT: "{} + 0e0", VECTOR: "CAST({} AS BINARY)"}


def _or_zero_date(kind: Kind, clock: str = "") -> Kind:
    """A date such as 0000-00-00 is passed on, and the server's `sql_mode` decides whether it is valid."""

    def convert(value: Any) -> Any:
        try:
            return kind.convert(value)
        except ValueError:
            if isinstance(value, str) and re.fullmatch(kinds.DAY_PATTERN + clock, value):
                return value
            raise

    return replace(kind, convert=convert)


def _time_or_duration(value: Any) -> Any:
    """TIME holds durations too, which sheets and expressions spell as P1DT21600S and 108000s."""
    with suppress(EvaluationError):
        if isinstance(value, str) and value.endswith(("s", "S", "D")):
            return _clock(timedelta(microseconds=parse_duration(value).nanos // 1000))
    return kinds.TIME_OF_DAY.convert(value)


_KINDS = {
    **dict.fromkeys(["tinyint", "smallint", "mediumint", "int", "bigint"], kinds.INTEGER),
    **dict.fromkeys(["decimal", "float", "double"], kinds.NUMBER),
    **dict.fromkeys(["char", "varchar", "tinytext", "text", "mediumtext", "longtext"], kinds.TEXT),
    **dict.fromkeys(["binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob"], kinds.BINARY),
    **dict.fromkeys(
        [*_GEOMETRIES, "multipoint", "multilinestring", "multipolygon", "vector"], Kind(kinds.BINARY.convert)
    ),
    **dict.fromkeys(["datetime", "timestamp"], _or_zero_date(kinds.MOMENT_UNMARKED, "([T ][0-9:.]+)?")),
    # As text, 0 would be a character or the year 2000.
    **dict.fromkeys(["bit", "year"], Kind(kinds.integer)),
    "date": _or_zero_date(kinds.DAY),
    "time": Kind(_time_or_duration),
    "json": kinds.JSON,
}


def _label(labels: list[str], value: Any) -> str:
    """The server would take a number that is no label for a position in the list."""
    if (label := text(value)).strip().isdigit() and label not in labels:
        raise ValueError("is not one of the column's values")
    return label


def _flag(value: Any) -> int:
    """BOOLEAN is another name for TINYINT(1)."""
    try:
        return kinds.boolean(value)
    except ValueError:
        return kinds.integer(value)


def _clock(span: timedelta) -> str:
    minutes, seconds = divmod(abs(span) // timedelta(seconds=1), 60)
    fraction = f".{abs(span).microseconds:06}" if span.microseconds else ""
    return f"{'-' * (span < timedelta())}{minutes // 60:02}:{minutes % 60:02}:{seconds:02}{fraction}"


def _shortest(value: float) -> float:
    """The number with the fewest digits that is stored as the same FLOAT."""
    for digits in range(6, 10):
        short = float(f"{value:.{digits}g}")
        if abs(short) <= _LARGEST_FLOAT and _FLOAT.pack(short) == _FLOAT.pack(value):
            return short
    return value


_DECODERS: dict[int, Decoder] = {
    FIELD_TYPE.BIT: int.from_bytes,
    FIELD_TYPE.FLOAT: _shortest,
    FIELD_TYPE.JSON: decode_json,
    FIELD_TYPE.TIME: _clock,
    FIELD_TYPE.TIMESTAMP: lambda at: at.replace(tzinfo=UTC) if isinstance(at, datetime) else at,
}


def kind_of(type: str) -> Kind:
    name = re.split(r"\W", type)[0]
    if name in ("enum", "set"):
        labels = re.findall(r"'((?:[^']|'')*)'", type)
        return Kind(partial(_label, labels), blank_is_null=name == "enum" and "" not in labels)
    return Kind(_flag, "[01]") if type == "tinyint(1)" else _KINDS.get(name, kinds.OTHER)


def parameter(value: Any) -> Any:
    return kinds.MOMENT_UNMARKED.convert(value) if isinstance(value, datetime) else session.simple(value)


def decoded(description: Description, rows: Sequence[Any]) -> Result:
    decoders = {n: _DECODERS[column[1]] for n, column in enumerate(description) if column[1] in _DECODERS}
    times = [column[0] for column in description if column[1] in _TIMES]
    return Result.decode([column[0] for column in description], rows, decoders, times)
