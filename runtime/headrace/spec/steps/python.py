"""The step that runs a user's Python."""

from pydantic import Field, field_validator

from headrace.spec.code import Python
from headrace.spec.names import FUNCTION_PATTERN
from headrace.spec.steps.base import Retrying


class RunPython(Retrying):
    """Calls a function per message. It returns a message or None, or yields many."""

    exactly_one_of = ("source", "function")

    source: Python | None = Field(
        None, description="Code that defines `run(message, context)`, plain or async."
    )
    function: str | None = Field(
        None, pattern=FUNCTION_PATTERN, description="A function in the queue's image, as `module:name`."
    )

    @field_validator("source")
    @classmethod
    def _check_source(cls, source: str | None) -> str | None:
        """Compiles the code, and runs none of it."""
        try:
            names = ("run",) if source is None else compile(source, "source", "exec").co_names
        except SyntaxError as error:
            place = f", at line {error.lineno} of the source" if error.lineno else ""
            raise ValueError(error.msg + place) from None
        except (RecursionError, MemoryError):
            raise ValueError("the source is nested too deeply") from None
        if "run" not in names:
            raise ValueError("the source must define `run(message, context)`")
        return source
