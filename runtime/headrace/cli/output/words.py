"""Amounts, times and long text, as people read them."""

from datetime import UTC, datetime


def shorten(text: str, length: int = 80) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def span(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60), ("s", 1)):
        if seconds >= 2 * size:
            return f"{int(seconds // size)}{unit}"
    return f"{seconds * 1000:.0f}ms"


def ago(time: str | None) -> str | None:
    """An ISO 8601 time, as `5m ago` or `in 2h`."""
    if time is None:
        return None
    seconds = (datetime.now(UTC) - datetime.fromisoformat(time)).total_seconds()
    length = span(abs(seconds)) if abs(seconds) >= 2 else f"{abs(seconds):.0f}s"
    return f"{length} ago" if seconds >= 0 else f"in {length}"
