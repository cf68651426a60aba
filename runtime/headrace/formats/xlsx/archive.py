"""Streams the XML parts of a workbook, within limits on memory and time."""

import posixpath
from collections.abc import Iterator
from typing import IO, NoReturn
from xml.etree.ElementTree import Element, TreeBuilder, XMLParser
from xml.parsers import expat
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile, ZipInfo

from headrace.formats.rows import FormatError

MAX_UNPACKED = 512 << 20
MAX_ELEMENT = 4 << 20  # bytes of XML for one row or one text

# Limits the work to what the size of the file suggests. Real sheets have one or two tags for each byte.
_FREE_TAGS = 4_000_000
_TAGS_PER_BYTE = 10
_BYTES_PER_TAG = 64  # Text of this length costs about as much as a tag.
_MAX_LISTED = 500_000
_PIECE = 16 << 10
NO_WORKBOOK = "it is no xlsx workbook, or is cut off, or has a password; save it as xlsx, or set `format`"


class Archive:
    def __init__(self, file: IO[bytes]) -> None:
        self._tags_left = _FREE_TAGS + _TAGS_PER_BYTE * file.seek(0, 2)
        self._zip = ZipFile(file)
        parts = self._zip.infolist()
        if not all(map(_is_readable, parts)):
            raise FormatError(NO_WORKBOOK)
        if sum(part.file_size for part in parts) > MAX_UNPACKED:
            raise FormatError(f"the workbook unpacks to more than {MAX_UNPACKED >> 20} MiB; save it as CSV")
        self._parts = {part.filename.replace("\\", "/").lower(): part for part in parts}

    def __contains__(self, name: str) -> bool:
        return name.lower() in self._parts

    def links(self, name: str) -> dict[str, tuple[str, str]]:
        """The parts that a part refers to, by id: the kind of each, and its name."""
        folder, file = posixpath.split(name)
        if (part := posixpath.join(folder, "_rels", f"{file}.rels")) not in self:
            return {}
        return {
            link.get("Id", ""): (
                posixpath.basename(link.get("Type", "")),
                posixpath.normpath(posixpath.join("/", folder, link.get("Target", ""))).lstrip("/"),
            )
            for _, link in self.listing(part, depth=1)
        }

    def elements(self, name: str, *, depth: int) -> Iterator[tuple[str, Element]]:
        """Yields each complete element at depth 1 or 2 below the root, with the name of its parent.

        An element at depth 1 that has no children is yielded in either case.
        """
        if name not in self:
            raise FormatError(NO_WORKBOOK)
        builder, prolog = TreeBuilder(), expat.ParserCreate()
        prolog.StartDoctypeDeclHandler = _refuse_doctype
        holder = builder.start("", {})  # The builder does not hand out its root until the end.
        parser, pending = XMLParser(target=builder), 0
        with self._zip.open(self._parts[name.lower()]) as part:
            while piece := part.read(_PIECE):
                pending += len(piece)
                self._check(piece, pending)
                if not len(holder):
                    prolog.Parse(piece)
                parser.feed(piece)
                for root in holder:
                    for found in _take(root, depth, ended=False):
                        pending = 0
                        yield found
        parser.close()
        yield from _take(holder[0], depth, ended=True)

    def listing(self, name: str, *, depth: int) -> Iterator[tuple[str, Element]]:
        """The elements of a part whose entries are all kept, such as the sheets or the styles."""
        for count, found in enumerate(self.elements(name, depth=depth)):
            if count == _MAX_LISTED:
                raise FormatError(f"the workbook lists over {_MAX_LISTED:,} styles or names; save it as CSV")
            yield found

    def _check(self, piece: bytes, pending: int) -> None:
        self._tags_left -= piece.count(b"<") + len(piece) // _BYTES_PER_TAG
        if self._tags_left < 0:
            raise FormatError("the workbook unpacks to far more than its size suggests; save it as CSV")
        if pending > MAX_ELEMENT:
            raise FormatError(f"a row or a text takes more than {MAX_ELEMENT >> 20} MiB; save it as CSV")


def local_name(name: str) -> str:
    return name.rpartition("}")[2]


def _is_readable(part: ZipInfo) -> bool:
    is_encrypted = part.flag_bits & 1
    return not is_encrypted and part.compress_type in (ZIP_STORED, ZIP_DEFLATED) and part.header_offset >= 0


def _take(parent: Element, depth: int, *, ended: bool) -> Iterator[tuple[str, Element]]:
    """Removes what is complete from the tree. Until its parent has ended, the last child may still grow."""
    name, complete = local_name(parent.tag), parent[:] if ended else parent[:-1]
    del parent[: len(complete)]
    for child in complete:
        if depth > 1 and len(child):
            yield from _take(child, depth - 1, ended=True)
        else:
            yield name, child
    if depth > 1 and len(parent):
        yield from _take(parent[0], depth - 1, ended=False)


def _refuse_doctype(*_: object) -> NoReturn:
    raise FormatError("the workbook declares XML entities, which no spreadsheet program does; save it again")
