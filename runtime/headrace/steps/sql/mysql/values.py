"""MySQL's types: what each takes, and how it is read."""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from asyncmy.constants import FIELD_TYPE

from headrace.language.json import loads
from headrace.steps.sql import kinds, session
from headrace.steps.sql.kinds import Kind
from headrace.steps.sql.session import Found

_KINDS = {
    **dict.fromkeys(["tinyint", "smallint", "mediumint", "int", "bigint", "year"], kinds.INTEGER),
    **dict.fromkeys(["decimal", "float", "double"], kinds.NUMBER),
    **dict.fromkeys(["char", "varchar", "tinytext", "text", "mediumtext", "longtext", "set"], kinds.TEXT),
    **dict.fromkeys(["binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob"], kinds.BINARY),
    **dict.fromkeys(["datetime", "timestamp"], kinds.MOMENT_UNMARKED),
    "date": kinds.DAY,
    "time": kinds.TIME_OF_DAY,
    "json": kinds.JSON,
    "bit": Kind(kinds.integer),
}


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


_DECODERS: dict[int, Callable[[Any], Any]] = {
    FIELD_TYPE.BIT: int.from_bytes,
    FIELD_TYPE.JSON: loads,
    FIELD_TYPE.TIME: _clock,
    FIELD_TYPE.TIMESTAMP: lambda at: at.replace(tzinfo=UTC) if isinstance(at, datetime) else at,
}


def kind_of(type: str) -> Kind:
    return Kind(_flag, "[01]") if type == "tinyint(1)" else _KINDS.get(re.split(r"\W", type)[0], kinds.OTHER)


def parameter(value: Any) -> Any:
    return kinds.MOMENT_UNMARKED.convert(value) if isinstance(value, datetime) else session.simple(value)


def decoded(description: Sequence[Any] | None, rows: Sequence[Any]) -> Found:
    described = description or ()
    decoders = {place: _DECODERS[type] for place, (_, type, *_) in enumerate(described) if type in _DECODERS}
    if decoders:
        rows = [list(row) for row in rows]
        for place, decode in decoders.items():
            for row in rows:
                if row[place] is not None:
                    row[place] = decode(row[place])
    return Found([name for name, *_ in described], rows)
