"""The functions of the language. Importing a module enters its functions in the table of overloads."""

from headrace.language.functions import (
    containers,
    conversions,
    formatting,
    numbers,
    optionals,
    patterns,
    strings,
    times,
)

__all__ = ["containers", "conversions", "formatting", "numbers", "optionals", "patterns", "strings", "times"]
