"""The step that runs a user's Python."""

from pydantic import Field

from headrace.spec.code import Python
from headrace.spec.steps.base import Retrying


class RunPython(Retrying):
    """Calls a function per message. It returns a message or None, or yields many."""

    exactly_one_of = ("source", "function")

    source: Python | None = Field(
        None, description="Code that defines `run(message, context)`, plain or async."
    )
    function: str | None = Field(
        None, pattern=r"^[\w.]+:\w+$", description="A function in the queue's image, as `module:name`."
    )
