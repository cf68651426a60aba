"""One run's reading with a `cursor`: the late rows of the window, then the rows above it."""

import asyncio
import pickle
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
from headrace.steps.sql.position import Position, has_time_of_day
from headrace.steps.sql.session import Found, Session, Values

Messages = AsyncGenerator[list[Any], None]

_SPOOL_MEMORY = 4 << 20
_MOST_TWINS = 100_000


class _Identities:
    """Fingerprints rows that come in the cursor's order."""

    def __init__(self, column: str) -> None:
        self._column = column
        self._value: Any = None
        self._twins: dict[int, int] = {}
        self.tied = False

    def of(self, messages: list[Any], *, by_value: bool) -> tuple[list[int], list[int | None]]:
        """For each row one of its content, and for the first row with each cursor value one of that."""
        contents, values = [], list[int | None]()
        for message in messages:
            value = message[self._column]
            first = value != self._value or not self._twins
            self.tied |= not first
            if first or len(self._twins) > _MOST_TWINS:
                self._value, self._twins = value, {}
            content = fingerprint(message)
            # Equal rows are still several rows, so each further one gets a fingerprint of its own.
            count = self._twins[content] = self._twins.get(content, 0) + 1
            contents.append(content if count == 1 else fingerprint((content, count)))
            values.append(fingerprint(value) if by_value and first and value is not None else None)
        return contents, values


class Reading:
    def __init__(
        self, spec: ReadSql, session: Session, query: Query, values: Values, start: Position
    ) -> None:
        self._spec = spec
        self._session = session
        self._query = query
        self._values = values
        self._start = self._end = start
        self._seen = Fingerprints()
        self._times_are_text = False

    @property
    def end(self) -> Position:
        """Where the next run starts, once all messages have been taken."""
        return replace(self._end, seen=str(self._seen))

    async def messages(self) -> Messages:
        began = time.time()
        top = await self._highest()
        self._end = self._start.advance(top, self._spec.look_back, began, time.time())
        await self._hold_the_window_back()
        for part in (self._late, self._new):
            async with aclosing(part()) as chunks:
                async for messages in chunks:
                    yield messages

    async def _highest(self) -> Any:
        """The highest value, unless that lies below the position."""
        top, reached = await self._top_row()
        if top == "infinity":
            raise StepError.plain(
                f"the cursor's column {self._spec.cursor[0]!r} holds infinity, which no row can follow; "
                "leave such rows out with WHERE"
            )
        if isinstance(top, str) and (has_time_of_day(top) or has_time_of_day(self._start.after)):
            self._times_are_text = True
            top, reached = await self._top_row()
        return top if reached else None

    async def _hold_the_window_back(self) -> None:
        """A row dated in the future settles nothing: the window hangs on the newest row that is not."""
        if not self._end.time:
            return
        # Written as `after` is, since a date column takes no time of day.
        present = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S")[: len(self._end.after)]
        if self._end.after[: len(present)] > present:
            newest, _ = await self._top_row(f"<= '{present}'")
            self._end = replace(self._end, floor=self._start.floor_below(newest, self._spec.look_back))

    async def _top_row(self, where: str = "IS NOT NULL") -> Sequence[Any]:
        """The highest value, and whether it has reached the position."""
        reached = "1" if self._start.after is None else f"{self._first} >= {self._after}"
        rest = f"WHERE {self._first} {where} ORDER BY 1 DESC LIMIT 1"
        rows = [found.rows[0] async for found in self._select(f"{self._first}, {reached} AS reached", rest)]
        return rows[0] if rows else (None, False)

    async def _late(self) -> Messages:
        """Which rows are late can be told only when the whole window has been read, so it waits on disk."""
        start, first = self._start, self._first
        window = "1 = 0" if start.after is None else f"{first} <= {self._after}"
        if start.floor is not None:
            window += f" AND {first} >= :headrace_floor"
        elif start.seen is None and self._end.floor is not None:
            window += f" AND {first} >= :headrace_next_floor"
        identities, present = _Identities(self._spec.cursor[0]), Fingerprints()
        with SpooledTemporaryFile(_SPOOL_MEMORY) as spool:
            chunks = 0
            async with aclosing(self._rows(f"({window}) OR {first} IS NULL")) as rows:
                async for messages, kept in rows:
                    prints = identities.of(messages, by_value=self._by_value)
                    present.add(list(_flat(*prints)))
                    self._keep(*prints, kept)
                    pickle.dump((messages, *prints), spool)
                    chunks += 1
            if start.seen is None or not chunks:
                return
            unseen = await asyncio.to_thread(Fingerprints.parse(start.seen).lacks, present)
            spool.seek(0)
            for _ in range(chunks):
                messages, contents, values = pickle.load(spool)
                # A serial number that no rows share is its row's identity: a change does not make it new.
                yield [
                    message
                    for message, content, value in zip(messages, contents, values, strict=True)
                    if unseen(content) and (value is None or identities.tied or unseen(value))
                ]
                await asyncio.sleep(0)

    async def _new(self) -> Messages:
        if self._end.after == self._start.after:
            return
        where = f"{self._first} <= :headrace_top"
        if self._start.after is not None:
            where += f" AND {self._first} > {self._after}"
        identities = _Identities(self._spec.cursor[0])
        async with aclosing(self._rows(where)) as rows:
            async for messages, kept in rows:
                recent = list(compress(messages, kept))
                self._seen.add(list(_flat(*identities.of(recent, by_value=self._by_value))))
                yield messages

    def _keep(self, contents: list[int], values: list[int | None], kept: list[bool]) -> None:
        self._seen.add(list(_flat(list(compress(contents, kept)), list(compress(values, kept)))))

    async def _rows(self, where: str) -> AsyncGenerator[tuple[list[Any], list[bool]], None]:
        """Messages, and for each whether it lies in the next run's window. Only the database can compare."""
        settled = "0" if self._end.floor is None else f"{self._first} < :headrace_next_floor"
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
                yield Found(names, found.rows).messages(), [not row[-1] for row in found.rows]

    def _select(self, columns: str, rest: str) -> AsyncGenerator[Found, None]:
        bounds = {
            "headrace_after": self._start.after,
            "headrace_floor": self._start.floor,
            "headrace_top": self._end.after,
            "headrace_next_floor": self._end.floor,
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
    def _after(self) -> str:
        return self._comparable(":headrace_after")

    def _comparable(self, value: str) -> str:
        return self._session.as_time(value) if self._times_are_text else value

    @property
    def _by_value(self) -> bool:
        return len(self._spec.cursor) == 1 and not self._end.time


def _flat(contents: list[int], values: list[int | None]) -> Iterator[int]:
    yield from contents
    yield from filter(None, values)
