"""Reads the gateway's search results page by page."""

from collections.abc import Awaitable, Callable
from typing import Any

from headrace.cli.output.printing import progress

PAGE_LIMIT = 1_000  # the most jobs or records that the gateway puts in a page

Page = dict[str, Any]


async def read_pages(search: Callable[..., Awaitable[Page]], field: str, limit: int) -> list[Page]:
    """The pages up to the last, or until the lists under `field` have `limit` entries together."""
    pages: list[Page] = []
    found, cursor = 0, None
    with progress("Searching") as advance:
        while found < limit and (cursor or not pages):
            pages.append(page := await search(limit=min(limit - found, PAGE_LIMIT), cursor=cursor))
            found, cursor = found + len(page[field]), page["next"]
            advance(found)
    return pages
