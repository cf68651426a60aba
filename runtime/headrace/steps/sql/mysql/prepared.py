"""Prepared statements, which tell their columns without running, and send every digit of a FLOAT."""

import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from asyncmy.constants import FIELD_TYPE
from asyncmy.converters import convert_date, convert_datetime
from asyncmy.protocol import FieldDescriptorPacket

from headrace.steps.sql.mysql.values import VECTOR, Description, decoded
from headrace.steps.sql.result import Result

_DATES = (FIELD_TYPE.DATE, FIELD_TYPE.DATETIME, FIELD_TYPE.TIMESTAMP)
_DATE_PARTS = struct.Struct("<HBBBBBI")
_BINARY_CHARSET = 63
_COLUMN_DEFINITION = b"\x03def"  # how its packet starts


async def columns_of(connection: Any, statement: str) -> Description:
    """Runs nothing. A query with LIMIT 0 would still call the functions that it selects."""
    packets: list[Any] = []
    with _watching(connection, packets.append):
        prepared = await connection.prepare(statement)
    await prepared.close()
    return [
        FieldDescriptorPacket(data, "utf8").description()
        for packet in packets
        if (data := packet.get_all_data()).startswith(_COLUMN_DEFINITION)
    ]


async def fetch(connection: Any, statement: str) -> Result:
    """Holds the whole result in memory: asyncmy cannot stream the binary protocol."""
    columns = []

    def take_as_bytes(packet: Any) -> None:
        """asyncmy would turn a zero date into NULL, and fail on a VECTOR."""
        if isinstance(packet, FieldDescriptorPacket):
            columns.append(packet.description())
            if packet.type_code in (*_DATES, VECTOR):
                packet.type_code, packet.charsetnr = FIELD_TYPE.BLOB, _BINARY_CHARSET

    prepared = await connection.prepare(statement)
    try:
        with _watching(connection, take_as_bytes):
            result = await prepared.execute()
    finally:
        await prepared.close()
    columns = columns[: result.field_count or 0]  # A procedure may give further results.
    rows = [
        [
            _date(cell, type, scale) if type in _DATES and cell is not None else cell
            for cell, (_, type, *_, scale, _) in zip(row, columns, strict=True)
        ]
        for row in result.rows or ()
    ]
    return decoded(columns, rows)


def _date(packed: bytes, type: int, scale: int) -> Any:
    """The value that a plain query gives."""
    *parts, microseconds = _DATE_PARTS.unpack(packed.ljust(_DATE_PARTS.size, b"\0"))
    day, clock = "{:04}-{:02}-{:02} {:02}:{:02}:{:02}".format(*parts).split()
    if type == FIELD_TYPE.DATE:
        return convert_date(day)
    fraction = f".{microseconds:06}"[: scale + 1] if scale else ""
    return convert_datetime(f"{day} {clock}{fraction}")


@contextmanager
def _watching(connection: Any, watch: Callable[[Any], None]) -> Iterator[None]:
    """Shows `watch` each packet before asyncmy uses it."""
    read = connection.read_packet

    async def read_packet(*packet_type: Any) -> Any:
        watch(packet := await read(*packet_type))
        return packet

    connection.read_packet = read_packet
    try:
        yield
    finally:
        del connection.read_packet
