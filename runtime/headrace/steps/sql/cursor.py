"""One run of a `readSql` with a `cursor`: the late rows of the window, then the rows above it."""

import asyncio
import pickle
import re
import time
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing
from datetime import UTC, datetime
from itertools import compress
from tempfile import SpooledTemporaryFile
from typing import Any

from msgspec.structs import replace

from headrace.spec.query import Query
from headrace.spec.steps.sql import ReadSql
from headrace.steps.core.errors import StepError
from headrace.steps.sql.fingerprints import Fingerprints, fingerprint
from headrace.steps.sql.position import Position, has_time_of_day, is_date, is_placeholder
from headrace.steps.sql.result import Result
from headrace.steps.sql.session import Session, Values

Messages = AsyncGenerator[list[Any], None]

_SPOOL_MEMORY = 4 << 20
_MOST_COPIES = 100_000
# Values that no ordinary one can follow, highest first; and the lowest of their kind, if they have several.
_ENDLESS = {"nan": None, "inf|infinity": None, "[1-9][0-9]{4,6}-[0-9]{2}-[0-9]{2}( .*)?": "10000-01-01"}


class _Fingerprinter:
    """Fingerprints rows that come in the cursor's order."""

    def __init__(self, column: str) -> None:
        self._column = column
        self._value: Any = None
        self._copies: dict[int, int] = {}
        self.tied = False

    def of(self, messages: list[Any], *, by_value: bool) -> tuple[list[int], list[int | None]]:
        """Fingerprints of each row's content, and of the cursor's value in the first row that has it."""
        contents, values = [], list[int | None]()
        for message in messages:
            value = message[self._column]
            first = value != self._value or not self._copies
            self.tied |= not first
            if first or len(self._copies) > _MOST_COPIES:
                self._value, self._copies = value, {}
            content = fingerprint(message)
            # Equal rows are still several rows, so each further one gets a fingerprint of its own.
            count = self._copies[content] = self._copies.get(content, 0) + 1
            contents.append(content if count == 1 else fingerprint((content, count)))
            values.append(fingerprint(value) if by_value and first and value is not None else None)
        return contents, values


class CursorRead:
    def __init__(
        self, spec: ReadSql, session: Session, query: Query, values: Values, start: Position
    ) -> None:
        self._spec = spec
        self._session = session
        self._query = query
        self._values = values
        self._start = self._end = start
        self._seen = Fingerprints()
        self._fields = start.fields
        self.times: Sequence[str] = ()  # the columns that are dates or times
        self._times_are_text = False
        self._ceiling: Any = None  # the lowest value that no row can follow, if a row has one

    @property
    def end(self) -> Position:
        """Where the next run starts, once all messages have been taken."""
        return replace(self._end, seen=str(self._seen), fields=self._fields)

    async def messages(self) -> Messages:
        began = time.time()
        top = await self._highest()
        self._end = self._start.advance(top, self._spec.look_back, began, time.time())
        await self._lower_the_floor()
        for part in (self._late, self._new):
            async with aclosing(part()) as chunks:
                async for messages in chunks:
                    yield messages

    async def _highest(self) -> Any:
        """The highest value, unless that lies below the position."""
        top, reached = await self._top_row()
        for pattern, ceiling in _ENDLESS.items():
            if re.fullmatch(pattern, str(top)):
                self._ceiling = ceiling or top
                top, reached = await self._top_row()
        if is_date(top) and not is_placeholder(top) and is_placeholder(self._start.after):
            self._start = replace(self._start, after=None, floor=None, marks=[])
            reached = True
        if isinstance(top, str) and (has_time_of_day(top) or has_time_of_day(self._start.after)):
            self._times_are_text = True
            top, reached = await self._top_row()
        elif not is_date(top) and (bound := self._session.as_bound(self._first, top)):
            exact, reached = await self._top_row(selected=bound)
            if exact is not None and isinstance(top, str) and _holds_a_label(self._start):
                # The label of an ENUM does not tell what was read: it was compared as text.
                self._start = replace(self._start, after=None, floor=None, marks=[], seen="")
                reached = True
            top = top if exact is None else exact
        return top if reached else None

    async def _lower_the_floor(self) -> None:
        """Measures the window from the newest row that is not in the future, so no such row hides others."""
        if not self._end.time or self._end.after is None:
            return
        # In the format of `after`, since a date column takes no time of day.
        present = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S")[: len(self._end.after)]
        if self._end.after[: len(present)] > present:
            newest, _ = await self._top_row(f"<= '{present}'")
            self._end = replace(self._end, floor=self._start.floor_below(newest, self._spec.look_back))

    async def _top_row(self, where: str = "IS NOT NULL", *, selected: str | None = None) -> Sequence[Any]:
        """The highest value, and whether it has reached the position."""
        reached = "1" if self._start.after is None else f"{self._first} >= {self._after}"
        if self._ceiling is not None:
            where += f" AND {self._first} < :headrace_ceiling"
        rest = f"WHERE {self._first} {where} ORDER BY {self._first} DESC LIMIT 1"
        top = selected or self._first
        rows = [found.rows[0] async for found in self._select(f"{top} AS top, {reached} AS reached", rest)]
        return rows[0] if rows else (None, False)

    async def _late(self) -> Messages:
        """Spools the window to disk, since the late rows are known only once all of it has been read."""
        start, first = self._start, self._first
        window = "1 = 0" if start.after is None else f"{first} <= {self._after}"
        if start.floor is not None:
            window += f" AND {first} >= :headrace_floor"
        elif start.seen is None and self._end.floor is not None:
            window += f" AND {first} >= :headrace_next_floor"
        fingerprinter, present = _Fingerprinter(self._spec.cursor[0]), Fingerprints()
        as_before = _Fingerprinter(self._spec.cursor[0])
        with SpooledTemporaryFile(_SPOOL_MEMORY) as spool:
            chunks = 0
            async with aclosing(self._rows(f"({window}) OR {self._unordered}")) as rows:
                async for messages, kept in rows:
                    prints = fingerprinter.of(messages, by_value=self._by_value)
                    self._keep(*prints, kept)
                    if start.fields != self._fields and set() < set(start.fields) <= set(self._fields):
                        # A column that was added to the query does not make a row new.
                        earlier = [{name: message[name] for name in start.fields} for message in messages]
                        prints = as_before.of(earlier, by_value=self._by_value)
                    present.add(list(_flat(*prints)))
                    pickle.dump((messages, *prints), spool)
                    chunks += 1
            if start.seen is None or not chunks:
                return
            unseen = await asyncio.to_thread(Fingerprints.parse(start.seen).lacks, present)
            spool.seek(0)
            for _ in range(chunks):
                messages, contents, values = pickle.load(spool)
                # A unique serial number identifies its row, so a change does not make the row new.
                yield [
                    message
                    for message, content, value in zip(messages, contents, values, strict=True)
                    if unseen(content) and (value is None or fingerprinter.tied or unseen(value))
                ]
                await asyncio.sleep(0)

    async def _new(self) -> Messages:
        if self._end.after == self._start.after:
            return
        where = f"{self._first} <= :headrace_top"
        if self._end.time:
            where += f" AND {self._first} > {self._placeholders_end}"
        if self._start.after is not None:
            where += f" AND {self._first} > {self._after}"
        fingerprinter = _Fingerprinter(self._spec.cursor[0])
        async with aclosing(self._rows(where)) as rows:
            async for messages, kept in rows:
                recent = list(compress(messages, kept))
                self._seen.add(list(_flat(*fingerprinter.of(recent, by_value=self._by_value))))
                yield messages

    def _keep(self, contents: list[int], values: list[int | None], kept: list[bool]) -> None:
        self._seen.add(list(_flat(list(compress(contents, kept)), list(compress(values, kept)))))

    async def _rows(self, where: str) -> AsyncGenerator[tuple[list[Any], list[bool]], None]:
        """Messages, and for each whether it is in the next run's window, which only the database can tell."""
        below = f"({self._first} < :headrace_next_floor AND NOT ({self._unordered}))"
        settled = "0" if self._end.floor is None else below
        order = ", ".join([self._first, *map(self._column, self._spec.cursor[1:])])
        selected = self._select(f"q.*, {settled} AS headrace_settled", f"WHERE {where} ORDER BY {order}")
        async with aclosing(selected) as chunks:
            async for found in chunks:
                names = found.names[:-1]
                if self._spec.cursor[0] not in names:
                    raise StepError.plain(
                        f"the query gives no column {self._spec.cursor[0]!r}, only {', '.join(names)}; "
                        "correct `cursor`"
                    )
                self._fields, self.times = names, found.times
                yield (
                    Result(names, found.rows, found.originals).messages(),
                    [not row[-1] for row in found.rows],
                )

    def _select(self, columns: str, rest: str) -> AsyncGenerator[Result, None]:
        bounds = {
            "headrace_after": self._start.value(self._start.after),
            "headrace_floor": self._start.value(self._start.floor),
            "headrace_top": self._end.value(self._end.after),
            "headrace_next_floor": self._end.value(self._end.floor),
            "headrace_ceiling": self._ceiling,
        }
        before, after = (
            Query.parse(part, mysql=self._session.mysql_syntax)
            for part in (f"SELECT {columns} FROM", f"AS q {rest}")
        )
        return self._session.stream(self._query.inside(before, after), {**self._values, **bounds})

    def _column(self, name: str) -> str:
        return f"q.{self._session.quote(name)}"

    @property
    def _first(self) -> str:
        return self._comparable(self._column(self._spec.cursor[0]))

    @property
    def _unordered(self) -> str:
        """A condition for the rows whose value does not say when they came. They are always in the window."""
        conditions = [f"{self._first} IS NULL"]
        if self._end.time:
            conditions.append(f"{self._first} <= {self._placeholders_end}")
        if self._ceiling is not None:
            conditions.append(f"{self._first} >= :headrace_ceiling")
        return " OR ".join(conditions)

    @property
    def _placeholders_end(self) -> str:
        """Zero dates, -infinity and the zero time of Go and .NET lie below it."""
        # MySQL compares a TIMESTAMP wrongly with text that is out of its range.
        return "DATE '0001-01-02'" if self._session.mysql_syntax else "'0001-01-02'"

    @property
    def _after(self) -> str:
        return self._comparable(":headrace_after")

    def _comparable(self, value: str) -> str:
        return self._session.as_time(value) if self._times_are_text else value

    @property
    def _by_value(self) -> bool:
        return len(self._spec.cursor) == 1 and not self._end.time


def _holds_a_label(position: Position) -> bool:
    """Whether a person or version 0.1.0 has set `after` to text that is no time of day."""
    after = position.after
    return not position.fields and isinstance(after, str) and not re.match("-?[0-9]+:", after)


def _flat(contents: list[int], values: list[int | None]) -> Iterator[int]:
    yield from contents
    yield from filter(None, values)
