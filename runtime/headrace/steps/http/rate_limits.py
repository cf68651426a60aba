"""Reads what a reply's headers say about a rate limit."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

_NUMBER = re.compile(r"[0-9]{1,13}(\.[0-9]+)?")
_REMAINING = re.compile(r"(x-)?rate-?limit-remaining(-.+)?", re.IGNORECASE)
_RESET = re.compile(r"(x-)?rate-?limit-reset", re.IGNORECASE)
# The single header `RateLimit`, in both forms that its drafts have had.
_NONE_REMAINING = re.compile(r"\b(r|remaining)=0\b")
_RESET_PARAMETER = re.compile(r"\b(?:t|reset)=([0-9]{1,9})\b")


def is_spent(headers: Mapping[str, str]) -> bool:
    return bool(_NONE_REMAINING.search(headers.get("RateLimit", ""))) or any(
        _REMAINING.fullmatch(name) and _NUMBER.fullmatch(value) and float(value) < 1
        for name, value in headers.items()
    )


def wait(headers: Mapping[str, str], now: datetime) -> float:
    """The seconds until the server wants the next request."""
    if "Retry-After" in headers:
        return seconds_until(headers["Retry-After"], now)
    if not is_spent(headers):
        return 0
    resets = [value for name, value in headers.items() if _RESET.fullmatch(name)]
    resets += _RESET_PARAMETER.findall(headers.get("RateLimit", ""))
    return min((seconds_until(reset, now) for reset in resets), default=0)


def seconds_until(header: str, now: datetime) -> float:
    """Takes a number of seconds, a Unix time in seconds or milliseconds, or an HTTP date."""
    if _NUMBER.fullmatch(header):
        number = float(header)
        return (
            number if number < 1e9 else max((number if number < 1e12 else number / 1000) - now.timestamp(), 0)
        )
    try:
        moment = parsedate_to_datetime(header)
    except (ValueError, OverflowError):
        return 0
    return max((moment.replace(tzinfo=moment.tzinfo or UTC) - now).total_seconds(), 0)
