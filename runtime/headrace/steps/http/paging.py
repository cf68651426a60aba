"""Decides which items of a page are new, and when a list has ended. It does no I/O.

Each item is emitted once. Where that cannot be made sure of, the run fails.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from yarl import URL

from headrace.language.json import dumps
from headrace.steps.core.errors import StepError, Transient

MAX_PAGES = 100_000
MAX_EMPTY_PAGES = 1000  # in a row
_REMEDY = "make `next` give null after the last page"
_ID_FIELDS = frozenset({"id", "_id", "Id", "ID", "uuid"})


class Page(NamedTuple):
    urls: tuple[URL, URL]  # as requested, and after redirects
    content: bytes
    items: list[Any]
    next: URL | None
    resent: bool  # the server may have answered an earlier try, whose reply was lost


class Paging:
    """One reading of one list."""

    def __init__(self, log: Callable[[str], None], *, only_counts: bool) -> None:
        self.number = 1  # of the page to fetch
        self.ended = False
        self._log = log
        self._only_counts = only_counts
        self._previous: Page | None = None
        self._same_request = False  # as for the previous page, which is how a scroll token is used
        self._requests: set[int] = set()
        self._numbers: dict[int, int] = {}  # of the pages that had items, by the hash of those
        self._empty_pages = 0
        self._largest = 0
        self._overlapped = False

    def take(self, page: Page) -> list[Any]:
        """Returns the items to emit. Unless `ended` is then set, `page.next` is to be fetched."""
        requests = set(map(_fingerprint, page.urls))
        self._requests |= requests
        following = None if page.next is None else _fingerprint(page.next)
        if page.resent and (self._same_request or following in requests):
            raise Transient.plain(
                f"a reply for page {self.number} was lost, and the server keeps the position in the list, "
                "so asking again may have skipped a page; the list must be read from its start"
            )
        if self._is_repeat(page):
            self.ended = True
            return []
        items = self._without_overlap(page.items)
        self.ended = following is None or (
            not page.items and (following in requests or self._is_past_the_end(page))
        )
        if not self.ended and following in self._requests - requests:
            self._log(f"stopped after page {self.number}: the next one has been fetched already")
            self.ended = True
        if not self.ended:
            self._advance(page, same_request=following in requests)
        return items

    def _is_repeat(self, page: Page) -> bool:
        """A repeated page ends the list if the request was the same, and otherwise fails the run."""
        if not page.items:
            return False
        earlier = self._numbers.setdefault(hash(dumps(page.items)), self.number)
        if earlier == self.number:
            return False
        if not self._same_request:
            raise StepError.plain(
                f"page {self.number} has the same items as page {earlier}; check that the API takes what "
                f"`next` gives in the URL and under that name, and {_REMEDY}"
            )
        if self._overlapped and len(page.items) >= self._largest:
            raise StepError.plain(
                f"all items of page {earlier} share one cursor, so those after them cannot be reached; "
                "ask for larger pages, or page by a unique field"
            )
        self._log(f"stopped at page {self.number}: the same request gave page {earlier} again")
        return True

    def _without_overlap(self, items: list[Any]) -> list[Any]:
        """A cursor that includes its own item, or a list that has grown at its head, repeats some items."""
        previous = self._previous.items if self._previous else []
        if not items or items[0] not in previous:
            return items
        count = len(previous) - previous.index(items[0])
        repeated, new = items[:count], items[count:]
        if repeated != previous[-count:] or not _all_different(previous + new):
            return items  # This list has equal items of its own.
        if not all(isinstance(item, dict) and _ID_FIELDS & item.keys() for item in repeated):
            raise StepError.plain(
                f"page {self.number} starts with the last items of the page before, and they have no `id` "
                "to show that they are the same ones; make `next` start after them, or add an `id` in `items`"
            )
        self._overlapped = True
        self._log(f"page {self.number} repeats {count} of the items of the page before; they are left out")
        return new

    def _is_past_the_end(self, page: Page) -> bool:
        """Takes two empty pages that are alike. One may be a gap, where the server has filtered a page."""
        return self._only_counts and self._previous is not None and page.content == self._previous.content

    def _advance(self, page: Page, *, same_request: bool) -> None:
        self._empty_pages = 0 if page.items else self._empty_pages + 1
        if self._empty_pages == MAX_EMPTY_PAGES:
            raise StepError.plain(f"{MAX_EMPTY_PAGES:,} pages in a row had no items; {_REMEDY}")
        if self.number == MAX_PAGES:
            raise StepError.plain(f"there are more than {MAX_PAGES:,} pages; {_REMEDY}")
        self.number += 1
        self._previous, self._same_request = page, same_request
        self._largest = max(self._largest, len(page.items))


def _all_different(items: list[Any]) -> bool:
    return len(set(map(dumps, items))) == len(items)


def _fingerprint(url: URL) -> int:
    parameters = sorted(url.query.items(), key=lambda parameter: parameter[0])
    return hash((url.scheme, url.host, url.port, url.raw_path, *parameters))
