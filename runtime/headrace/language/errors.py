"""What can go wrong with an expression or a template, and how the place is shown."""

from collections.abc import Iterable

_CONTEXT = 40


class CompileError(ValueError):
    """A mistake in the text of an expression or a template."""


class EvaluationError(ValueError):
    """An expression or a template does not fit this message. The text may quote the message."""


class Missing(EvaluationError):
    """There is no such field, key or item, so `default` gives its fallback."""

    def __init__(self, cause: str, wanted: object = "", known: Iterable[object] = ()) -> None:
        super().__init__(cause, wanted, known)

    def __str__(self) -> str:
        cause, wanted, known = self.args  # The suggestion is slow to find, and most are never read.
        return f"{cause}{suggestion(str(wanted), map(str, known))}"


def place(source: str, offset: int) -> str:
    """Words such as "at column 9 of `message.total`"."""
    start = source.rfind("\n", 0, offset) + 1
    line, column = source[start:].partition("\n")[0], offset - start
    first, last = max(column - _CONTEXT, 0), column + _CONTEXT
    excerpt = ("…" if first else "") + line[first:last] + ("…" if last < len(line) else "")
    number = source.count("\n", 0, offset) + 1
    row = f"line {number}, " if "\n" in source.strip() else ""
    return f"at {row}column {column + 1} of `{excerpt}`"


def mistake(cause: str, source: str, offset: int) -> CompileError:
    return CompileError(f"{cause}, {place(source, offset)}")


def brief(value: object) -> str:
    """A value in quotes, cut to a length that suits an error."""
    shown = repr(value) if isinstance(value, str | bytes) else str(value)
    return shown if len(shown) <= 60 else shown[:59] + "…"


def suggestion(word: str, known: Iterable[str]) -> str:
    """The nearest known word, or failing that a few of them, in brackets."""
    from difflib import get_close_matches  # Only mistakes pay for the import.

    choices = list(known)
    if close := get_close_matches(word[:100], choices[:200], n=1):
        return f" (did you mean {brief(close[0])}?)"
    return f" (known: {', '.join(map(brief, choices))})" if 0 < len(choices) <= 10 else ""


def cause_of(error: Exception) -> str:
    """Words for what an operation raised, which may be one of Python's own errors."""
    if isinstance(error, ZeroDivisionError):
        return "division by zero"
    if isinstance(error, ArithmeticError):
        return "the result is out of range or not defined"
    return "the value is nested too deeply" if isinstance(error, RecursionError) else str(error)
